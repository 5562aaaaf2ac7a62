// The report's source: parts packed into the page, each unpacked when it is first asked for.

async function unpack(element) {
  const binary = atob(element.textContent);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
  const lines = await new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).text();
  return lines.split("\n").slice(0, -1).map((line) => JSON.parse(line));
}

const packedParts = Map.groupBy(document.querySelectorAll("script[id]"), ({ id }) => id.replace(/^(entries|turns-\d+)-\d+$/, "$1"));
const part = async (id) => (await Promise.all((packedParts.get(id) ?? []).map(unpack))).flat();

const listed = (await part("entries")).sort((a, b) => a.place - b.place);
for (const entry of listed) entry.leftOut = entry.size > 0 && !packedParts.has(`turns-${entry.place}`);
const entryOf = ({ benchmark, id }) => listed.find((entry) => entry.benchmark === benchmark && entry.problem === id);

/** Every text of a problem, as it was written, with its place. */
async function passagesOf(entry) {
  const [outline] = await part(`problem-${entry.place}`);
  const certificates = outline.pools.flatMap(({ method, repeat, pool, certificates }) =>
    certificates.map(({ text, rank, seq }) => ({ method, repeat, pool, left: rank, text, seq })),
  );
  const said = entry.leftOut ? certificates : await part(`turns-${entry.place}`);
  return [
    { text: `${outline.statement?.written ?? ""}\n${entry.problem}` },
    ...said
      .sort((a, b) => a.seq - b.seq)
      .map(({ text, reasoning, calls, ...place }) => ({ ...place, text: `${text?.written ?? ""}\n${reasoning?.written ?? ""}` })),
  ];
}

async function hitsIn(entry, search, method) {
  const [speaking, member] = voiceOf(method, entry.benchmark);
  const isTheirs = (said) => !method || !said.method || (said.method === speaking && (!member || said.member === member));
  return (await (entry.passages ??= passagesOf(entry))).filter((said) => isTheirs(said) && search.test(said.text));
}

function passes(entry, { benchmark, method, outcome }) {
  if (benchmark && entry.benchmark !== benchmark) return false;
  if (outcome) return outcome in entry.outcomes && (!method || Object.hasOwn(entry.outcomes[outcome], method));
  return !method || entry.split === "test";
}

function limitsOfList(search) {
  const whole = listed.filter((entry) => !entry.leftOut).length;
  return [
    listed.length < about.total && `This page lists ${listed.length.toLocaleString("en")} of the run's ${counted(about.total, "problem")}.`,
    whole < listed.length && `It holds the transcripts of ${counted(whole, "problem")}${search ? "; of the others, it searched the certificates" : ""}.`,
  ];
}

await start({
  about: async () => (await part("about"))[0],

  async list(filters, search, shown, superseded) {
    const rows = [];
    for (const entry of listed.filter((each) => passes(each, filters))) {
      if (superseded()) break;
      const hits = search && (await hitsIn(entry, search, filters.method));
      if (!hits || hits.length) rows.push({ ...entry, hits: hits?.length, hit: hits?.[0] });
    }
    return { total: rows.length, rows: rows.slice(0, shown), notes: limitsOfList(search) };
  },

  async outline(key) {
    const entry = entryOf(key);
    return entry && (await part(`problem-${entry.place}`))[0];
  },

  async turns(key, conversation) {
    const entry = entryOf(key);
    const packed = document.getElementById(`turns-${entry.place}-${conversation.repeat}`);
    if (entry.leftOut) return null;
    return packed ? (await unpack(packed)).filter((turn) => isIn(conversation, turn)) : [];
  },

  picture(id) {
    const packed = document.getElementById(`picture-${id}`);
    return packed && `data:${packed.type};base64,${packed.textContent}`;
  },

  hits: (key, search, method) => hitsIn(entryOf(key), search, method),
  strategy: async (name) => (await part(`strategy-${about.strategies.indexOf(name)}`))[0],
});
