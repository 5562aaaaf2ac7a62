// Asking the viewer for things, and keeping up with a ledger that is being written.

const PULSE_MS = 400;

async function fetched(address) {
  const response = await fetch(address);
  if (!response.ok) throw new Error(await response.text());
  return response;
}

const part = async (name, parameters) => (await fetched(`/part/${name}?${query(parameters)}`)).json();
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Calls `refresh` whenever the stamp that `pulse` gives has changed, or the address has. It then
 * rests for `rest()` times as long as that took, so that watching leaves the machine to the run.
 */
async function watch(pulse, refresh, rest) {
  let last = {};
  for (;;) {
    await pause(PULSE_MS);
    if (document.hidden) continue;
    const stamp = await pulse().catch(() => null);
    document.getElementById("lost").hidden = stamp !== null;
    const [address, began] = [location.href, performance.now()];
    if (stamp === null || (address === last.address && (stamp === last.stamp || began < last.restsUntil))) continue;
    const done = await refresh(stamp).then(() => true, console.warn);
    last = { address, stamp: done && stamp, restsUntil: performance.now() + rest() * (performance.now() - began) };
  }
}
