"""What only a whole benchmark shows: which grader suits it, and whether its options are missing.

All its problems get one grader. The grader decides the prompt, which must not hint at a gold.
"""

import re
from collections import Counter
from dataclasses import replace
from functools import lru_cache

from ledger.errors import BadInput
from sat.grading.graders import Graders
from sat.grading.kinds import kind_of
from sat.grading.quantities import split_unit, unit_of
from sat.grading.rules.choice import listed_options
from sat.grading.rules.maths import as_plain
from sat.grading.rules.theoremqa import ANSWER_TYPES
from sat.grading.values import read_gold
from sat.problems.cells import BadRow, Shape, cell_at
from sat.problems.columns import ColumnRoles, listed
from sat.problems.datasets import DATASETS
from sat.problems.problem import GraderName, Problem
from sat.problems.records import asks_for_a_number
from sat.problems.rows import FileRow
from sat.problems.spec import Benchmark

_NEARLY_ALL = 0.8  # Among blood groups or vitamins, fewer golds than this are single letters.
_FEW = 3  # Fewer golds than this are too few to refuse a file for.
_CLASS_NUMBERS = frozenset("01234")
_SENTENCE = re.compile(r"[A-Z].{0,200}? (?:[a-z]+,? ){3}\w")
_PROSE = re.compile(r"(?=.{200})(?s:.*)[a-z]{2}[.!?]\s+[A-Z]")


