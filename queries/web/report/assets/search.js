// Searching: a text matches when it holds every word, and every "quoted phrase", in either case.
// The report and the viewer both apply these patterns, to each text as it was written.

const MARKS = "mark, .found";
// Between the words of a phrase: any space, and Markdown's signs for emphasis and code.
const BETWEEN_WORDS = "[\\t\\n\\r\\p{Z}*_`]+";

/** `terms` are patterns that JavaScript and DuckDB read alike. Null for an empty search. */
function searchFor(words) {
  const literal = (word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/['‘’]/g, "['‘’]");
  const pattern = (phrase) => phrase.trim().split(/\s+/).map(literal).join(BETWEEN_WORDS);
  const pieces = (words ?? "").split(/["“”„]/); // every second piece stood between quotes
  const phrases = pieces.flatMap((piece, number) => (number % 2 ? piece : piece.split(/\s+/))).filter((phrase) => phrase.trim());
  if (!phrases.length) return null;
  const terms = phrases.map(pattern);
  const each = terms.map((term) => new RegExp(term, "iu"));
  const whole = new RegExp(pattern(phrases.join(" ")), "giu");
  const any = new RegExp(terms.join("|"), "giu");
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

/** Marks the matches in a text. Where Markdown has swallowed one, the text is shown as written. */
function highlightProse(element, search) {
  if (search.test(element.written) && !highlight(element, search)) highlight(showAsWritten(element), search);
}

/** Marks matches that run across markup, or lie in a formula, too. Returns whether there were any. */
function highlight(element, search) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const nodes = [];
  let text = "";
  for (let node; (node = walker.nextNode()); ) {
    if (node.parentElement.closest("math")) continue;
    nodes.push({ node, start: text.length });
    text += node.data;
  }
  if (!search.test(text)) return false;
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
  return true;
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
