// A pool: the judge's decision, and any two certificates side by side, each with its review.

const certificateName = (entry) => entry.strategy ?? `certificate ${entry.rank}`;

function poolSection(pool, page) {
  const { certificates, method, repeat } = pool;
  const pair = pairOf(pool, page.asked);
  const comparing = (left, right) => page.to({ method, repeat, pool: pool.pool, left: left.rank, right: right?.rank, at: "pair" });
  const row = (entry) => {
    const side = (name, href, shown) => h("a.side", { href, "aria-current": shown === entry, title: `Show it ${name} in the pair below` }, name);
    const sides = pair.length > 1 && [side("first", comparing(entry, pair[1]), pair[0]), side("second", comparing(pair[0], entry), pair[1])];
    const defects = entry.defects?.length > 0 && h("small", {}, counted(entry.defects.length, "defect"));
    return h("li", {}, h("header", {}, certificateTitle(entry, pool, page), defects, h("span.standing", {}, verdict(entry), sides)));
  };
  const chosen = certificates.find((entry) => entry.chosen);
  const [before, after] = pool.ruling.split("{}");
  const isAsked = page.asked.pool === (pool.pool ?? undefined);
  return h(
    "section",
    {},
    h("h2", {}, `The pool and the judge: ${[nameOf(method), pool.pool].filter(Boolean).join(", ")}`),
    h("p.ruling", {}, before, present(after) && [chosen && verdict(chosen), after]),
    h("ul.pool", {}, certificates.map(row)),
    pool.matches?.length > 0 && matchList(pool, page, comparing),
    h(
      "div.pair",
      { id: isAsked && "pair" },
      pool.reason && h("blockquote", {}, h("small", {}, "The judge's reason"), prose(pool.reason)),
      pair.map((entry) => certificatePane(entry, pool, page)),
    ),
  );
}

/** Unless the address says which: the chosen one, and its most telling rival. */
function pairOf({ certificates, pool }, asked) {
  const ranked = (rank) => asked.pool === (pool ?? undefined) && certificates.find((entry) => entry.rank === Number(rank));
  const left = ranked(asked.left) || certificates.find((entry) => entry.chosen) || certificates[0];
  const others = certificates.filter((entry) => entry !== left);
  const rival =
    others.find((entry) => entry.correct !== left.correct && entry.answer) ?? others.find((entry) => entry.answer !== left.answer);
  return [left, ranked(asked.right) || rival || others[0]].filter(Boolean);
}

function certificateTitle(entry, { method, repeat }, { to }) {
  const href = to({ method, repeat, strategy: entry.strategy, at: "reading" });
  return [
    entry.strategy ? h("a", { href, title: "Read its conversation" }, entry.strategy) : certificateName(entry),
    entry.chosen && h("span.tag", {}, "chosen"),
    present(entry.position) && h("small", {}, `seen as C${entry.position}`),
  ];
}

function certificatePane(entry, pool, page) {
  const defects = entry.defects?.map((defect) => h("li", {}, prose(defect)));
  return h(
    "article.certificate",
    {},
    h("header", {}, certificateTitle(entry, pool, page), verdict(entry)),
    h(
      "div.review",
      {},
      graderSaid(entry),
      entry.review && [h("small", {}, "The judge's check"), prose(entry.review)],
      defects?.length > 0 && h("ul.defects", { "aria-label": "Defects" }, defects),
    ),
    prose(entry.text) || h("p.absent", {}, "[no reply]"),
  );
}

function matchList(pool, page, comparing) {
  const entryAt = (path) => pool.certificates.find((entry) => entry.turn === path);
  const item = (match) => {
    const [holder, challenger, winner] = [match.holder, match.challenger, match.winner].map(entryAt);
    const met = [match.holder, match.challenger];
    const hearings = page.outline.preferences.filter(
      ({ method, first, second }) => method === pool.method && met.includes(first) && met.includes(second),
    );
    const won = match.preferred.filter((path) => path === match.winner).length === 2;
    return h(
      "li",
      {},
      h("a", { href: comparing(holder, challenger) }, `${certificateName(holder)} against ${certificateName(challenger)}`),
      `: ${certificateName(winner)} ${won ? "was preferred in both orders" : "stays, since its challenger did not win both orders"}.`,
      h("ul.pool", {}, hearings.map((hearing) => hearingItem(hearing, page))),
    );
  };
  return [h("h3", {}, "The matches"), h("ol.matches", {}, pool.matches.map(item))];
}

function panelSection(page) {
  const hearings = page.outline.preferences.filter(({ method }) => method === "panel");
  return h("section", {}, h("h2", {}, "The panel, in both orders"), h("ul.pool", {}, hearings.map((each) => hearingItem(each, page))));
}

function hearingItem({ member, first, second, choice, reason }, { outline, to }) {
  const pool = outline.pools.find(({ certificates }) => certificates.some((entry) => entry.turn === first));
  const [a, b] = [first, second].map((path) => pool?.certificates.find((entry) => entry.turn === path));
  const preferred = { A: a, B: b }[choice];
  const href = preferred && to({ method: pool.method, repeat: pool.repeat, pool: pool.pool, left: a.rank, right: b?.rank, at: "pair" });
  const outcome = preferred ? [`preferred ${choice}:`, h("a", { href }, certificateName(preferred)), verdict(preferred)] : "gave no usable reply";
  return h("li", {}, h("header", {}, h("b", {}, member), outcome), prose(reason));
}
