"""Deploying a frozen bank: each strategy yields a certificate, and the judge picks one."""

from collections.abc import Sequence

from sat.core.events import TeamSkipped
from sat.methods import Task, Turn, judge
from sat.methods.demonstrability import draw_pair
from sat.teamwork.conversation import Conversation, Monologue
from sat.teamwork.grouping import by_answer
from sat.teamwork.strategy import Strategy
from sat.teamwork.team import Agent


async def certificates(
    task: Task, kind: type[Conversation] = Conversation, stand_ins: Sequence[Agent] = ()
) -> list[Turn]:
    """The whole bank's certificates, or only the first few if a rule for stopping is met."""
    bank, evaluate = task.team.bank, task.team.experiment.evaluate
    shares = evaluate.openings == "shared" and not task.team.switches.stand_ins_open_anew
    openings = await kind.open(task, stand_ins) if stand_ins and shares else ()

    async def certify(strategy: Strategy) -> Turn:
        its_task = task.for_strategy(strategy.name)
        if openings:
            return await kind(its_task, strategy, openings).certify()
        return await (await kind.begin(its_task, strategy, stand_ins)).certify()

    pool: list[Turn] = []
    more = evaluate.stop_when_agreed or evaluate.stop_when_ahead or len(bank)
    while more > 0 and len(pool) < len(bank):
        pool += await task.together(map(certify, bank[len(pool) :][:more]))
        if len(pool) < len(bank) and evaluate.stop_when_ahead:
            # No fewer could bring about that lead, so these run together and none is wasted.
            more = evaluate.stop_when_ahead - await _lead(task, pool)
        elif len(pool) < len(bank):
            more = 0 if await _agree(task, pool) else len(bank)
    return pool


async def sat(task: Task) -> Turn:
    skipped = task.team.experiment.evaluate.skip_when_unanimous and await _unanimous(task)
    pool = [] if skipped else await certificates(task)
    if task.team.experiment.panel:
        await draw_pair(task, pool)
    return task.openings[0] if skipped else await judge(task, pool)


async def linearized(task: Task) -> Turn:
    return await judge(task, await certificates(task, Monologue, _copies_of_the_lead(task)))


async def homogeneous(task: Task) -> Turn:
    return await judge(task, await certificates(task, Conversation, _copies_of_the_lead(task)))


def _copies_of_the_lead(task: Task) -> list[Agent]:
    copies = [
        task.lead._replace(number=number, name=name, key=f"agent{number}", twin=number)
        for number, name, *_ in task.agents
    ]
    return task.team.introduced(copies)


async def _unanimous(task: Task) -> bool:
    check = task.within("agreement").within("openings")
    if agreed := await _agree(check, task.openings):
        task.team.steps.note(check.path, TeamSkipped(place=task.place))
    return agreed


async def _agree(task: Task, pool: Sequence[Turn]) -> bool:
    groups = await by_answer(task.within("agreement"), pool)
    return bool(groups) and len(groups[0]) == len(pool)


async def _lead(task: Task, pool: Sequence[Turn]) -> int:
    """By how many certificates the commonest answer leads the next."""
    first, second, *_ = *map(len, await by_answer(task.within(f"lead{len(pool)}"), pool)), 0, 0
    return first - second
