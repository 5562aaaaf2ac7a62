"""The conversations on one problem."""

import json
from dataclasses import dataclass
from itertools import groupby

from ledger.errors import BadInput
from queries.explain.claims import resolve, verdict
from queries.explain.terminal import Page
from queries.store.reader import Reader, Record
from queries.tables import Format, Table, show

SPOKEN = ("opening", "turn", "summary", "certificate", "call", "output")  # the others are JSON
COLUMNS = """path, repeat, method, strategy, kind, phase, round, member, answer, correct, text,
    edited"""
# Replies that were asked for together are ordered by seat, since their arrival means nothing.
READING_ORDER = """repeat, method != 'opening', method,
    kind != 'opening' or strategy is not null, strategy nulls last,
    case
        when kind = 'opening' then 0
        when kind in ('call', 'output') then seq
        when phase is null and round is not null
            then min(seq) over (partition by benchmark, problem, repeat, method, strategy, round)
        when seat is not null and method != 'self_consistency' then seq
    end nulls last,
    seat, len(path), path"""


@dataclass(frozen=True)
class Filters:
    repeat: int | None = None
    method: str | None = None
    strategy: str | None = None
    member: str | None = None


def transcript(
    reader: Reader, problem: Record, filters: Filters, *, sent: bool, reasoning: bool = False
) -> list[Record]:
    """The matching replies, conversation by conversation. With `sent`, each has its request."""
    reader.publish(["messages"])
    turns = reader.rows(
        f"""select {COLUMNS}{", reasoning" if reasoning else ""} from messages
            where benchmark = $benchmark and problem = $problem order by {READING_ORDER}""",
        benchmark=problem["benchmark"],
        problem=problem["problem"],
    )
    method, member = filters.method, filters.member
    if method and method.startswith("member:"):
        method, member = "opening", method.removeprefix("member:")
    wanted = {
        "repeat": filters.repeat,
        "method": method,
        "strategy": filters.strategy,
        "member": member,
    }
    for key, value in wanted.items():
        if value is not None:
            known = [str(turn[key]) for turn in turns if turn[key] is not None]
            if key == "method":  # a vote has no messages of its own
                known += reader.column("select unnest(methods) from setup")
            match = resolve(key, str(value), known)
            turns = [turn for turn in turns if str(turn[key]) == match or _is_context(turn, key)]
    if not turns:
        raise BadInput(f"Nothing has been said on problem {problem['problem']!r} yet.")
    _attach(
        reader,
        turns,
        "tool_calls",
        "select path, tool, arguments, result, is_error from tool_calls",
    )
    if sent:
        _attach(reader, turns, "request", "select path, role, text from requests")
    return turns


def _attach(reader: Reader, turns: list[Record], key: str, query: str) -> None:
    """Give each turn a list of the query's rows that have its path."""
    lists = {turn["path"]: turn.setdefault(key, []) for turn in turns}
    for row in reader.rows(f"{query} where path in $paths order by position", paths=list(lists)):
        lists[row.pop("path")].append(row)


def _is_context(turn: Record, key: str) -> bool:
    """Conversations make no sense without the openings that they start from."""
    if key == "strategy":
        return turn["kind"] == "opening" and turn["strategy"] is None
    return key == "method" and turn["method"] == "opening"


def print_transcript(format: Format, problem: Record, turns: list[Record]) -> None:
    if format is not Format.table:
        return show(format, Table.of(turns))

    page = Page()
    gold = f" · gold {problem['gold']}" if problem["gold"] else ""
    page.write((f"{problem['benchmark']} · {problem['problem']}{gold}", "bold"))
    for heading, text in problem["preamble"]:
        page.write((heading, "italic"), indent=2)
        page.quote(text, "dim", indent=4)
    page.quote(problem["statement"], indent=2)
    conversations = groupby(turns, lambda turn: (turn["repeat"], turn["method"], turn["strategy"]))
    for (repeat, *names), said in conversations:
        page.rule(" · ".join([*filter(None, names), *([f"repeat {repeat}"] if repeat else [])]))
        for turn in said:
            for message in turn.get("request", ()):
                page.write((f"sent to {turn['member']} as {message['role']}", "italic"), indent=2)
                page.quote(message["text"], "dim", indent=4)
            edited = "  edited: a user wrote this" if turn["edited"] else ""
            page.write((_heading(turn), "bold"), _mark(turn), (edited, "bold magenta"))
            page.whole(turn["path"], "dim", indent=2)
            if turn.get("reasoning"):
                page.write(("reasoning, which no teammate saw", "italic"), indent=2)
                page.quote(turn["reasoning"].strip(), "dim", indent=4)
            for call in turn["tool_calls"]:
                _print_tool_call(page, call)
            if (text := turn["text"].strip()) or not turn["tool_calls"]:
                page.quote(text or "[no reply]", indent=2)
    if "reasoning" in turns[0] and not any(turn["reasoning"] for turn in turns):
        page.write(("No reasoning was recorded here: the providers returned none.", "dim"))


def _print_tool_call(page: Page, call: Record) -> None:
    page.write((f"called {call['tool']}", "italic"), indent=2)
    page.quote(_readable(call["arguments"]), "cyan", indent=4)
    if call["result"] is not None:
        page.write(("which failed" if call["is_error"] else "which returned", "italic"), indent=2)
        page.quote(call["result"].rstrip() or "[nothing]", "dim", indent=4)


def _readable(arguments: str) -> str:
    """One argument to a line, so that code keeps its own lines."""
    try:
        named = json.loads(arguments).items()
    except (ValueError, AttributeError, RecursionError):
        return arguments
    shown = ((k, v if isinstance(v, str) else json.dumps(v, ensure_ascii=False)) for k, v in named)
    lines = (f"{name}:\n{value}" if "\n" in value else f"{name}: {value}" for name, value in shown)
    return "\n".join(lines) or "[no arguments]"


def _heading(turn: Record) -> str:
    place = [f"{key} {turn[key]}" for key in ("phase", "round") if turn[key]]
    kind = None if turn["kind"] == "turn" else turn["kind"]
    return " · ".join(filter(None, [turn["member"], *place, kind]))


def _mark(turn: Record) -> tuple[str, str]:
    if turn["kind"] not in SPOKEN or turn["kind"] == "call":  # no answer is looked for in these
        return "", ""
    colour = {True: "green", False: "red", None: "yellow"}[turn["correct"]]
    return f"  → {verdict(turn['answer'], turn['correct'])}", colour
