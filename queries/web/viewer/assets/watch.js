// The pages that the server draws whole. Whatever is in #live is drawn again as the runs move on.

async function redraw() {
  const page = rendered(await (await fetched(location.href)).text());
  const [now, before] = [page, document].map((each) => each.getElementById("live"));
  const focused = [...before.querySelectorAll("a")].indexOf(document.activeElement);
  if (now.isEqualNode(before)) return;
  before.replaceWith(now);
  now.querySelectorAll("a")[focused]?.focus({ preventScroll: true });
}

document.querySelector("textarea")?.addEventListener("keydown", ({ key, ctrlKey, metaKey, target }) => {
  if (key === "Enter" && (ctrlKey || metaKey)) target.form.requestSubmit();
});
document.body.classList.add("ready");
if (document.getElementById("live")) watch(async () => (await part("pulse", {})).stamp, redraw, () => 10);
