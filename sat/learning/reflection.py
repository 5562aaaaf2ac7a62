"""Reflection: the reflector reads an archive and proposes mutations."""

import re
from collections.abc import Sequence
from typing import Annotated, ClassVar

from sat.core.events import RoundVoided, StrategyProposed
from sat.core.messages import Parts
from sat.experiment.spec import Learn
from sat.learning.archive import Archive, Candidate
from sat.providers.model import Model
from sat.teamwork.forms import Among, Form, Offers, Words, at_most
from sat.teamwork.strategy import Phase, Strategy
from sat.teamwork.structured import ask_for, estimate_tokens
from sat.teamwork.task import Task

ASSUMED_CONTEXT_TOKENS = 32_000
TOKENS_PER_CANDIDATE = 1500


class AgentText(Form):
    agent: Annotated[str, Among("agents")]
    text: Annotated[Words, at_most(1000)]


class PhasePlan(Form):
    participants: Annotated[list[Annotated[str, Among("agents")]], at_most("team_size", fewest=1)]
    rounds: Annotated[int, Among("rounds")]
    flow: Annotated[str, Among("flows")]
    instruction: Annotated[Words, at_most(1500)]
    member_instructions: Annotated[list[AgentText], at_most("team_size")]


class Mutation(Form):
    diagnosis: Annotated[Words, at_most(1500)]
    lesson: Annotated[Words, at_most(1000)]  # asked first, so that the strategy is general
    parent: Annotated[str, Among("parents")]
    name: Annotated[Words, at_most(60)]
    norms: Annotated[Words, at_most(1500)]
    roles: Annotated[list[AgentText], at_most("team_size")]
    phases: Annotated[list[PhasePlan], at_most("phases", fewest=1)]
    writer: Annotated[str, Among("writers")]


class Mutations(Form):
    schema_name = "mutations"
    offers: ClassVar[Offers] = {"flows": ["local", "summary"]}

    candidates: Annotated[list[Mutation], at_most("candidates", fewest=1)]


async def reflect(
    archive: Archive, round: int, reflector: Model, settings: Learn
) -> list[Candidate]:
    """This round's new candidates. Duplicates within the archive are noted and dropped."""
    task = archive.source.for_method("reflection").within(f"round{round}")
    agents = {agent.name: agent.number for agent in task.agents}
    room = TOKENS_PER_CANDIDATE * settings.candidates
    reply, fault, reply_path, _ = await ask_for(
        Mutations,
        task,
        reflector,
        _prompt(task, archive, reflector, settings, room),
        room,
        parents=[candidate.strategy.name for candidate in archive.tried],
        agents=list(agents),
        writers=["default", *agents],
        team_size=len(agents),
        rounds=list(range(1, settings.max_phase_rounds + 1)),
        phases=settings.max_phases,
        candidates=settings.candidates,
    )
    if reply is None:
        task.team.steps.note(task.path, RoundVoided(place=task.place, reason=fault))
        return []

    known = {c.strategy.describe(archive.prompts): c.strategy.name for c in archive.candidates}
    candidates = []
    for index, mutation in enumerate(reply.candidates[: settings.candidates], 1):
        name = f"{_slug(mutation.name)}_s{archive.number}r{round}c{index}"
        while any(name == each.strategy.name for each in archive.candidates):
            name += "b"  # a strategy of the starting bank already has this name
        strategy = _strategy(name, mutation, agents, settings)
        original = known.setdefault(definition := strategy.describe(archive.prompts), name)
        proposed = StrategyProposed(
            strategy=strategy,
            definition=definition,
            turns=strategy.turns,
            parent=mutation.parent,
            source_problem=task.problem.id,
            round=round,
            rationale=f"{mutation.diagnosis}\n{mutation.lesson}".strip(),
            reply=reply_path,
            duplicate_of=None if original == name else original,
        )
        task.team.steps.note(f"strategies/{name}", proposed)
        if original == name:
            candidates.append(Candidate(strategy, mutation.parent))
    return candidates


def _prompt(task: Task, archive: Archive, reflector: Model, settings: Learn, room: int) -> Parts:
    def render(table: str, transcripts: Parts) -> Parts:
        return task.prompt(
            "reflect",
            gold=task.gold_in_words,
            archive="\n\n".join(filter(None, [task.agents[0].who_has_tools, table])),
            transcripts=transcripts,
            team_size=len(task.agents),
            candidates=settings.candidates,
            max_phases=settings.max_phases,
            max_rounds=settings.max_phase_rounds,
        )

    context = reflector.context_tokens or ASSUMED_CONTEXT_TOKENS
    reply = min(max(room, reflector.max_tokens or 0), context // 3)
    free = context - reply - estimate_tokens(render("", ()))
    table = archive.table(free * 2 // 3)
    return render(table, archive.transcripts(free - estimate_tokens([table])))


def _strategy(name: str, mutation: Mutation, agents: dict[str, int], settings: Learn) -> Strategy:
    """Make a valid strategy, dropping repeated speakers and instructions for absent agents."""

    def by_agent(duties: Sequence[AgentText], allowed: Sequence[str]) -> dict[int, str]:
        return {agents[d.agent]: d.text for d in duties if d.text and d.agent in allowed}

    phases = (
        Phase(
            participants=tuple(agents[agent] for agent in dict.fromkeys(plan.participants)),
            rounds=plan.rounds,
            flow="summary" if plan.flow == "summary" else "local",
            instruction=plan.instruction,
            member_instructions=by_agent(plan.member_instructions, plan.participants),
        )
        for plan in mutation.phases[: settings.max_phases]
    )
    return Strategy(
        name=name,
        norms=mutation.norms,
        roles=by_agent(mutation.roles, list(agents)),
        writer=agents.get(mutation.writer),
        phases=tuple(phases),
    )


def _slug(name: str) -> str:
    words = re.findall("[a-z0-9]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return "_".join(words[:4])[:40] or "strategy"
