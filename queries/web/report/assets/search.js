// Searching: a text matches when it holds every word, and every "quoted phrase", in either case.

const MARKS = "mark, .found";

/** `terms` are patterns that JavaScript and DuckDB read alike. Null for an empty search. */
function searchFor(words) {
  const pattern = (phrase) =>
    phrase.trim().split(/\s+/).map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("[\\s*_`]+");
  const phrases = [...(words ?? "").matchAll(/"([^"]*[^"\s][^"]*)"|\S+/g)].map((found) => found[1] ?? found[0]);
  if (!phrases.length) return null;
  const terms = phrases.map(pattern);
  const each = terms.map((term) => new RegExp(term, "i"));
  const whole = new RegExp(pattern(phrases.join(" ")), "gi");
  const any = new RegExp(terms.join("|"), "gi");
  return {
    terms,
    whole: pattern(phrases.join(" ")),
    test: (text) => each.every((term) => term.test(text)),
    // Where the words stand together, marking each stray "the" would only distract.
    toMark: (text) => (text.search(whole) >= 0 ? whole : any),
  };
}

function snippet({ text, member }, search) {
  const start = Math.max(0, text.search(search.toMark(text)) - 40);
  const words = h("span", {}, `${start ? "…" : ""}${text.slice(start, start + 240)}`);
  highlight(words, search);
  return [member && h("b", {}, `${member}: `), words];
}

/** Marks the matches in an element, even those that run across its markup or lie in a formula. */
function highlight(element, search) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const nodes = [];
  let text = "";
  for (let node; (node = walker.nextNode()); ) {
    if (node.parentElement.closest("math")) continue;
    nodes.push({ node, start: text.length });
    text += node.data;
  }
  if (!search.test(text)) return;
  let next = nodes.length - 1;
  for (const { index, 0: words } of [...text.matchAll(search.toMark(text))].reverse()) {
    while (nodes[next].start >= index + words.length) next--;
    for (let at = next; at >= 0 && nodes[at].start + nodes[at].node.length > index; at--) {
      const { node, start } = nodes[at];
      const formula = node.parentElement.closest(".formula");
      const range = new Range();
      range.setStart(node, Math.max(index - start, 0));
      range.setEnd(node, Math.min(index + words.length - start, node.length));
      if (formula) formula.classList.add("found");
      else range.surroundContents(h(start > index ? "mark.continued" : "mark", {}));
    }
  }
  element.closest("details")?.setAttribute("open", "");
}

/** Buttons that go from match to match on the page. */
function stepper(root) {
  const marks = [...root.querySelectorAll(`:is(${MARKS}):not(.continued, .hits *)`)];
  const status = h("span", { role: "status" }, `${counted(marks.length, "match", "matches")} on this page`);
  let at = -1;
  const button = (name, step) => {
    const element = h("button", { type: "button" }, name);
    element.onclick = () => {
      marks[at]?.classList.remove("current");
      at = at < 0 && step < 0 ? marks.length - 1 : (at + step + marks.length) % marks.length;
      marks[at].classList.add("current");
      marks[at].scrollIntoView({ block: "center" });
      status.textContent = `Match ${at + 1} of ${marks.length}`;
    };
    return element;
  };
  return marks.length > 0 && h("p.stepper", {}, status, button("Previous", -1), button("Next", 1));
}
