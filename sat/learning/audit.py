"""The leakage audit: a strategy must not give away the problem that it was written for."""

import re
from typing import Annotated, ClassVar

from sat.core.events import StrategyAudited
from sat.problems.problem import Problem
from sat.providers.model import Model
from sat.teamwork.forms import Among, Form, Offers, Words, at_most
from sat.teamwork.strategy import Strategy
from sat.teamwork.structured import SHORT_REPLY_TOKENS, ask_for
from sat.teamwork.task import Task

NOTABLE = re.compile("[a-z]{4,}|[0-9]{2,}")  # single digits are usually an agent or a phase


class Audit(Form):
    schema_name = "audit"
    offers: ClassVar[Offers] = {"findings": ["general advice", "leak"]}

    quote: Annotated[Words, at_most(500)]
    reason: Annotated[Words, at_most(1000)]
    finding: Annotated[str, Among("findings")]
    passed: bool


async def passes_audit(strategy: Strategy, source: Task, auditor: Model) -> bool:
    """If the auditor gives no usable reply, the strategy fails."""
    task, prompts = source.for_method("reflection").for_strategy(strategy.name), source.team.prompts
    definition, gold = strategy.describe(prompts), task.gold_in_words
    shared = _shared_words(task.problem, definition) or prompts("no_shared_words")
    prompt = task.prompt("audit", gold=gold, strategy=definition, shared_words=shared)
    audit, fault, *_ = await ask_for(Audit, task, auditor, prompt, SHORT_REPLY_TOKENS)
    audited = StrategyAudited(
        strategy=strategy.name,
        passed=audit.passed if audit else False,
        reason=audit.reason if audit else f"The audit was unusable: {fault}.",
    )
    task.team.steps.note(f"strategies/{strategy.name}/audit", audited)
    return audited.passed


def _shared_words(problem: Problem, definition: str) -> str:
    """Words that both texts use. Without this list, small models overlook a copied word."""
    own_system = (problem.system or "")[problem.system_prefix :]
    said = own_system, *(turn.text for turn in problem.earlier), problem.statement, problem.gold
    words = NOTABLE.findall(" ".join(filter(None, said)).lower())
    ours = set(NOTABLE.findall(definition.lower()))
    return ", ".join(dict.fromkeys(word for word in words if word in ours))
