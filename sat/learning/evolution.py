"""The paper's learning algorithm, from the initial strategy to the bank."""

from collections.abc import Iterator, Sequence

from sat.core.events import StrategyMerged, StrategyProposed
from sat.experiment.spec import Learn
from sat.learning.archive import Archive, Candidate
from sat.learning.audit import passes_audit
from sat.learning.reflection import reflect
from sat.learning.selection import Wave, select
from sat.learning.trials import Trials
from sat.teamwork.strategy import Strategy, initial_strategy
from sat.teamwork.task import Task
from sat.teamwork.team import Team


class Learner:
    def __init__(
        self, team: Team, training: Sequence[Task], settings: Learn, starting: Sequence[Strategy]
    ) -> None:
        self.steps = team.steps
        self.prompts = team.prompts
        self.training = training
        self.settings = settings
        self.reflector = team.model(settings.reflector)
        self.initial = initial_strategy(len(team.agents), team.prompts)
        self.starting = list(self.distinct_from_initial(starting))
        self.trials = Trials(must_convince=settings.objective == "demonstrable")

    async def learn(self) -> list[Strategy]:
        archives = await self.start_archives()
        await self.steps.together(map(self.evolve, archives))
        eligible = {s.name: s for archive in archives for s in archive.eligible}
        return await self.choose_bank([*eligible.values()])

    async def start_archives(self) -> list[Archive]:
        """Start each training problem's archive with the initial strategy's attempt at it.

        The strategies of any starting bank are tried next. They are not audited, because this run's
        reflector did not write them.
        """
        for strategy in self.initial, *self.starting:
            proposed = StrategyProposed(
                strategy=strategy,
                definition=strategy.describe(self.prompts),
                turns=strategy.turns,
                origin=None if strategy is self.initial else self.settings.start_from,
            )
            self.steps.note(f"strategies/{strategy.name}", proposed)

        async def attempt(strategy: Strategy, source: Task) -> Candidate:
            return Candidate(strategy, trial=await self.trials.run(strategy, source, "source"))

        async def start_archive(number: int, source: Task) -> Archive:
            first = await attempt(self.initial, source)
            others = await self.steps.together(attempt(each, source) for each in self.starting)
            return Archive(source, number, [first, *others])

        return await self.steps.together(
            start_archive(*each) for each in enumerate(self.training, 1)
        )

    def distinct_from_initial(self, starting: Sequence[Strategy]) -> Iterator[Strategy]:
        """Leave out copies of the initial strategy, and rename any other that has its name."""
        names = {strategy.name for strategy in starting}
        spare_name = "initial_b"
        while spare_name in names:
            spare_name += "b"
        for strategy in starting:
            if strategy.describe(self.prompts) != self.initial.describe(self.prompts):
                clashes = strategy.name == self.initial.name
                yield strategy.model_copy(update={"name": spare_name}) if clashes else strategy

    async def evolve(self, archive: Archive) -> None:
        """Grow one archive. It reads no other, so the order in which they finish is irrelevant."""
        source = archive.source
        others = [problem for problem in self.training if problem is not source]
        probes = source.shuffled("probes", others)[: self.settings.probes]
        for round in range(1, self.settings.rounds + 1):
            candidates = await reflect(archive, round, self.reflector, self.settings)
            await self.steps.together(self.test(each, source, probes) for each in candidates)
            archive.candidates += candidates

    async def test(self, candidate: Candidate, source: Task, probes: Sequence[Task]) -> None:
        strategy = candidate.strategy
        if not await passes_audit(strategy, source, self.reflector):
            return
        candidate.trial = await self.trials.run(strategy, source, "source")
        if candidate.trial.solved:
            trials = await self.steps.together(
                self.trials.run(strategy, p, "probe") for p in probes
            )
            candidate.probes = [trial.solved for trial in trials]

    async def choose_bank(self, mutations: Sequence[Strategy]) -> list[Strategy]:
        eligible = {strategy.name: strategy for strategy in self.merge(mutations)}
        problems = {task.problem.id: task for task in self.training}

        async def try_one(pair: tuple[str, str]) -> None:
            await self.trials.run(eligible[pair[0]], problems[pair[1]], "selection")

        async def try_all(wave: Wave) -> None:
            await self.steps.each(wave, try_one)

        bank = []
        async for pick in select(
            {name: strategy.turns for name, strategy in eligible.items()},
            list(problems),
            self.trials.solved,
            try_all,
            size=self.settings.bank_size,
            lazy=self.settings.selection == "lazy",
        ):
            self.steps.note(f"bank/{pick.rank}", pick)
            bank.append(eligible[pick.strategy])
        return bank

    def merge(self, mutations: Sequence[Strategy]) -> list[Strategy]:
        """Drop duplicates. If several archives found the same strategy, the first one is kept."""
        distinct = {self.initial.describe(self.prompts): self.initial}
        for strategy in mutations:
            kept = distinct.setdefault(strategy.describe(self.prompts), strategy)
            if kept is not strategy:
                merged = StrategyMerged(strategy=strategy.name, into=kept.name)
                self.steps.note(f"strategies/{strategy.name}/merge", merged)
        return list(distinct.values())
