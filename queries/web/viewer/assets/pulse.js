// Fetching from the viewer, and keeping a page up to date while the ledger is written.

const PULSE_MS = 400;

async function fetched(address) {
  const response = await fetch(address);
  if (!response.ok) throw new Error(await response.text());
  return response;
}

const part = async (name, parameters) => (await fetched(`/part/${name}?${query(parameters)}`)).json();
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const isChoosing = () => document.activeElement.matches("input[type=search], select, option, textarea");

/**
 * Marks the page as old whenever `pulse` gives another stamp than `drawnAt`, and redraws it if it may.
 * After a redraw it rests for `rest()` times as long, to leave the machine to the run. The rest ends
 * as soon as a run starts or stops, or the reader goes to another address.
 */
async function watch({ pulse, drawnAt, mayRedraw, redraw, rest }) {
  const [old, lost] = ["old", "lost"].map((id) => document.getElementById(id));
  let [situation, restsUntil] = [null, 0];
  async function update() {
    const began = performance.now();
    old.hidden = await redraw().then(() => true, console.warn);
    restsUntil = performance.now() + rest() * (performance.now() - began);
  }
  old.querySelector("button").onclick = update;
  for (;;) {
    await pause(PULSE_MS);
    if (document.hidden) continue;
    const address = location.href;
    const now = await pulse().catch(() => null);
    lost.hidden = now !== null;
    if (!now || address !== location.href || !document.body.classList.contains("ready")) continue;
    if (situation !== `${now.running} ${address}`) [situation, restsUntil] = [`${now.running} ${address}`, 0];
    old.hidden = now.stamp === drawnAt();
    if (!old.hidden && mayRedraw(now) && performance.now() >= restsUntil) await update();
  }
}
