"""The test set: every method answers every problem, in the seeded order, and is then scored.

Methods go through the problems in groups, by what they need. A group starts once that is settled,
so none waits for what only another needs.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from ledger.errors import BadInput
from sat.banks import Bank
from sat.core.events import AnswerDeferred, AnswerGiven, BestMemberChosen
from sat.core.pending import Faulted, Unsettled, in_turn
from sat.core.places import segment
from sat.core.secrets import scrub
from sat.effects.own_code import ReturnText
from sat.estimates.pacing import RemainingCalls
from sat.methods import Task, Turn
from sat.methods.catalog import Description, Need
from sat.methods.own import WatchedOpenings
from sat.problems.problem import Problem, Problems
from sat.teamwork.team import Team


class Evaluation:
    def __init__(
        self,
        team: Team,
        problems: Problems,
        methods: Mapping[str, Description],
        starting: Bank | None,
    ) -> None:
        self.team, self.steps = team, team.steps
        self.problems = problems
        self.methods = methods
        self.remaining = RemainingCalls(team, starting.strategies if starting else ())
        self._settled = {need: asyncio.Event() for need in ("lead", "bank", "best_member")}
        self._right: dict[str, Counter[str]] = defaultdict(Counter)
        self._opened: Counter[str] = Counter()
        self._came_early: set[str] = set()

    async def run(self) -> None:
        await in_turn(stage() for stage in (self.go_through_in_groups, self.go_through_again))

    def settle(self, *needs: Need) -> None:
        """These are chosen, or cannot be. Either way, what waited now goes as far as it can."""
        for need in needs:
            self._settled[need].set()
        if "bank" in needs:
            self.remaining.learning_calls = 0

    async def go_through_in_groups(self) -> None:
        groups: dict[Need, list[str]] = {"nothing": [], "lead": [], "bank": [], "best_member": []}
        for name, method in self.methods.items():
            groups[method.needs].append(name)
        # Openings are drawn problem by problem, unless some method waits for them all.
        ahead = bool(groups["best_member"])
        jobs = [partial(self.draw_openings, [] if ahead else groups.pop("nothing"), ahead=ahead)]
        jobs += [partial(self.go_through, names, need) for need, names in groups.items() if names]
        await self.steps.together(job() for job in jobs)

    async def go_through_again(self) -> None:
        """A user's method does not say what it needs, and may have asked too early."""
        if names := [name for name in self.methods if name in self._came_early]:
            await self.go_through(names, "nothing")

    async def draw_openings(self, names: Sequence[str], *, ahead: bool) -> None:
        try:
            await self.go_through(names, "nothing", opens=True, paced=not ahead)
        finally:
            self.settle("best_member")

    async def go_through(
        self, names: Sequence[str], need: Need, *, opens: bool = False, paced: bool = True
    ) -> None:
        group, methods = object(), [self.methods[name] for name in names]

        async def answer(item: tuple[Problem, int]) -> None:
            try:
                task = await self.open(*item)
                if opens:
                    self.count_openings(task)
                await self.steps.together(self.apply(name, task.for_method(name)) for name in names)
            finally:
                self.remaining.done[group] += 1

        self.remaining.expect(group, methods, opens=opens)
        try:
            if need in self._settled:
                await self._settled[need].wait()
                self.remaining.expect(group, methods, opens=opens)  # the bank may be known by now
            await self.steps.each(
                self.in_order(), answer, owed=self.remaining.owed if paced else None
            )
        finally:
            self.remaining.forget(group)

    def in_order(self) -> Iterator[tuple[Problem, int]]:
        for repeat in range(self.team.experiment.evaluate.repeats):
            for problem in self.problems.test():
                yield problem, repeat

    async def open(self, problem: Problem, repeat: int) -> Task:
        task = Task(self.team, "test", problem, repeat)
        try:
            return await task.draw_openings()
        except Faulted as fault:
            self.defer(task.at({"method": "opening"}), fault)
            raise

    def count_openings(self, task: Task) -> None:
        """A benchmark's best member is named once it has all of its openings."""
        benchmark, repeats = task.problem.benchmark, self.team.experiment.evaluate.repeats
        right = self._right[benchmark]
        right.update(task.right_members())
        self._opened[benchmark] += 1
        if self._opened[benchmark] == self.problems.test_sizes[benchmark] * repeats:
            best = self.team.best_members[benchmark] = self.team.most_accurate(right)
            chosen = BestMemberChosen(benchmark=benchmark, member=best.model.name, correct=right)
            self.steps.note(f"best_member/{segment(benchmark)}", chosen)

    async def apply(self, name: str, task: Task) -> None:
        """Solve, then score."""
        method, read = self.methods[name], None
        if method.openings == "read" and self.team.switches.notes_openings_read:
            task.openings = read = WatchedOpenings(task.openings)
        try:
            async with task.sheet:
                turn = await method.solve(task)
                if isinstance(turn, str):
                    turn = await task.output(ReturnText(task.place, turn))
                if not isinstance(turn, Turn):
                    raise BadInput(
                        f"The method at {task.path} must return text, or the Turn that holds its "
                        "answer."
                    )
                if turn.answer and turn.answer != turn.stated:
                    turn = turn._replace(answer=scrub(turn.answer))
                scored_at = task.sheet.submit(turn, task.path)
        except Faulted as fault:
            self.defer(task, fault)
            raise
        except Unsettled:
            if all(event.is_set() for event in self._settled.values()):
                raise
            self._came_early.add(name)
            return
        reason = "no_answer" if turn.finish == "stop" else turn.finish
        graded = await task.sheet.score(turn, scored_at)
        given = AnswerGiven(
            place=task.place,
            turn=turn.path,
            answer=turn.answer,
            correct=graded.correct,
            score=graded.score,
            feedback=graded.feedback,
            unanswered_reason=reason if turn.answer is None else None,
            openings_read=None if read is None else sorted(read.members),
        )
        self.steps.note(task.path, given)

    def defer(self, task: Task, fault: Faulted) -> None:
        """Lets the views tell an answer that a fault denied from one that a stop cut short."""
        self.steps.note(task.path, AnswerDeferred(place=task.place, reason=str(fault)))
