// One problem: every method's answer, and then one pool or one conversation.

const STAGES = new Map([
  ["opening", "openings"],
  ["trial", "trials"],
  ["reflection", "reflection and audits"],
  ["grading", "the grader's calls"],
  ["panel", "panel"],
]);
const CHANGES = ["changed", "corrected", "misled"];

const nameOf = (method) => STAGES.get(method) ?? methodNamed(method)?.label ?? method;

async function problemView(asked) {
  const key = { benchmark: asked.benchmark, id: asked.id };
  const outline = await source.outline(key);
  if (!outline) return missing("problem");
  const to = (change) => link("problem", { ...key, q: asked.q, within: asked.within, ...change, repeat: change.repeat || null });
  const at = locate(outline, asked);
  if (at.lacking) return missing(at.lacking, "This problem has none by that name. ", h("a", { href: to({}) }, "Open the problem."));

  const page = { ...at, key, outline, asked, to };
  const search = searchFor(asked.q);
  const [hits, conversation] = await Promise.all([search && source.hits(key, search, asked.within), conversationSection(page)]);
  if (conversation === null) return missing("turn", "It is not in this conversation. ", h("a", { href: to({}) }, "Open the problem."));
  const content = h(
    "div",
    {},
    h("p.eyebrow", {}, h("a", { href: link("problems", { benchmark: key.benchmark }) }, key.benchmark), ` · ${outline.split === "train" ? "training" : "test"} problem`),
    h("h1", {}, key.id),
    contextOf(outline),
    prose(outline.statement, ".statement"),
    h("p.gold", {}, outline.gold ? ["Gold answer ", h("b", {}, rendered(outline.gold))] : "There is no gold answer."),
    hits && hitList(hits, search, page),
    h(
      "div.columns",
      {},
      h("nav.methods", { "aria-label": "Methods" }, writtenSwitch(), repeatLinks(page), methodLinks(page)),
      h("div", { id: "reading" }, answerLine(page), !at.strategy && outlineSections(page), conversation),
    ),
  );
  if (search) for (const text of content.querySelectorAll(".prose")) highlightProse(text, search);
  return [content, search && stepper(content)];
}

const outlineSections = (page) => [
  page.pools.map((pool) => poolSection(pool, page)),
  page.method === "trial" && trialSection(page),
  page.method === "panel" && panelSection(page),
];

/** What the address names, or which kind of thing it names wrongly. */
function locate(outline, asked) {
  const fallback = outline.split === "train" ? "trial" : (about.leading ?? "opening");
  const [method, member] = voiceOf(asked.method ?? fallback, asked.benchmark);
  const everything = [...outline.conversations, ...outline.answers];
  if (!STAGES.has(method) && !methodNamed(method) && !everything.some((row) => row.method === method)) return { lacking: "method" };
  const repeat = Number(asked.repeat ?? 0);
  if (!(Number.isInteger(repeat) && repeat >= 0 && repeat < about.repeats)) return { lacking: "repeat" };

  const here = (row) => row.method === method && row.repeat === repeat;
  const pools = outline.pools.filter(here);
  const strategies = outline.conversations.filter((row) => here(row) && row.strategy && method !== "reflection");
  const changed = CHANGES.includes(asked.outcome) && outline.changes.find((row) => here(row) && row[asked.outcome]);
  const labelled = outline.labels.find((row) => here(row) && outcomeOf(row) === asked.outcome);
  const edited = asked.outcome === "edited" && strategies.find((row) => row.edited);
  const only = strategies.length === 1 && !pools.length && method !== "trial" && strategies[0];
  const strategy = method === "reflection" ? undefined : (asked.strategy ?? (changed || labelled || edited || only || {}).strategy);
  if (strategy && !strategies.some((row) => row.strategy === strategy) && !about.strategies.includes(strategy)) return { lacking: "strategy" };
  return { method, member, repeat, strategy, strategies, pools, here };
}

/** What models were shown before the problem. Instructions and examples start folded, since problems share them. */
function contextOf({ context }) {
  const { system, example, earlier, pictures: own } = Object.groupBy(context, ({ kind }) => kind);
  const message = (said) => h("div.said", {}, h("small", {}, said.role), pictures(said), prose(said.text));
  const folded = (title, messages, open) => messages && h("details.context", { open }, h("summary", {}, title), messages.map(message));
  return [folded("System text", system), folded("Worked examples", example), folded("Earlier turns", earlier, true), own?.map(pictures)];
}

