// The pages that the server draws whole. Whatever is in #live is drawn again as its runs move on.

const live = () => document.getElementById("live");

async function redraw() {
  const [before, now] = [live(), rendered(await (await fetched(location.href)).text()).getElementById("live")];
  const focused = [...before.querySelectorAll("a")].indexOf(document.activeElement);
  for (const { name, value } of before.querySelectorAll("select")) now.querySelector(`[name=${name}]`).value = value;
  now.querySelector("#later")?.replaceWith(before.querySelector("#later"));
  before.replaceWith(now);
  now.querySelectorAll("a")[focused]?.focus({ preventScroll: true });
  await drawFigures();
}

/** A sweep's figures are slow to draw, so its tables do not wait for them. */
async function drawFigures() {
  const later = document.getElementById("later");
  if (later) fill(later, await part("figures", { name: later.dataset.sweep }).then(rendered, (error) => error.message));
}

document.querySelector("textarea")?.addEventListener("keydown", ({ key, ctrlKey, metaKey, target }) => {
  if (key === "Enter" && (ctrlKey || metaKey)) target.form.requestSubmit();
});
document.body.classList.add("ready");
await drawFigures();
if (live()) {
  watch({
    pulse: () => part("pulse", JSON.parse(live().dataset.watched)),
    drawnAt: () => live().dataset.stamp,
    mayRedraw: () => !isChoosing() && location.pathname !== "/sql",
    redraw,
    rest: () => 10,
  });
}
