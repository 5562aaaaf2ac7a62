// The list of problems: those behind a figure, or those that match a search.

const PAGE_SIZE = 100;
const TYPING_MS = 150;

const methodNamed = (name) => about.methods.find((method) => method.name === name);

/** Whose replies stand behind a row of the results: `[method, member]`. */
const voiceOf = (name, benchmark) =>
  methodNamed(name)?.voices.find(([each]) => each === benchmark)?.slice(1) ?? [name, null];

async function problemsView(filters) {
  const choices = {
    benchmark: about.benchmarks.map((name) => [name, name]),
    method: about.methods.map(({ name, label }) => [name, label]),
    outcome: about.outcomes,
  };
  const unknown = Object.keys(choices).find((key) => filters[key] && !choices[key].some(([name]) => name === filters[key]));
  if (unknown) return missing(unknown);

  const status = h("p.status", { role: "status" });
  const list = h("div", {});
  const form = filterForm(filters, choices);

  async function show() {
    const asked = filters;
    const search = searchFor(asked.q);
    const shown = Math.max(Number.parseInt(asked.shown) || 0, PAGE_SIZE);
    if (search) status.textContent = "Searching…";
    const { total, rows, notes } = await source.list(asked, search, shown, () => asked !== filters);
    if (asked !== filters) return;
    const anyMethod = asked.outcome && !asked.method ? " where this holds for any method" : "";
    status.textContent = [`${counted(total, "problem")}${anyMethod}.`, ...notes].filter(Boolean).join(" ");
    const more = h("button", { type: "button" }, `Show more of the other ${(total - shown).toLocaleString("en")}`);
    more.onclick = async () => {
      change({ ...filters, shown: shown + PAGE_SIZE });
      await show();
      list.querySelectorAll("li > a")[shown]?.focus();
    };
    fill(list, h("ul.problems", {}, rows.map((row) => problemRow(row, asked, search))), total > shown && more);
  }

  function change(changed) {
    filters = changed;
    history.replaceState(history.state, "", link("problems", filters));
  }

  let typing;
  form.oninput = ({ target }) => {
    change(Object.fromEntries(new FormData(form)));
    clearTimeout(typing);
    const update = () => show().catch((error) => (status.textContent = error.message));
    typing = setTimeout(update, target.name === "q" ? TYPING_MS : 0);
  };
  form.onsubmit = (event) => event.preventDefault();
  await show();
  return [h("h1", {}, "Problems"), form, status, list];
}

function filterForm(filters, choices) {
  const choice = (name, title) => {
    const items = choices[name].map(([value, text]) => h("option", { value, selected: value === filters[name] }, text));
    return h("label", {}, title, h("select", { name }, h("option", { value: "" }, "All"), items));
  };
  const words = { type: "search", name: "q", value: filters.q, placeholder: 'Words, TeX or "a phrase"' };
  return h(
    "form.filters",
    { role: "search" },
    h("label", {}, "Search problems and transcripts", h("input", words)),
    choice("benchmark", "Benchmark"),
    choice("method", "Method"),
    choice("outcome", "Outcome"),
  );
}

/** Where a passage stands, as the parameters of its address. */
const placeOf = ({ method, repeat, strategy, path, pool, left }) =>
  method ? { method, repeat, strategy, turn: path, pool, left, at: left && "pair" } : {};

function problemRow(row, { method, outcome, q }, search) {
  // The row opens on the search's first match, or else on a method and a repeat that had the outcome.
  const had = new Map(Object.entries(row.outcomes[outcome] ?? {}));
  const answering = [...had.keys()].filter((name) => voiceOf(name, row.benchmark)[0] === name);
  const subject = method || (had.has(about.leading) ? about.leading : (answering[0] ?? [...had.keys()][0]));
  const place = row.hit?.method ? placeOf(row.hit) : { method: subject, repeat: had.get(subject), outcome };
  const target = { benchmark: row.benchmark, id: row.problem, ...place };
  const tags = [
    row.benchmark,
    row.split === "train" && "training",
    row.leftOut && "no transcript",
    row.outcomes.rescued && Object.hasOwn(row.outcomes.rescued, subject ?? about.leading) && "rescued",
    row.hits && counted(row.hits, "match", "matches"),
  ];
  return h("li", {}, h(
    "a",
    { href: link("problem", { ...target, q, within: search && method }) },
    h("span.name", {}, h("b", {}, row.problem), h("small", {}, tags.filter(Boolean).join(" · "))),
    h("span.excerpt", {}, row.hit ? snippet(row.hit, search) : row.excerpt),
    h("span.scores", {}, row.split === "test" && scoreSigns(row, methodNamed(subject) ? subject : about.leading)),
  ));
}

/** The method asked about, beside what puts its score in context. */
function scoreSigns(row, subject) {
  const scores = new Map(Object.entries(row.scores));
  const scoreOf = (name) => scores.get(name === "best_member" ? `member:${voiceOf(name, row.benchmark)[1]}` : name);
  return [...new Set([subject, `coverage:${subject}`, "oracle"])]
    .filter((name) => methodNamed(name) && scoreOf(name) !== null)
    .map((name) => {
      const title = name === subject ? methodNamed(name).label : name.split(":")[0];
      return h("span", {}, h("small", {}, title), scoreSign(scoreOf(name)));
    });
}

function scoreSign(score) {
  if (score === undefined) return sign("absent", "…", "pending");
  if (score === 0 || score === 1) return tick(score);
  const percent = `${Math.round(100 * score)}%`;
  return sign("partly", percent, `right in ${percent} of repeats`);
}
