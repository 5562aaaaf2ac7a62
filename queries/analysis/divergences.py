"""Where the conversations of two runs diverge, and what came of it."""

from collections.abc import Iterator
from itertools import zip_longest
from textwrap import shorten

from ledger.errors import BadInput
from queries.explain.claims import verdict
from queries.store.reader import Reader, Record
from queries.tables import Format, Table
from sat.core.long_answers import shortened

KEYS = "benchmark, problem, repeat, method, strategy"
MOST_SHOWN = 40
EXCERPT = 70
# Texts are stored once, so within a ledger equal texts have equal ids.
DIVERGED = f"""
    with sides as (
        select run, {KEYS}, said, answer, correct
        from conversations join dialogues using (run, benchmark, problem, repeat, method)
        where strategy is not distinct from followed
    )
    select {KEYS}, arg_max(sides, run = $first) as first, arg_max(sides, run = $second) as second
    from sides where run in ($first, $second)
    group by {KEYS}
    having count(distinct [turn.text_id for turn in said]) = 2
    order by {KEYS}"""


def divergences(reader: Reader) -> Iterator[Record]:
    """For each conversation that both runs finished and that differs, its first differing turn."""
    if len(reader.runs) != 2:
        raise BadInput("--turns compares two runs, as in: sat diff RUN FORK --turns.")
    first, second = (run.name for run in reader.runs)
    edited = set(reader.column("select (run, path) from replies where edited"))
    text = reader.runs[0].text
    for row in reader.rows(DIVERGED, first=first, second=second):
        a, b = row.pop("first"), row.pop("second")
        pairs: list[tuple[Record, Record]] = list(zip_longest(a["said"], b["said"], fillvalue={}))
        changed = [n for n, (x, y) in enumerate(pairs) if x.get("text_id") != y.get("text_id")]
        x, y = pairs[changed[0]]
        found = row | {"turn": changed[0] + 1, "turns": len(pairs)}
        found |= {"path": (y or x)["path"], "turns_changed": len(changed)}
        found["edited"] = bool({(first, x.get("path")), (second, y.get("path"))} & edited)
        for name, side, turn in ("first", a, x), ("second", b, y):
            found |= {
                f"{name}_text": text(turn["text_id"]) if turn else None,
                f"{name}_turn_answer": turn.get("answer"),
                f"{name}_answer": side["answer"],
                f"{name}_correct": side["correct"],
            }
        yield found


def divergences_table(reader: Reader, format: Format) -> Table:
    if format.is_data:
        return Table.of(list(divergences(reader)))
    rows = list(divergences(reader))
    notes = [] if rows else ["Nowhere: those that both runs finished are the same, word for word."]
    if rows[MOST_SHOWN:]:
        notes.append(f"And {len(rows) - MOST_SHOWN:,} more: --turns --format csv gives them all.")
    shown = rows[:MOST_SHOWN]
    return Table.of([*map(_shown, shown)], "Where conversations diverged", *notes, sources=shown)


def _shown(row: Record) -> Record:
    sides = ("first", "second")
    texts = [(row[f"{side}_text"] or "(no such turn)").split() for side in sides]
    # The excerpts start at the last word that the two have in common.
    start = next((n for n, (x, y) in enumerate(zip_longest(*texts), -1) if x != y), 0)
    words = (["…", *each[start:]] if start > 0 else each for each in texts)
    excerpts = [shorten(" ".join(each), EXCERPT, placeholder=" …") for each in words]
    answers = (row[f"{side}_answer"] for side in sides)
    brief = (a and shorten(shortened(a), EXCERPT // 2, placeholder=" …") for a in answers)
    ends = map(verdict, brief, (row[f"{side}_correct"] for side in sides))
    conversation = " · ".join(filter(None, (row["problem"], row["method"], row["strategy"])))
    turn = f"turn {row['turn']} of {row['turns']}{', edited' if row['edited'] else ''}"
    return {
        "conversation": conversation,
        "diverged at": f"{turn}\n{row['path']}",
        "first, then second": "\n".join(excerpts),
        "ended": " → ".join(dict.fromkeys(ends)),
    }
