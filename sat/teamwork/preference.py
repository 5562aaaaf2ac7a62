"""Which of two solutions a model prefers. It is asked in both orders, to cancel position bias."""

from typing import Annotated, ClassVar, NamedTuple

from ledger.texts import Text
from sat.core.events import PreferenceStated
from sat.providers.model import Model
from sat.teamwork.forms import Among, Form, Offers, Words, at_most
from sat.teamwork.structured import SHORT_REPLY_TOKENS, ask_for
from sat.teamwork.task import Task
from sat.teamwork.turn import Turn


class Preference(Form):
    schema_name = "preference"
    offers: ClassVar[Offers] = {"sides": ["A", "B"]}

    reason: Annotated[Words, at_most(1000)]
    choice: Annotated[str, Among("sides")]


class StoredCertificate(NamedTuple):
    path: str
    text: Text


Solution = Turn | StoredCertificate


async def compare(task: Task, model: Model, one: Solution, other: Solution) -> list[str | None]:
    """The path of the solution preferred with `one` shown first, then with `other` first."""
    orders = {"order1": (one, other), "order2": (other, one)}
    return await task.together(
        _prefer(task.within(step), model, *pair) for step, pair in orders.items()
    )


async def _prefer(task: Task, model: Model, first: Solution, second: Solution) -> str | None:
    prompt = task.prompt("preference", first=first.text, second=second.text)
    value, fault, *_ = await ask_for(Preference, task, model, prompt, SHORT_REPLY_TOKENS)
    stated = PreferenceStated(
        place=task.place,
        member=model.name,
        first=first.path,
        second=second.path,
        choice=value.choice if value else None,
        reason=value.reason if value else fault,
    )
    task.team.steps.note(task.path, stated)
    return {"A": first.path, "B": second.path, None: None}[stated.choice]
