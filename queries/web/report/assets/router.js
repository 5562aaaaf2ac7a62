// The address decides what is shown, so links can be shared, and Back and reload keep the place.

const VIEWS = new Map([
  ["problems", problemsView],
  ["problem", problemView],
  ["strategy", async ({ name }) => (about.strategies.includes(name) ? rendered(await source.strategy(name)) : missing("strategy"))],
]);
const overview = document.getElementById("overview");
const view = document.getElementById("view");
const bar = document.querySelector(".bar");
const runName = document.title;

let source; // where the parts come from: packed.js in a report, live.js in the viewer
let about;
let visit = null; // the entry of the history that is on the screen
let routed = null; // the one that should be
let shownProblem = null;

async function start(parts) {
  source = parts;
  history.scrollRestoration = "manual"; // the browser would scroll before the view is rebuilt
  new ResizeObserver(measureBar).observe(bar);
  addEventListener("hashchange", route);
  addEventListener("pagehide", remember);
  addEventListener("click", ({ target }) => target.closest("a")?.href === location.href && arrive(addressed().asked));
  addEventListener("focusin", ({ target }) => target.matches(":is(.scroll, .methods) :focus-visible") && target.scrollIntoView({ block: "nearest", inline: "nearest" }));
  await route();
}

/** The bar wraps on a narrow screen, and nothing may be scrolled to beneath it. */
const measureBar = () => document.documentElement.style.setProperty("--bar", `${bar.offsetHeight}px`);

function addressed() {
  const [, name, parameters] = /^#?([^?]*)\??(.*)/s.exec(location.hash);
  return { name, asked: Object.fromEntries(new URLSearchParams(parameters)) };
}

/** The view that the address names, or null for a part of the overview. */
async function build() {
  about ??= await source.about();
  const { name, asked } = addressed();
  if (VIEWS.has(name)) return VIEWS.get(name)(asked);
  await source.drawOverview?.();
  return !name || overview.querySelector(`#${CSS.escape(name)}`) ? null : missing("page");
}

async function route() {
  remember();
  visit = null;
  document.body.classList.remove("ready");
  if (!history.state) history.replaceState(`visit ${Math.random()}`, "");
  const current = (routed = history.state);
  const content = await build().catch((error) => [h("h1", {}, "This page cannot be shown"), h("p", {}, error.message)]);
  if (current !== routed) return;
  visit = current;
  fill(view, content);
  view.hidden = !content;
  overview.hidden = Boolean(content);
  measureBar();
  document.title = content ? `${view.querySelector("h1").textContent} · ${runName}` : runName;

  const { name, asked } = addressed();
  const problem = name === "problem" ? link(name, { benchmark: asked.benchmark, id: asked.id }) : null;
  const sameProblem = problem !== null && problem === shownProblem;
  shownProblem = problem;
  const place = places.get(visit);
  if (place) restore(place);
  else arrive(asked, sameProblem);
  document.body.classList.add("ready");
}

/** Where each visit left off. It is kept for the tab, so that it outlasts a reload. A browser may refuse that to a file. */
const places = {
  known: new Map(),
  get(key) {
    return this.known.get(key) ?? attempt(() => JSON.parse(sessionStorage.getItem(key)));
  },
  set(key, place) {
    this.known.set(key, place);
    attempt(() => sessionStorage.setItem(key, JSON.stringify(place)));
  },
};

const onScreen = (selector) => [...(view.hidden ? overview : view).querySelectorAll(selector)];
const FOCUSABLE = "a, summary, input, select, button, h1, h2, section, article, [id]";

function placeNow() {
  const open = onScreen("details").map((details) => details.open);
  return { top: scrollY, focus: onScreen(FOCUSABLE).indexOf(document.activeElement), open };
}

function remember() {
  if (visit) places.set(visit, placeNow());
}

function restore({ top, focus, open }) {
  onScreen("details").forEach((details, i) => (details.open = open[i] ?? details.open));
  focusOn(onScreen(FOCUSABLE)[focus]);
  scrollTo(0, top);
}

function arrive({ at }, sameProblem = true) {
  const { name } = addressed();
  if (view.hidden) return name ? reveal(overview.querySelector(`#${CSS.escape(name)}`)) : scrollTo(0, 0);
  const sought = view.querySelector(".sought") ?? (at && view.querySelector(`#${CSS.escape(at)}`));
  if (sought) reveal(sought);
  else if (sameProblem && shownProblem) reveal(view.querySelector(".columns"));
  else reveal(view.querySelector("h1"), () => scrollTo(0, 0));
  const match = sought?.querySelector(MARKS);
  if (match?.getBoundingClientRect().bottom > innerHeight) match.scrollIntoView({ block: "center" });
}

/** Moves the keyboard's focus along with the eye. */
function reveal(element, scroll = () => element?.scrollIntoView()) {
  focusOn(element);
  scroll();
}

function focusOn(element) {
  if (element?.tabIndex < 0) element.tabIndex = -1;
  element?.focus({ preventScroll: true });
}
