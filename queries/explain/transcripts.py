"""The conversations on one problem."""

from dataclasses import dataclass
from itertools import groupby

from ledger.errors import BadInput
from queries.explain.claims import resolve, verdict
from queries.explain.terminal import Page
from queries.store.reader import Reader, Record
from queries.tables import Format, Table, show

SPOKEN = ("opening", "turn", "summary", "certificate")  # other kinds of reply are JSON
COLUMNS = """path, repeat, method, strategy, kind, phase, round, member, answer, correct, text,
    edited"""
# Replies that were asked for together go by seat and name, since their arrival means nothing.
READING_ORDER = """repeat, method != 'opening', method,
    kind != 'opening' or strategy is not null, strategy nulls last,
    case
        when kind = 'opening' then 0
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
            if key == "method":  # a vote says nothing
                known += reader.column("select unnest(methods) from setup")
            match = resolve(key, str(value), known)
            turns = [turn for turn in turns if str(turn[key]) == match or _is_context(turn, key)]
    if not turns:
        raise BadInput(f"Nothing has been said on problem {problem['problem']!r} yet.")
    if sent:
        for turn in turns:
            turn["request"] = []
        by_path = {turn["path"]: turn["request"] for turn in turns}
        query = "select path, role, text from requests where path in $paths order by path, position"
        for message in reader.rows(query, paths=list(by_path)):
            by_path[message.pop("path")].append(message)
    return turns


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
            page.quote(turn["text"].strip() or "[no reply]", indent=2)
    if "reasoning" in turns[0] and not any(turn["reasoning"] for turn in turns):
        page.write(("No reasoning was recorded here: the providers returned none.", "dim"))


def _heading(turn: Record) -> str:
    place = [f"{key} {turn[key]}" for key in ("phase", "round") if turn[key]]
    return " · ".join([turn["member"], *place, *([turn["kind"]] if turn["kind"] != "turn" else [])])


def _mark(turn: Record) -> tuple[str, str]:
    if turn["kind"] not in SPOKEN:
        return "", ""
    colour = {True: "green", False: "red", None: "yellow"}[turn["correct"]]
    return f"  → {verdict(turn['answer'], turn['correct'])}", colour