class Survey:
    def __init__(self, benchmark: Benchmark) -> None:
        self._benchmark = benchmark
        dataset = DATASETS.get(benchmark.dataset or "")
        self._named = benchmark.grader or (dataset.grader if dataset else None)
        self._graders, self._has_units = Graders(), False
        self.several_options = False
        """Whether any gold names several options, so that every problem must allow for that."""
        self._suited: Counter[str] = Counter()
        self._kinds: Counter[str] = Counter()
        self._shapes: dict[Shape, ColumnRoles] = {}
        self._golds: Counter[str] = Counter()  # how many have each trait that `grader` asks about
        self._classes: set[str] = set()  # the golds, for as long as they could be class numbers
        self._if_letters: str | None = None  # the refusal to give if nearly all golds are letters
        self._if_positions: str | None = None  # the one to give if all are positions in a list
        self._is_plain_value = lru_cache(maxsize=4096)(self._is_only_a_value)

    def add(self, row: FileRow, shape: Shape, roles: ColumnRoles, problem: Problem) -> None:
        """Refuses a gold that a reply could not match."""
        if len(self._shapes) < 64:
            self._shapes[shape] = roles
        if problem.options or self._named == "choice":
            self.several_options |= len(problem.gold or "") > 1
        if problem.gold is None or self._benchmark.has_own_grader:
            return
        if problem.options:
            self._kinds["an option"] += 1
            return
        self._golds["several"] += bool(problem.other_golds)
        for gold in (problem.gold, *problem.other_golds):
            grader = self._named or roles.grader or self._suiting(gold, problem.answer_type)
            self._suited[grader] += 1
            if grader == "choice" or not gold.isdigit() or len(gold) > 100 or problem.answer_type:
                self._check(replace(problem, grader=grader), gold)
        if self._named == "math" and not self._has_units and not problem.gold.isdigit():
            self._has_units = bool(unit_of(problem.gold, as_plain(read_gold(problem.gold))))
        if self._named in (None, "auto") and not roles.grader:
            self._kinds[kind_of(problem.gold)] += 1
        if not self._named and not roles.grader:
            self._look_for_options(row, roles, problem.text, problem.gold)
            self._golds["sentence"] += bool(_SENTENCE.match(problem.gold))
            if self._classes <= _CLASS_NUMBERS:
                self._classes.add(problem.gold)
                self._golds["computed"] += asks_for_a_number(problem.text) or bool(
                    re.search(r"\d", problem.text)
                )

    def grader(self) -> str:
        total = self._kinds.total() - self._kinds["an option"]
        if self._if_letters and self._golds["letter"] >= total * _NEARLY_ALL:
            raise BadInput(self._if_letters)
        if self._if_positions and self._golds["position"] == total:
            raise BadInput(self._if_positions)
        name, most = self._benchmark.name, max(total / 2, _FEW - 1)
        if {"0", "1"} <= self._classes <= _CLASS_NUMBERS and total - self._golds["computed"] > most:
            raise BadInput(
                f"{name}: the answers {', '.join(sorted(self._classes))} may number classes, which "
                'no reply could know. Name those in order, as in classes = ["negative", '
                '"positive"]. If the problems ask for these numbers, set grader = "math".'
            )
        if self._golds["sentence"] > most:
            raise BadInput(
                f"{name}: most answers are sentences, which a right reply need not repeat. Name a "
                'model under [graders] as its `grader`, or to want these very words, "auto".'
            )
        if self._has_units:  # `math` would drop them, and take 5 m for 5 km
            return "units"
        if self._named or len(self._suited) > 1:
            return self._named or "auto"
        return next(iter(self._suited), "choice")

    def summary(self) -> str:
        """Which columns were read and which ignored, and how the golds will be compared."""
        read: dict[str, dict[str, None]] = {}
        for roles in self._shapes.values():
            for role, names in roles.read.items():
                read.setdefault(role, {}).update(dict.fromkeys(names))
        used = {name for names in read.values() for name in names}
        ignored = {
            name: None
            for shape in self._shapes
            for name, held in shape
            if held is not dict and not any(_overlap(name, other) for other in used)
        }
        reading = "; ".join(
            f"{role} from {listed([*names])}" for role, names in read.items() if names
        )
        sentences = [f"{self._benchmark.name}: {reading}."]
        if others := listed([*ignored]):
            seen = "Only the grader sees" if self._benchmark.has_own_grader else "Ignored:"
            sentences.append(f"{seen} {others}.")
        grader = self.grader()
        kinds = ", ".join(f"{kind} ({count:,})" for kind, count in self._kinds.most_common())
        by_kind = grader == "auto" or (kinds and not self._named and grader == "math")
        sentences.append(
            f"Golds are compared as {kinds}." if by_kind else f"The grader is {grader}."
        )
        if self.several_options:
            sentences.append("Some golds name several options, and a reply must give them all.")
        if several := self._golds["several"]:
            sentences.append(f"Where several are listed ({several:,}), any is right.")
        return " ".join(sentences)

    def _suiting(self, gold: str, answer_type: str | None) -> GraderName:
        if answer_type in ANSWER_TYPES:
            return "theoremqa"
        if len(gold) == 1 and "A" <= gold <= "J":
            return "choice"
        return (
            "math" if (gold.isascii() and gold.isdigit()) or self._is_plain_value(gold) else "auto"
        )

    def _is_only_a_value(self, gold: str) -> bool:
        """Whether `math` suits the gold. It would drop a unit, or the left side of an equation."""
        if kind_of(gold) != "mathematics" or "=" in gold or split_unit(gold)[1] is not None:
            return False
        return self._graders.echo(Problem("", "", "", None, "math"), gold) == read_gold(gold)

    def _check(self, problem: Problem, gold: str) -> None:
        objection = self._graders.objection(problem, gold)
        if not self._named and problem.grader == "auto" and _PROSE.match(gold):
            objection = "it reads like prose, which no reply will repeat. Give a short answer"
        if objection:
            raise BadRow(
                f"the {problem.grader} grader cannot use the answer {gold[:60]!r}: {objection}, "
                "or set another `grader`."
            )

    def _look_for_options(self, row: FileRow, roles: ColumnRoles, text: str, gold: str) -> None:
        how = 'Name them with columns = { options = "…" }, or list their columns there.'
        if len(letter := gold.strip("()")) == 1 and letter in "ABCDEFGHIJabcdefghij":
            self._golds["letter"] += 1
            in_sight = rf"(?<!\w)(?:{letter}\W?[).:．、}}]|{letter}\b.*\bor [B-J]\b|or {letter}\b)"
            if not (self._if_letters or re.search(in_sight, text, re.I) or listed_options(text)):
                self._if_letters = (
                    f"{row.where}: the answer is the letter {letter}, but the problem has no "
                    f'options. {how} If the letter is itself the answer, set grader = "exact".'
                )
        elif roles.lists and len(gold) == 1 and gold.isdecimal():
            sizes = {name: len(cell_at(row.cells, name)) for name in roles.lists}
            if name := next((n for n, size in sizes.items() if size >= max(2, int(gold))), None):
                self._golds["position"] += 1
                self._if_positions = self._if_positions or (
                    f"{row.where}: every answer may be a position in {name!r}. If those are "
                    f"options, set columns = {{ options = {name!r} }}; if not, options = []."
                )


def _overlap(one: str, other: str) -> bool:
    return f"{one}.".startswith(f"{other}.") or other.startswith(f"{one}.")
