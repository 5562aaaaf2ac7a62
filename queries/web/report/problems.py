"""What a problem's page is built from: its outline, and the turns of its conversations."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from html import escape
from itertools import chain
from typing import Any

import orjson

from ledger.runs import Run
from queries.explain.problems import RULES
from queries.explain.transcripts import READING_ORDER, SPOKEN
from queries.store.reader import Reader, Record
from queries.store.texts import is_picture
from queries.web.report.prose import phrase, prose, verbatim
from sat.core.long_answers import shortened
from sat.core.messages import Image
from sat.display import printable

Key = tuple[str, str]  # benchmark and problem

# Each query, and the order of its rows.
OUTLINE = {
    "problems": ("select benchmark, problem, split, statement, gold from problems", "problem"),
    "context": ("from problem_messages", "position"),
    "skipped": (
        "select place.benchmark, place.problem, place.repeat, place.method from team_skipped",
        "repeat, method",
    ),
    "answers": ("from given", "repeat, method"),
    "certificates": (
        """select pools.*, text_id from pools
           left join (select benchmark, problem, path as turn, text_id from replies)
               using (benchmark, problem, turn)""",
        "repeat, method, pool, rank",
    ),
    "judgements": ("from judgements", "seq"),
    "trials": ("from trials", "strategy"),
    "preferences": ("from preferences", "seq"),
    "labels": (
        "select * exclude (question) from labels where label is not null",
        "labelling, repeat, method, strategy",
    ),
    "conversations": (
        """select benchmark, problem, repeat, method, strategy, count(*) as turns,
                  bool_or(edited) as edited
           from replies group by benchmark, problem, repeat, method, strategy""",
        "repeat, method, strategy",
    ),
    "changes": (
        """select benchmark, problem, repeat, method, strategy, true as changed,
                  bool_or(to_correct) as corrected, bool_or(from_correct) as misled
           from changes group by benchmark, problem, repeat, method, strategy""",
        "repeat, method, strategy",
    ),
}
TURNS = """
    select benchmark, problem, seq, path, repeat, method, strategy, kind, phase, round, member,
           seat, finish, edited, text_id, reasoning_id, answer, score, feedback,
           if(answer is null and not correct, null, correct) as correct, from_answer, from_correct
    from replies
    left join (select benchmark, problem, path, from_answer, from_correct from changes)
        using (benchmark, problem, path)"""
TOOL_CALLS = """
    select benchmark, problem, path, position, tool, arguments, result, is_error from tool_calls"""

# How a column is shown, in whichever view it stands. Any other is plain text.
PROSE = ("statement", "reason", "review", "feedback")
PHRASES = ("answer", "gold", "from_answer")
UNUSED = ("run", "benchmark", "problem", "split", "text_id", "reasoning_id")


def rows_by_problem(
    reader: Reader, query: str, keys: Sequence[Key], order: str = "problem"
) -> dict[Key, list[Record]]:
    """The query's rows on each of these problems."""
    found: dict[Key, list[Record]] = {key: [] for key in keys}
    benchmarks, ids = [key[0] for key in keys], [key[1] for key in keys]
    # DuckDB applies the first condition early, and so fetches no other problem's texts.
    selection = f"""select * from ({query})
        where problem in $ids
          and (benchmark, problem) in (select (unnest($benchmarks), unnest($ids)))
        order by {order}"""
    for row in reader.rows(selection, benchmarks=benchmarks, ids=ids) if keys else ():
        found[row["benchmark"], row["problem"]].append(row)
    return found


def outlines(reader: Reader, keys: Sequence[Key]) -> Iterator[Record]:
    """All that each problem's page shows but its conversations."""
    found = {
        name: rows_by_problem(reader, query, keys, order)
        for name, (query, order) in OUTLINE.items()
    }
    for key in keys:
        rows = {name: each[key] for name, each in found.items()}
        [problem] = rows.pop("problems")
        pools = list(_pools(reader, rows.pop("certificates"), rows.pop("judgements")))
        lists = {name: [_shown(row) for row in each] for name, each in rows.items()}
        lists["context"] = [_message(reader.runs[0], row) for row in rows["context"]]
        yield {**_shown(problem), "split": problem["split"], "pools": pools, **lists}


