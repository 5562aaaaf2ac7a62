"""Asking a model to fill in a form, with one chance to repair it."""

import json
import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any, Generic, NamedTuple, TypeVar

from pydantic import ValidationError

from sat.core.events import ReplyReceived, ReplyUnusable
from sat.core.messages import Finish, Image, Message, Part, Parts, as_text
from sat.core.places import Place
from sat.grading.reasoning import without_reasoning
from sat.prompts import Prompts
from sat.providers.exchange import Request
from sat.providers.model import Model
from sat.teamwork.forms import Form, Offers, schema_of
from sat.teamwork.position import Position
from sat.teamwork.team import Team

F = TypeVar("F", bound=Form)
SHORT_REPLY_TOKENS = 600  # room for a reason and a conclusion
CHARS_PER_TOKEN = 3  # cautious for prose, about right for mathematics
IMAGE_TOKENS = 1500  # about what providers count for a picture of a megapixel
OBJECT_START = re.compile(r'\{\s*"')
MOST_STARTS = 20
TYPES = {"string": "string", "int": "integer", "bool": "boolean", "list": "array"}


class Parsed(NamedTuple, Generic[F]):
    """`value` is None if the repair was unusable too, and `fault` then says why."""

    value: F | None
    fault: str
    path: str
    reply: ReplyReceived  # the last one, which is at `path`


def estimate_tokens(parts: Iterable[str | Part]) -> int:
    def chars(part: str | Part) -> int:
        if isinstance(part, Image):
            return IMAGE_TOKENS * CHARS_PER_TOKEN
        return len(part if isinstance(part, str) else as_text(part))

    return sum(map(chars, parts)) // CHARS_PER_TOKEN


async def ask_for(
    form: type[F], task: Position, model: Model, prompt: Parts, room: int, **offers: Any
) -> Parsed[F]:
    """`room` is how many tokens a full reply may take."""
    prompts, offers = task.team.prompts, {**form.offers, **offers}
    schema, messages = schema_of(form, offers), [Message("user", prompt)]
    first = Place(kind=schema.name)
    for step, place in (schema.name, first), (f"{schema.name}/repair", first | {"repair": True}):
        path, limit = task.claim(step), _limit(model, messages, room)
        ask = task.asking(step, place, Request(model, messages, model.temperature, limit, schema))
        reply, (text, *_) = await task.team.steps.perform(path, ask)
        parsed = parse(form, offers, text, reply.finish, task.team)
        if not isinstance(parsed, str):
            return Parsed(parsed, "", path, reply)
        fault = parsed
        if reply.finish == "context_overflow":
            break  # a repair would be longer still
        messages += [
            Message("assistant", (text if text.strip() else prompts.no_reply,)),
            Message("user", task.prompt("repair", fault=fault)),
        ]
    unusable = ReplyUnusable(
        place=task.place | first, member=model.name, finish=reply.finish, fault=fault
    )
    task.team.steps.note(task.claim(f"{schema.name}/unusable"), unusable)
    return Parsed(None, fault, path, reply)


def _limit(model: Model, messages: list[Message], room: int) -> int | None:
    """Raise a `max_tokens` that is too small for the form, as far as the context window allows."""
    if model.max_tokens is None:
        return None
    if model.context_tokens:
        prompt = estimate_tokens(part for message in messages for part in message.parts)
        room = min(room, model.context_tokens - prompt)
    return max(model.max_tokens, room)


def parse(form: type[F], offers: Offers, text: str, finish: Finish, team: Team) -> F | str:
    """The object in the reply that fits the form, or else the reply's fault. Prose may come first.

    A model may quote the format before it answers, so a second, different object is a fault.
    """
    prompts, earlier_rules = team.prompts, team.reads_by_earlier_rules
    if finish not in ("stop", "length", "other"):
        return prompts.text("fault_no_reply", finish=finish)
    malformed = prompts.text("fault_cut_off" if finish == "length" else "fault_not_json")
    text, faults = text if earlier_rules else without_reasoning(text), []
    for start in islice(OBJECT_START.finditer(text), MOST_STARTS):
        try:
            value, written = _object(text[start.start() :], mend=not earlier_rules)
            filled = form.model_validate(value, context=offers)
        except ValidationError as error:
            faults.append(_in_words(error, prompts))
        except (ValueError, RecursionError):
            faults.append(malformed)
        else:
            others = OBJECT_START.search(text[start.start() :].replace(written, ""))
            return prompts.text("fault_several") if others and not earlier_rules else filled
    return next(iter(faults), malformed)


def _object(text: str, *, mend: bool) -> tuple[object, str]:
    """The object that the text starts with, and how it was written."""
    decoder = json.JSONDecoder(strict=False)
    try:
        value, end = decoder.raw_decode(text)
    except json.JSONDecodeError:
        if not mend:
            raise
        import json_repair  # rarely needed

        # LaTeX has backslashes that JSON does not allow. Any other fault is raised here.
        _, end = decoder.raw_decode(re.sub(r"\\.", "__", text))
        value = json_repair.loads(text[:end])
    return value, text[:end]


def _in_words(error: ValidationError, prompts: Prompts) -> str:
    """Describe a fault in the run's phrases, so a new pydantic cannot change a repair prompt."""
    fault = error.errors(include_input=False)[0]
    kind, where = fault["type"], _where(fault["loc"], prompts)
    if kind.endswith("_type"):
        expected = TYPES.get(kind.removesuffix("_type"), "object")
        return prompts.text("fault_type", where=where, type=expected)
    phrase = "fault_empty" if kind == "too_short" else kind
    return prompts.text(phrase, where=where, **fault.get("ctx", {}))


def _where(location: Sequence[int | str], prompts: Prompts) -> str:
    if not location:
        return prompts.text("whole_reply")
    if isinstance(location[-1], int):
        return prompts.text("each_item", where=_where(location[:-1], prompts))
    return f'"{location[-1]}"'
