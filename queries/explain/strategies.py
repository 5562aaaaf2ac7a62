"""Why a strategy is, or is not, in the bank."""

from collections import defaultdict
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cached_property
from itertools import pairwise

from queries.explain.claims import Claim, Section, resolve, verdict
from queries.explain.stability import Prospect, prospects_of
from queries.store.reader import Reader, Record
from sat.display import counted

FATES = {
    "banked": "is in the bank",
    "outranked": "is not in the bank: it was eligible, and others were picked first",
    "merged": "is not in the bank under this name: an identical strategy stood for it",
    "failed_source": "is not in the bank: it did not solve its source problem",
    "rejected": "is not in the bank: the leakage audit rejected it",
    "duplicate": "is not in the bank: it repeated a strategy already in its archive",
    "pending": "is undecided: learning has not finished",
}
CUT_SHORT = "since the openings or the earlier certificates had settled the answer"
CONTRIBUTION = """
    with certified as (
        select *, countif(correct) over (partition by benchmark, problem, repeat) as hits
        from pools where method = 'sat'
    )
    select
        benchmark, count(*) as answers, count(seq) as ran,
        count(*) filter (correct) as solved,
        count(*) filter (correct and hits = 1) as alone,
        count(*) filter (chosen) as picked,
        count(*) filter (chosen and correct) as picked_right,
        list(seq order by seq) filter (seq is not null) as events
    from (select benchmark, problem, repeat from given where method = 'sat')
    left join (from certified where strategy = $name) using (benchmark, problem, repeat)
    group by benchmark order by benchmark"""


