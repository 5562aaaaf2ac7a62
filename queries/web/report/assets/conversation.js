// One conversation, turn by turn. Each turn has an address of its own.

const SHORT_CALL = 600; // characters; a longer tool call starts folded

/** Reflection reads as one conversation, though its audits name strategies. */
const isIn = ({ method, repeat, strategy }, turn) =>
  turn.method === method && turn.repeat === repeat && (method === "reflection" || turn.strategy === strategy);

/** Null if the address names a turn that is not in it. */
async function conversationSection(page) {
  const { key, outline, method, member, repeat, strategy, asked } = page;
  const fetched = (wanted) => (outline.conversations.some((row) => isIn(wanted, row)) ? source.turns(key, wanted, outline) : []);
  const opensAlone = strategy && methodNamed(method)?.afresh; // its strategies may share openings of its own
  const [own, before] = await Promise.all([fetched({ method, repeat, strategy }), fetched({ method: opensAlone ? method : "opening", repeat })]);
  const openings = before?.filter((turn) => turn.kind === "opening");
  const isOutline = !strategy && (page.pools.length > 0 || page.strategies.length > 0);
  const heading = h(
    "h2",
    { id: "conversation" },
    isOutline ? `Other replies: ${nameOf(method)}` : `Transcript: ${strategy ?? nameOf(member ? `member:${member}` : method)}`,
    about.strategies.includes(strategy) && h("a", { href: link("strategy", { name: strategy }) }, "About this strategy"),
  );
  if (!own || !openings) return h("section", {}, !isOutline && heading, leftOutNotice(key), certificateAlone(page));

  const standsAlone = STAGES.has(method) && method !== "trial";
  const afresh = isOutline || standsAlone || (!strategy && methodNamed(method)?.afresh) || own.some(({ kind }) => kind === "opening" || kind === "call");
  const turns = [...(afresh ? [] : openings), ...own.filter((turn) => !member || turn.member === member)];
  if (asked.turn && !turns.some((turn) => turn.path === asked.turn)) return null;
  if (!turns.length) return !isOutline && h("section", {}, heading, h("p.absent", {}, "Nothing has been said yet."));
  return h("section", {}, heading, labelNotes(page), changeLinks(turns, page), turns.map((turn) => turnArticle(turn, page)));
}

function leftOutNotice({ benchmark, id }) {
  const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);
  const command = ["sat", "show", id, "--run", about.run, "--benchmark", benchmark].map(quoted).join(" ");
  return h("p.notice", {}, "This problem's transcripts were left out to keep the page small. See them with ", h("code", {}, command));
}

function certificateAlone(page) {
  const theirs = (pool) => pool.certificates.filter((entry) => page.strategy && entry.strategy === page.strategy);
  return page.pools.map((pool) => theirs(pool).map((entry) => certificatePane(entry, pool, page)));
}

const addressOf = (turn, { method, member, repeat, strategy, to }) =>
  to({ method: member ? `member:${member}` : method, repeat, strategy, turn: turn.path });

/** What each labelling made of this conversation. */
function labelNotes(page) {
  return page.outline.labels.filter((row) => isIn(page, row)).map((row) => h(
    "div.notice.label",
    {},
    h("a", { href: link("problems", { outcome: outcomeOf(row) }) }, `Labelled ${outcomeOf(row)}`),
    " · ",
    h("a", { href: addressOf({ path: row.turn }, page) }, "the deciding turn"),
    prose(row.reason),
  ));
}

const outcomeOf = ({ labelling, label }) => `${labelling}: ${label}`;

function changeLinks(turns, page) {
  const item = (turn) => h("a", { href: addressOf(turn, page) }, turn.member, verdict(turn));
  const changes = turns.filter((turn) => turn.from_answer);
  return changes.length > 0 && h("p.changed", {}, "Changed answers:", changes.map(item));
}

function turnArticle(turn, page) {
  const seat = turn.seat ?? -1;
  const details = [
    seat >= 0 && `Agent ${seat}`,
    turn.phase && `phase ${turn.phase}`,
    turn.round && `round ${turn.round}`,
    turn.kind !== "turn" && turn.kind,
  ];
  const audited = turn.kind === "audit" && turn.strategy && h("a", { href: link("strategy", { name: turn.strategy }) }, turn.strategy);
  const change = turn.from_answer && { changed: true, corrected: turn.correct, misled: turn.from_correct };
  const decided = page.outline.labels.filter((row) => row.turn === turn.path && isIn(page, row)).map(outcomeOf);
  const outcomes = { ...change, edited: turn.edited, ...Object.fromEntries(decided.map((name) => [name, true])) };
  const isSought = turn.path === page.asked.turn || (!page.asked.turn && outcomes[page.asked.outcome] === true);
  return h(
    `article.turn${seat >= 0 ? `.agent${seat % 6}` : ""}${isSought ? ".sought" : ""}`,
    {},
    h(
      "header",
      {},
      h("a.address", { href: addressOf(turn, page), title: turn.path }, h("b", {}, turn.member ?? nameOf(turn.method)), h("small", {}, details.filter(Boolean).join(" · "))),
      audited,
      turn.edited && h("span.tag.warning", {}, "edited: a user wrote this"),
      decided.map((name) => h("span.tag", {}, name)),
      turn.finish && turn.finish !== "stop" && h("span.tag.warning", {}, turn.finish === "length" ? "cut off" : turn.finish),
      change && h("span.tag.warning.change", {}, "changed from", verdict({ answer: turn.from_answer, correct: turn.from_correct })),
      turn.spoken && turn.kind !== "call" && verdict(turn),
    ),
    turn.reasoning && h("details", {}, h("summary", {}, "Reasoning"), prose(turn.reasoning)),
    turn.kind !== "call" && turn.calls?.map(toolCall),
    turnBody(turn, isSought),
    turn.kind === "call" && turn.calls?.map(toolCall),
    graderSaid(turn),
  );
}

/** A program runs its own tools, so its calls have no result here. */
function toolCall({ tool, arguments: given = "", result = "", is_error }) {
  return h(
    "details.call",
    { open: given.length + result.length < SHORT_CALL },
    h("summary", {}, "Called ", h("code", {}, tool), is_error && h("span.tag.warning", {}, "error")),
    h("pre.arguments", {}, asWritten ? given : readable(given)),
    is_error !== undefined && [h("small", {}, "It returned"), h("pre.result", {}, result || "[nothing]")],
  );
}

/** Code in an argument is easier to read without JSON's escapes. Other values stay as they were written. */
function readable(json) {
  const fields = Object.entries(attempt(() => json.trim().startsWith("{") && JSON.parse(json)) || {});
  const hasCode = fields.every(([, value]) => typeof value === "string") && fields.some(([, value]) => value.includes("\n"));
  return hasCode ? fields.map(([name, value]) => `${name}:\n${value}`).join("\n\n") : json;
}

function turnBody({ spoken, text, calls, kind }, open) {
  if (!text) return !(kind === "call" && calls) && h("p.absent", {}, "[no reply]");
  return spoken ? prose(text) : h("details", { open }, h("summary", {}, "The reply, field by field"), prose(text, ".fields"));
}