function pictures({ pictures }) {
  const picture = (id, number) => {
    const src = source.picture(id);
    if (!src) return h("p.notice", {}, "A picture was left out to keep the page small.");
    const image = h("img", { src, alt: `Picture ${number + 1}`, title: "Click to change its size" });
    image.onclick = () => image.classList.toggle("large");
    return image;
  };
  return pictures.length > 0 && h("div.pictures", {}, pictures.map(picture));
}

function writtenSwitch() {
  const box = h("input", { type: "checkbox", checked: asWritten });
  box.onchange = () => ((asWritten = box.checked), route());
  return h("label.switch", {}, box, "Show as written");
}

/** Says whose answer is being read, since the list of methods may have scrolled out of sight. */
function answerLine({ outline, method, member, repeat, here }) {
  const name = member ? `member:${member}` : method;
  const given = outline.answers.find((row) => row.method === name && row.repeat === repeat);
  return [
    given && h("p.given", {}, `${nameOf(name)}${about.repeats > 1 ? `, repeat ${repeat}` : ""}:`, verdict(given)),
    outline.skipped.some(here) && h("p.notice", {}, "The members' openings all agreed, so their answer was taken and no team was convened."),
  ];
}

function hitList(hits, search, { to, asked }) {
  const item = (hit) => {
    const where = hit.method ? [nameOf(hit.method), hit.strategy, about.repeats > 1 && `repeat ${hit.repeat}`] : ["the problem"];
    const current = present(hit.path) && hit.path === asked.turn;
    const target = h("a", { href: to(placeOf(hit)), "aria-current": current }, where.filter(Boolean).join(" · "));
    return h("li", {}, target, h("span.excerpt", {}, snippet(hit, search)));
  };
  const title = `${counted(hits.length, "text")} on this problem ${hits.length === 1 ? "matches" : "match"} “${asked.q}”`;
  return h("details.hits", { open: hits.length > 1 }, h("summary", {}, title), h("ol", {}, hits.map(item)));
}

function repeatLinks({ outline, method, strategy, repeat, to }) {
  const one = (_, each) => h("a", { href: to({ method, strategy, repeat: each }), "aria-current": each === repeat }, `${each}`);
  return outline.split === "test" && about.repeats > 1 && h("p.repeats", {}, "Repeat", Array.from({ length: about.repeats }, one));
}

function methodLinks(page) {
  const { outline, repeat, to } = page;
  const now = (rows) => rows.filter((row) => row.repeat === repeat);
  const answers = new Map(now(outline.answers).map((given) => [given.method, given]));
  const begun = new Set(now(outline.conversations).map((row) => row.method));
  const item = (method, detail) => {
    const current = method === (page.member ? `member:${page.member}` : page.method) && !page.strategy;
    const target = h("a", { href: to({ method, repeat, at: "reading" }), "aria-current": current }, h("span", {}, nameOf(method)), detail);
    return [target, method === page.method && method !== "trial" && strategyLinks(page)];
  };
  const answering = about.methods.map(({ name }) => name).filter((name) => answers.has(name) || begun.has(name));
  const stages = [...begun].filter((name) => name !== "opening" && !answering.includes(name));
  return [
    begun.has("opening") && item("opening"),
    answering.map((name) => item(name, answers.has(name) ? verdict(answers.get(name)) : h("small", {}, "pending"))),
    stages.map((name) => item(name)),
  ];
}

/** A method's conversations, in the order of its pool. */
function strategyLinks({ strategies, pools, method, repeat, strategy, to }) {
  const certificates = pools.flatMap((pool) => pool.certificates).filter((entry) => entry.strategy);
  const names = new Set([...certificates, ...strategies].map((row) => row.strategy));
  return [...names].map((name) => {
    const entry = certificates.find((each) => each.strategy === name);
    const target = { href: to({ method, repeat, strategy: name, at: "reading" }), "aria-current": name === strategy };
    return h("a.within", target, h("span", {}, name), typeof entry?.correct === "boolean" && tick(entry.correct));
  });
}

function trialSection({ outline, to }) {
  const entries = outline.trials.map((trial) => {
    const href = to({ method: "trial", strategy: trial.strategy, at: "reading" });
    const doubt = trial.convinced === false && ", and did not convince the judge";
    return h("li", {}, h("header", {}, h("a", { href }, trial.strategy), h("small", {}, trial.purpose, doubt), verdict(trial)));
  });
  const title = `${counted(entries.length, "strategy", "strategies")} tried this problem`;
  return h("section", {}, h("h2", {}, title), h("ul.pool", {}, entries));
}
