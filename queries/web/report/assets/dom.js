// Building elements. A string only ever becomes a text node, except through `rendered`.

/** `h("a.big", {href}, ...children)`. Null, undefined and false are left out, arrays flattened. */
function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (present(value)) element.setAttribute(name, value);
  }
  return fill(element, children);
}

function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity).filter(present)) {
    element.append(typeof child === "string" ? visible(child) : child);
  }
  return element;
}

const present = (value) => value !== null && value !== undefined && value !== false;

/** Control codes, and the marks that reorder what follows them, are shown and not obeyed. */
const visible = (text) =>
  text.replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, (code) => `\\u${code.charCodeAt(0).toString(16).padStart(4, "0")}`);

const markup = window.trustedTypes?.createPolicy("rendered", { createHTML: (html) => html });

/** HTML that the Python side made, having escaped all that users and models wrote. */
function rendered(html) {
  const template = document.createElement("template");
  template.innerHTML = markup?.createHTML(html ?? "") ?? html ?? "";
  return template.content;
}

let asWritten = false; // the switch on a problem's page

/** A text that came both as HTML and as written. The element keeps the second for searches. */
function prose(text, classes = "") {
  if (!text) return null;
  const element = Object.assign(h(`div.prose${classes}`, {}), { written: text.written });
  return asWritten ? showAsWritten(element) : fill(element, rendered(text.html));
}

const showAsWritten = (element) => fill(element, h("span.written", {}, element.written.replaceAll("\r\n", "\n")));

const counted = (count, noun, plural = `${noun}s`) =>
  `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;

const query = (parameters) =>
  new URLSearchParams(Object.entries(parameters).filter(([, value]) => present(value) && value !== "")).toString();

const link = (view, parameters) => `#${view}?${query(parameters)}`.replace(/\?$/, "");

/** A sign as well as a colour, with a word for screen readers. */
function sign(kind, symbol, meaning) {
  return h(`span.sign.${kind}`, { role: "img", "aria-label": meaning, title: meaning }, symbol);
}

const tick = (correct) => (correct ? sign("right", "✓", "right") : sign("wrong", "✕", "wrong"));

const graderSaid = ({ feedback }) => feedback && h("div.feedback", {}, h("small", {}, "The grader said"), prose(feedback));

function verdict({ answer, correct, score }) {
  if (!answer) return h("span.verdict.absent", {}, "no answer");
  const words = h("span", {}, rendered(answer));
  const source = words.cloneNode(true);
  for (const formula of source.querySelectorAll("math")) formula.remove();
  words.title = source.textContent;
  if (asWritten) fill(words, words.title);
  return h("span.verdict", {}, words, score > 0 && score < 1 && h("small", { title: "score" }, score.toFixed(2)), typeof correct === "boolean" && tick(correct));
}

function attempt(action) {
  try {
    return action();
  } catch {
    return null;
  }
}

function missing(what, ...advice) {
  const list = h("a", { href: "#problems" }, "See the list of problems.");
  return [h("h1", {}, `No such ${what}`), h("p", {}, advice.length ? advice : ["The address may be mistyped, or from another run. ", list])];
}
