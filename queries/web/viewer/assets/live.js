// The viewer's source: each part is fetched when it is wanted, and again as the run moves on.

const run = new URLSearchParams(location.search).get("name");
const TURNS_AT_ONCE = 100;
const drawnAt = {}; // by view, the run's stamp when that view was fetched
let opened = {}; // the problem last opened: its key, its stamp then, its outline, and its turns' words

async function pulse(key) {
  const now = await part("pulse", { run, ...key });
  document.getElementById("progress").textContent = now.progress;
  return now;
}

/** Fetches a part of a view, and notes how far the run was. */
async function stamped(view, name, parameters) {
  const { stamp } = await pulse();
  const found = await part(name, { run, ...parameters });
  drawnAt[view] = stamp;
  return found;
}

/** A problem is fetched again only once something has happened on it. */
async function outlineOf(key) {
  const { stamp } = await pulse(key);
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
  const { html, sections } = await stamped("overview", "overview");
  for (const old of document.querySelectorAll(".bar .section")) old.remove();
  const links = sections.map((name) => h("a.section", { href: `#${name}` }, name[0].toUpperCase() + name.slice(1)));
  document.getElementById("after-sections").before(...links);
  redraw(overview, rendered(html));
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

async function refresh() {
  const current = visit;
  if (!problemKey()) about = await source.about();
  if (view.hidden) return drawOverview();
  const content = await build();
  if (current === visit) redraw(view, content);
}

document.body.classList.toggle("framed", window !== top);
if (problemKey()) outlineOf(problemKey()); // alongside `about`, and not after it
await start({
  about: () => part("about", { run }),
  drawOverview: () => drawnAt.overview ?? drawOverview(), // an old one is shown at once, and marked
  list: ({ benchmark, method, outcome }, search, shown) => stamped("problems", "list", { benchmark, method, outcome, shown, terms: termsOf(search) }),
  outline: outlineOf,
  turns: turnsOf,
  picture: (id) => `/part/picture?${query({ run, id })}`,
  hits: (key, search, method) => part("hits", { run, ...key, method, terms: termsOf(search) }),
  strategy: (name) => stamped("strategy", "strategy", { name }),
});
watch({
  pulse: () => pulse(problemKey()),
  drawnAt: () => (problemKey() ? opened.stamp : drawnAt[view.hidden ? "overview" : addressed().name]),
  // A list, or a search's matches, could not be used if they kept moving.
  mayRedraw: ({ running }) => !isChoosing() && !(running && (addressed().name === "problems" || addressed().asked.q)),
  redraw: refresh,
  rest: () => (problemKey() ? 1 : 20),
});
