// The viewer's source: each part is fetched when it is wanted, and again as the run moves on.

const run = new URLSearchParams(location.search).get("name");
const TURNS_AT_ONCE = 100;
let drawnAt = null; // the run's stamp when the overview was drawn
let opened = {}; // the problem last opened: its key, its stamp then, its outline, and its turns' words

async function pulse(key) {
  const { stamp, progress } = await part("pulse", { run, ...key });
  const words = ({ calls, answers, pending }) =>
    `running: ${counted(calls, "call")}, ${answers.toLocaleString("en")} of ${counted(answers + pending, "answer")}`;
  document.getElementById("progress").textContent = progress ? words(progress) : "";
  return stamp;
}

/** A problem is fetched again only once something has happened on it. */
async function outlineOf(key) {
  const stamp = await pulse(key);
  const isSame = opened.key === query(key);
  if (!isSame || opened.stamp !== stamp) {
    opened = { key: query(key), stamp, outline: part("outline", { run, ...key }), words: isSame ? opened.words : new Map() };
    opened.outline.catch(() => (opened = {}));
  }
  return opened.outline;
}

async function turnsOf(_, conversation, outline) {
  const { words = new Map() } = opened;
  const turns = outline.turns.filter((turn) => isIn(conversation, turn));
  const lacking = [...new Set(turns.map(({ source }) => JSON.stringify(source)))].filter((source) => !words.has(source));
  for (let i = 0; i < lacking.length; i += TURNS_AT_ONCE) {
    const sources = lacking.slice(i, i + TURNS_AT_ONCE);
    (await part("words", { run, sources: `[${sources}]` })).forEach((each, n) => words.set(sources[n], each));
  }
  return turns.map((turn) => ({ ...turn, ...words.get(JSON.stringify(turn.source)) }));
}

const termsOf = (search) => search && JSON.stringify([search.whole, ...search.terms]);

async function drawOverview() {
  const stamp = await pulse();
  if (stamp === drawnAt) return;
  const { html, sections } = await part("overview", { run });
  for (const old of document.querySelectorAll(".bar .section")) old.remove();
  const links = sections.map((name) => h("a.section", { href: `#${name}` }, name[0].toUpperCase() + name.slice(1)));
  document.getElementById("after-sections").before(...links);
  redraw(overview, rendered(html));
  drawnAt = stamp;
}

/** Swaps in new content, if it reads any differently, and leaves the reader where they were. */
function redraw(element, content) {
  const fresh = h("div", {}, content);
  if (fresh.textContent === element.textContent) return;
  const place = element.hidden ? null : placeNow();
  fill(element, [...fresh.childNodes]);
  if (place) restore(place);
}

/** The problem on the screen, if one is. */
function problemKey() {
  const { name, asked } = addressed();
  return name === "problem" ? { benchmark: asked.benchmark, id: asked.id } : null;
}

async function refresh(stamp) {
  const [current, { name, asked }] = [visit, addressed()];
  if (["problems", "strategy"].includes(name) || asked.q) return; // a list that moved by itself could not be used
  if (stamp === (problemKey() ? opened.stamp : drawnAt)) return;
  if (!problemKey()) about = await source.about();
  const content = await build();
  if (content && current === visit) redraw(view, content);
}

document.body.classList.toggle("framed", window !== top);
if (problemKey()) outlineOf(problemKey()); // alongside `about`, and not after it
await start({
  about: () => part("about", { run }),
  // Moving within the overview must not wait for it to be drawn again.
  drawOverview: () => (drawnAt && visit === null ? null : drawOverview()),
  list: ({ benchmark, method, outcome }, search, shown) => part("list", { run, benchmark, method, outcome, shown, terms: termsOf(search) }),
  outline: outlineOf,
  turns: turnsOf,
  hits: (key, search, method) => part("hits", { run, ...key, method, terms: termsOf(search) }),
  strategy: (name) => part("strategy", { run, name }),
});
watch(() => pulse(problemKey()), refresh, () => (problemKey() ? 1 : 20));
