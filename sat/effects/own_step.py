"""A user's own side effect, such as a search or a code run. The outcome's text is its JSON."""

import asyncio
import inspect
import json
from collections.abc import Callable, Sequence
from typing import Any

from ledger.errors import BadInput
from ledger.texts import Text, hash_of
from sat.core.events import StepTaken
from sat.core.pending import Faulted, Pending
from sat.core.places import Place
from sat.core.steps import Effect, Outcome, Step
from sat.effects import Loan


class OwnStep(Effect[StepTaken]):
    result = StepTaken
    reusable = True

    def __init__(
        self,
        name: str,
        place: Place,
        sample: str,
        function: Callable[..., Any],
        arguments: Sequence[Any],
    ) -> None:
        self.name, self.place, self.function, self.arguments = name, place, function, arguments
        asked = self._as_json([sample, name, arguments], "arguments", sort_keys=True)
        self.fingerprint = hash_of(asked.encode()).hex()

    async def perform(self, step: Step) -> Outcome[StepTaken]:
        if (dispatcher := step.services.dispatcher) is None:
            raise Pending(f"Offline, and the step {self.name!r} is needed. Leave out --offline.")
        if dispatcher.stopped:
            raise Pending(dispatcher.stopped)
        await step.saved()
        try:
            value = await asyncio.to_thread(self.function, *self.arguments)
            value = await value if inspect.isawaitable(value) else value
        except (Exception, SystemExit) as error:
            raise Faulted(
                f"The step {self.name!r} raised {error!r:.200}. Mend it if need be, then run again."
            ) from None
        taken = StepTaken(inputs=self.fingerprint, place=self.place, name=self.name)
        return Outcome(taken, [Text(self._as_json(value, "result"))])

    def borrow(self, loan: Loan[StepTaken], step: Step) -> Outcome[StepTaken]:
        return Outcome(
            loan.outcome.event.model_copy(update={"place": self.place}), loan.outcome.texts
        )

    def _as_json(self, value: object, what: str, *, sort_keys: bool = False) -> str:
        try:
            return json.dumps(value, sort_keys=sort_keys, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise BadInput(
                f"The {what} of step {self.name!r} must be JSON, to be recorded: {error}. "
                "Use text, numbers, lists and dicts; a function may close over anything else."
            ) from None
