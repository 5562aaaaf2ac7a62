"""The test set: every method answers every problem, in the seeded order, and is then scored.

A method may need the lead, the bank or the best member, which are chosen during the run. Methods
are grouped by what they need, and each group starts as soon as that has been chosen.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from ledger.errors import BadInput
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
from sat.teamwork.strategy import Strategy
from sat.teamwork.team import Team


class Evaluation:
    def __init__(
        self,
        team: Team,
        problems: Problems,
        methods: Mapping[str, Description],
        starting_strategies: Sequence[Strategy],
    ) -> None:
        self.team, self.steps = team, team.steps
        self.problems = problems
        self.methods = methods
        self.draws_openings = True
        self.remaining = RemainingCalls(team, starting_strategies)
        self._settled = {need: asyncio.Event() for need in ("lead", "bank", "best_member")}
        self._correct: dict[str, Counter[str]] = defaultdict(Counter)
        self._opened: Counter[str] = Counter()
        self._started_too_early: set[str] = set()

    async def run(self) -> None:
        await in_turn(stage() for stage in (self.answer_in_groups, self.retry_early_methods))

    def stop_waiting_for(self, *needs: Need) -> None:
        """Release the methods that wait for these, which are now chosen or have failed to be."""
        for need in needs:
            self._settled[need].set()
        if "bank" in needs:
            self.remaining.learning_calls = 0

    async def answer_in_groups(self) -> None:
        groups: dict[Need, list[str]] = {"nothing": [], "lead": [], "bank": [], "best_member": []}
        for name, method in self.methods.items():
            groups[method.needs].append(name)
        # Choosing the best member takes every opening, so then the openings are drawn ahead of the
        # methods. Otherwise they are drawn along with the methods that need nothing.
        first = bool(groups["best_member"])
        jobs = [
            partial(self.draw_openings, [] if first else groups.pop("nothing"), paced=not first)
        ]
        jobs += [partial(self.answer_all, names, need) for need, names in groups.items() if names]
        await self.steps.together(job() for job in jobs)

    async def retry_early_methods(self) -> None:
        """A user's method does not declare its needs, so it may have read the bank too early."""
        if names := [name for name in self.methods if name in self._started_too_early]:
            await self.answer_all(names, "nothing")

    async def draw_openings(self, names: Sequence[str], *, paced: bool) -> None:
        try:
            await self.answer_all(names, "nothing", opens=True, paced=paced)
        finally:
            self.stop_waiting_for("best_member")

    async def answer_all(
        self, names: Sequence[str], need: Need, *, opens: bool = False, paced: bool = True
    ) -> None:
        """Run the named methods on every test problem, once their `need` has been chosen.

        The one call that `opens` counts the members' right openings. If it is `paced`, a problem
        starts only when the budget is likely to cover the earlier problems too.
        """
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
            return await task.draw_openings() if self.draws_openings else task
        except Faulted as fault:
            self.defer(task.at({"method": "opening"}), fault)
            raise

    def count_openings(self, task: Task) -> None:
        """Choose a benchmark's best member once all of that benchmark's openings are scored."""
        benchmark, repeats = task.problem.benchmark, self.team.experiment.evaluate.repeats
        correct = self._correct[benchmark]
        correct.update(task.right_members())
        self._opened[benchmark] += 1
        if self._opened[benchmark] == self.problems.test_sizes[benchmark] * repeats:
            best = self.team.best_members[benchmark] = self.team.most_accurate(correct)
            chosen = BestMemberChosen(benchmark=benchmark, member=best.model.name, correct=correct)
            self.steps.note(f"best_member/{segment(benchmark)}", chosen)

    async def apply(self, name: str, task: Task) -> None:
        """Run one method on one problem, then score and record its answer."""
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
            self._started_too_early.add(name)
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
        """Record the fault, so that views can tell this answer from one cut short by a stop."""
        self.steps.note(task.path, AnswerDeferred(place=task.place, reason=str(fault)))
