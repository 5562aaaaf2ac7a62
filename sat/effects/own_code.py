"""Running users' own code: a method's step, a member's tool call, and a method's plain reply."""

import asyncio
import inspect
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ledger.errors import BadInput
from ledger.texts import Text, hash_of
from sat.core.code import Function, closes_over_variables, describe, revision_of
from sat.core.events import OutputReturned, StepTaken, ToolCalled
from sat.core.messages import ToolCall
from sat.core.pending import Faulted, Pending
from sat.core.places import Place
from sat.core.secrets import scrub
from sat.core.steps import Effect, Loan, Outcome, Step
from sat.tools.tool import Tool, ToolOutput

MAX_RESULT_BYTES = 16 * 1024


class OwnStep(Effect[StepTaken]):
    """A side effect such as a search. The outcome's text is its result, as JSON."""

    result = StepTaken

    def __init__(
        self, name: str, place: Place, sample: str, function: Function, arguments: Sequence[Any]
    ) -> None:
        self.name, self.place, self.function, self.arguments = name, place, function, arguments
        asked = self._as_json([sample, name, arguments], "arguments", sort_keys=True)
        self.fingerprint = hash_of(asked.encode()).hex()
        self.revision = revision_of(function, with_state=False)
        self.reusable = not closes_over_variables(function)

    async def perform(self, step: Step) -> Outcome[StepTaken]:
        await _ready_to_act(step, f"the step {self.name!r}")
        try:
            value = await asyncio.to_thread(self.function, *self.arguments)
            value = await value if inspect.isawaitable(value) else value
        except (Exception, SystemExit) as error:
            raise Faulted(
                f"The step {self.name!r} raised {describe(error)}. "
                "Mend it if need be, then run again."
            ) from None
        taken = StepTaken(
            inputs=self.fingerprint, place=self.place, name=self.name, revision=self.revision
        )
        return Outcome(taken, [Text(scrub(self._as_json(value, "result")))])

    def borrow(self, loan: Loan[StepTaken], step: Step) -> Outcome[StepTaken] | None:
        """A step that was recorded with no revision is trusted only by a fork of its own run."""
        taken, texts = loan.outcome
        if taken.revision == self.revision or (taken.revision is None and loan.is_parent):
            return Outcome(taken.model_copy(update={"place": self.place}), texts)
        return None

    def _as_json(self, value: object, what: str, *, sort_keys: bool = False) -> str:
        try:
            return json.dumps(value, sort_keys=sort_keys, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise BadInput(
                f"The {what} of step {self.name!r} must be JSON, to be recorded: {error}. "
                "Use text, numbers, lists and dicts; a function may close over anything else."
            ) from None


@dataclass
class CallTool(Effect[ToolCalled]):
    """Replay has no `tool`, and needs none. With a `refusal`, that is the result."""

    result = ToolCalled

    call: ToolCall
    tool: Tool | None
    refusal: str | None
    sample: str
    where: dict[str, Any]  # the event's fields that say who called it, and when

    def __post_init__(self) -> None:
        asked = [self.sample, self.call.name, self.call.arguments, self.refusal]
        self.fingerprint = hash_of(json.dumps(asked).encode()).hex()
        if self.tool and not self.refusal:
            self.revision, self.reusable = self.tool.revision, self.tool.is_reusable

    async def perform(self, step: Step) -> Outcome[ToolCalled]:
        if self.refusal:
            output = ToolOutput(self.refusal, is_error=True)
        else:
            await _ready_to_act(step, f"the tool {self.call.name!r}")
            assert self.tool
            try:
                output = await self.tool.call(self.call.arguments)
            except Pending as pending:
                raise type(pending)(scrub(str(pending))) from None
        called = ToolCalled(
            inputs=self.fingerprint,
            tool=self.call.name,
            is_error=output.is_error,
            revision=self.revision,
            **self.where,
        )
        return Outcome(called, [Text(self.call.arguments), Text(_cut(scrub(output.text)))])

    def borrow(self, loan: Loan[ToolCalled], step: Step) -> Outcome[ToolCalled] | None:
        called, texts = loan.outcome
        if called.revision != self.revision:
            return None
        return Outcome(called.model_copy(update=self.where | {"reused": True}), texts)


class ReturnText(Effect[OutputReturned]):
    """A method may return plain text, which then needs recording as a reply does."""

    result = OutputReturned

    def __init__(self, place: Place, text: str) -> None:
        self.place, self.text = place, Text(scrub(text))
        self.fingerprint = self.text.digest.hex()

    def difference(self, remarks: object) -> str:
        return "the method now returns another text."

    async def perform(self, step: Step) -> Outcome[OutputReturned]:
        return Outcome(OutputReturned(inputs=self.fingerprint, place=self.place), [self.text])


async def _ready_to_act(step: Step, what: str) -> None:
    """Users' code may act on the world, so whatever led to it is put on disk first."""
    if (dispatcher := step.services.dispatcher) is None:
        raise Pending(f"Offline, and {what} is needed. Leave out --offline.")
    if dispatcher.stopped:
        raise Pending(dispatcher.stopped)
    await step.saved()


def _cut(result: str) -> str:
    if len(encoded := result.encode()) <= MAX_RESULT_BYTES:
        return result
    notice = "\n[cut at 16 KB]"
    return encoded[: MAX_RESULT_BYTES - len(notice)].decode(errors="ignore") + notice