class StrategyExplainer:
    """Explains any strategy of the reader's one run."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.strategies = {row["strategy"]: row for row in reader.rows("select * from strategies")}
        self.picks = reader.rows("select * from bank order by rank")
        self.trials: dict[str, list[Record]] = defaultdict(list)
        for trial in reader.rows("select * from trials order by problem"):
            self.trials[trial["strategy"]].append(trial)

    @cached_property
    def audits(self) -> dict[str, Record]:
        return {row["strategy"]: row for row in self.reader.rows("select * from audits")}

    @cached_property
    def standings(self) -> dict[tuple[int, str], Record]:
        standings = self.reader.rows("select * from standings")
        return {(row["rank"], row["strategy"]): row for row in standings}

    def why(self, name: str) -> list[Section]:
        name = resolve("strategy", name, self.strategies)
        strategy = self.strategies[name]
        sections = [
            Section(f"{name} {FATES[strategy['fate']]}", list(self._summary(strategy))),
            Section("Lineage", list(self._lineage(strategy))),
            Section("Audit and trials", list(self._tests(name))),
            Section("Selection", list(self._selection(name))),
            Section("Is the pick real?", list(self._prospect(name))),
            Section("On the test set", list(self._contribution(strategy))),
        ]
        return [section for section in sections if section.claims]

    def _summary(self, strategy: Record) -> Iterator[Claim]:
        length = counted(strategy["turns"], "turn")
        yield Claim(f"It takes {length}:", [strategy["seq"]], strategy["definition"])
        if twin := self.strategies.get(strategy["same_as"]):
            text = f"It is the same as {twin['strategy']}, which {FATES[twin['fate']]}."
            yield Claim(text, [strategy["seq"], twin["seq"]])

    def _lineage(self, strategy: Record) -> Iterator[Claim]:
        line = [strategy]
        while (parent := self.strategies.get(line[0]["parent"])) and parent not in line:
            line.insert(0, parent)
        if self.picks and self.picks[0]["decided_by"] == "loaded":
            yield Claim(
                "It came from a loaded bank, so this run did not learn it.", [strategy["seq"]]
            )
            return
        root = line[0]
        start = f"{root['strategy']} is where learning starts, and is always eligible."
        if root["origin"]:
            start = (
                f"{root['strategy']} came from {root['origin']}, which `learn.start_from` named. "
                "So it has no parent or audit here, and it tried every training problem."
            )
        yield Claim(start, [root["seq"]], root["definition"] if len(line) > 1 else "")
        for parent, child in pairwise(line):
            yield from self._mutation(parent, child)

    def _mutation(self, parent: Record, child: Record) -> Iterator[Claim]:
        source = child["source_problem"]
        for trial in self.trials[parent["strategy"]]:
            if trial["problem"] == source:
                text = f"On training problem {source}, {parent['strategy']} {_outcome(trial)}."
                yield Claim(text, [trial["seq"]])
        yield Claim(
            f"In round {child['round']}, the reflector reasoned:",
            [child["seq"]],
            child["rationale"],
        )
        yield Claim(
            f"So {parent['strategy']} became {child['strategy']}:",
            [child["seq"]],
            "\n".join(_diff(parent["definition"].splitlines(), child["definition"].splitlines())),
            is_diff=True,
        )

    def _tests(self, name: str) -> Iterator[Claim]:
        if audit := self.audits.get(name):
            text = f"The leakage audit {'passed' if audit['passed'] else 'rejected'} it"
            if audit["finding"]:
                text += f". Its finding was “{audit['finding']}”"
            text += f", for the phrase “{audit['quote']}”:" if audit["quote"] else ":"
            yield Claim(text, [audit["seq"]], audit["reason"])
        headings = {"source": "Source", "probe": "Probe", "selection": "For selection,"}
        for purpose, heading in headings.items():
            for trial in self.trials[name]:
                if trial["purpose"] == purpose:
                    text = f"{heading} problem {trial['problem']}: it {_outcome(trial)}."
                    yield Claim(text, [trial["seq"]])

    def _selection(self, name: str) -> Iterator[Claim]:
        for pick in self.picks:
            rank = pick["rank"]
            if not (ours := self.standings.get((rank, name))):
                continue
            if pick["strategy"] != name:
                margin = _margin(self.standings[rank, pick["strategy"]], ours)
                text = f"Pick {rank} went to {pick['strategy']}; this one placed {ours['place']}."
                yield Claim(f"{text} {margin}", [pick["seq"]])
                continue
            added = pick["new_problems"]
            gain = (
                f"{counted(len(added), 'problem')}: {', '.join(added)}"
                if added
                else "no new problem"
            )
            yield Claim(f"It was pick {rank}, and added {gain}.", [pick["seq"]])
            if rival := self.standings.get((rank, pick["runner_up"])):
                yield Claim(
                    f"{rival['strategy']} came second. {_margin(ours, rival)}", [pick["seq"]]
                )
            else:
                yield Claim("No other strategy was left.", [pick["seq"]])

    def _prospect(self, name: str) -> Iterator[Claim]:
        if self.strategies[name]["fate"] in ("banked", "outranked") and name in self._prospects:
            yield Claim(str(self._prospects[name]), [trial["seq"] for trial in self.trials[name]])

    @cached_property
    def _prospects(self) -> dict[str, Prospect]:
        prospects = prospects_of(self.reader)
        return {each.strategy: each for each in prospects}

    def _contribution(self, strategy: Record) -> Iterator[Claim]:
        if strategy["fate"] != "banked":
            return
        for row in self.reader.rows(CONTRIBUTION, name=strategy["strategy"]):
            if not row["ran"]:
                yield Claim(f"{row['benchmark']}: it ran on none of {row['answers']}, {CUT_SHORT}.")
                continue
            text = (
                f"{row['benchmark']}: right on {row['solved']} of {row['ran']}, and the only "
                f"right one on {row['alone']}. Chosen {counted(row['picked'], 'time')}, "
                f"{row['picked_right']} of them rightly."
            )
            if others := row["answers"] - row["ran"]:
                text += f" It did not run on the other {others}, {CUT_SHORT}."
                text += " Those that it ran on are likely to be the harder ones."
            yield Claim(text, row["events"])


def _diff(old: list[str], new: list[str]) -> Iterator[str]:
    for tag, a, b, c, d in SequenceMatcher(None, old, new).get_opcodes():
        yield from (f"{' ' if tag == 'equal' else '-'} {line}" for line in old[a:b])
        yield from (f"+ {line}" for line in new[c:d] if tag != "equal")


def _outcome(trial: Record) -> str:
    doubt = ", but did not convince the judge" if trial["convinced"] is False else ""
    return f"gave {verdict(trial['answer'], trial['correct'])}{doubt}"


def _margin(winner: Record, loser: Record) -> str:
    """The first difference between two recorded standings, in words."""
    untried = counted(loser["untried"], "untried problem")
    caveat = f", even counting the latter's {untried} as solved." if loser["untried"] else "."
    for times, (won, lost) in enumerate(zip(winner["gains"], loser["gains"], strict=True)):
        if won != lost:
            what = (
                "not yet covered" if not times else f"covered only {counted(times, 'time')} so far"
            )
            lead = "Problems solved that were" if not times else "They add equally many; of those"
            return f"{lead} {what}: {won} against {lost}{caveat}"
    if winner["turns"] != loser["turns"]:
        turns = f"{winner['turns']} against {loser['turns']}"
        return f"Coverage was equal, so fewer turns won: {turns}{caveat}"
    return f"Coverage and turns were equal, so the name decided{caveat}"