def picture(run: Run, id: int) -> Image:
    if not isinstance(content := run.content(id), bytes):
        raise ValueError(f"text {id} is not a picture")
    return Image(content, content.digest)


def turns(reader: Reader, keys: Sequence[Key]) -> dict[Key, list[Record]]:
    """Every turn on these problems in reading order, with its tool calls but not its words."""
    calls = defaultdict(list)
    for each in rows_by_problem(reader, TOOL_CALLS, keys, "position").values():
        for call in each:
            calls[call.pop("path")].append(_shown(call))
    found = rows_by_problem(reader, TURNS, keys, READING_ORDER)
    for turn in chain(*found.values()):
        turn["calls"] = calls.get(turn["path"])
    return found


def heading(turn: Record) -> Record:
    """All that is shown of a turn but its words."""
    return _shown(turn) | {"spoken": turn["kind"] in SPOKEN}


def words(run: Run, kind: str, text_id: int | None, reasoning_id: int | None) -> Record:
    """A turn's words are fetched apart, one turn at a time, since each may be long."""
    text = _text(run, text_id)
    return {
        "text": _both(text, prose if kind in SPOKEN else _structured),
        "reasoning": _both(_text(run, reasoning_id)),
    }


def source_of(turn: Record) -> tuple[str, int | None, int | None]:
    """What `words` takes."""
    return turn["kind"], turn["text_id"], turn["reasoning_id"]


def json_in(reply: str) -> Any:
    """The object in a structured reply, or None. Models often put words around it."""
    try:
        return orjson.loads(reply[reply.find("{") : reply.rfind("}") + 1])
    except orjson.JSONDecodeError:
        return None


def _message(run: Run, row: Record) -> Record:
    """A message that comes with a problem. Its pictures are given by their ids."""
    pictures = [id for id in row["part_ids"] if is_picture(run, id)]
    text = "".join(run.text(id) for id in row["part_ids"] if id not in pictures)
    return {"kind": row["kind"], "role": row["role"], "text": _both(text), "pictures": pictures}


def _both(text: str | None, typeset: Callable[[str], str | None] = prose) -> Record | None:
    """A text as HTML, and as it was written. Searches read the second."""
    return {"html": typeset(text), "written": text} if text and text.strip() else None


def _pools(reader: Reader, entries: list[Record], judgements: list[Record]) -> Iterator[Record]:
    def place(row: Record) -> tuple[int, str, str | None]:
        return row["repeat"], row["method"], row["pool"]

    pools = defaultdict(list)
    for row in entries:
        defects = row["defects"] and [_both(defect) for defect in row["defects"]]
        text = _both(_text(reader.runs[0], row["text_id"]))
        pools[place(row)].append(_shown(row) | {"defects": defects, "text": text})
    decisions = {place(row): row for row in judgements}
    for (repeat, method, name), certificates in pools.items():
        decision = decisions.get((repeat, method, name))
        ruling = RULES[decision["decided_by"]] if decision else "The judge has not decided yet."
        pool = {"repeat": repeat, "method": method, "pool": name, "ruling": ruling}
        yield _shown(decision or {}) | pool | {"certificates": certificates}


def _text(run: Run, id: int | None) -> str:
    return "" if id is None else run.text(id)


def _shown(row: Record) -> Record:
    return {
        name: _both(value)
        if name in PROSE
        else phrase(value if name == "gold" else shortened(value))
        if name in PHRASES
        else value
        for name, value in row.items()
        if value not in (None, "") and name not in UNUSED
    }


def _structured(reply: str) -> str:
    def outline(value: Any, depth: int = 0) -> str:
        if isinstance(value, dict) and depth < 12:
            fields = (
                f"<dt>{outline(name)}</dt><dd>{outline(item, depth + 1)}</dd>"
                for name, item in value.items()
            )
            return f"<dl>{''.join(fields)}</dl>"
        if isinstance(value, list) and depth < 12:
            return f"<ol>{''.join(f'<li>{outline(item, depth + 1)}</li>' for item in value)}</ol>"
        if isinstance(value, dict | list):
            return "…"
        return escape(printable(value if isinstance(value, str) else orjson.dumps(value).decode()))

    is_bare = reply.strip().startswith("{") and reply.strip().endswith("}")
    found = json_in(reply) if is_bare else None
    return outline(found) if found else verbatim(reply)
