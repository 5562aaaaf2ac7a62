"""Asking a model. The outcome's texts are the reply and any reasoning."""

import difflib
import json
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Self

from ledger.texts import Text
from sat.core.events import AttemptFailed, ReplyReceived, RequestSent
from sat.core.fingerprints import message_fingerprint
from sat.core.pending import Faulted, Pending
from sat.core.places import Place, Stage
from sat.core.steps import Effect, Outcome, Remark, Step
from sat.effects import Loan
from sat.prompts import Parts
from sat.providers.exchange import Reply, Request, Role, Schema
from sat.providers.model import Model

OFFLINE = "Offline, and a call is needed. Leave out --offline to make it."
DIFF_LINES = 30


class Message:
    """It is sent again with every later turn, so it is hashed once."""

    __slots__ = ("fingerprint", "parts", "role")

    def __init__(self, role: Role, parts: Parts) -> None:
        self.role = role
        self.parts = parts
        self.fingerprint = message_fingerprint(role, parts)

    @classmethod
    def stored(cls, request: RequestSent, texts: Sequence[Text]) -> list[Self]:
        parts = iter(texts)
        return [cls(role, tuple(islice(parts, count))) for role, count in request.messages]


@dataclass(slots=True)
class Ask(Effect[ReplyReceived]):
    result = ReplyReceived
    reusable = True

    fingerprint: str
    place: Place
    stage: Stage
    model: Model
    messages: Sequence[Message]
    temperature: float | None
    max_tokens: int | None
    schema: Schema | None
    shared_chars: int = 0  # these two steer providers' caches, and are no part of the request
    last: bool = False

    async def perform(self, step: Step) -> Outcome[ReplyReceived]:
        dispatcher = step.services.dispatcher
        if dispatcher is None:
            raise Pending(OFFLINE)
        request = self.as_request(step.services.routes.get(self.model.name))
        try:
            reply = await dispatcher.call(request, Attempts(self, step), step.priority)
        except Pending as pending:
            raise (pending if dispatcher.stopped else Faulted(str(pending))) from None
        return self.answered(reply)

    def as_request(self, route: Model | None = None) -> Request:
        messages = [(message.role, "".join(message.parts)) for message in self.messages]
        settings = self.temperature, self.max_tokens, self.schema, self.shared_chars, self.last
        return Request(route or self.model, messages, *settings)

    def answered(self, reply: Reply) -> Outcome[ReplyReceived]:
        received = ReplyReceived(
            inputs=self.fingerprint,
            schema_hash=self._schema_hash,
            place=self.place,
            stage=self.stage,
            member=self.model.name,
            at=int(time.time()),
            **reply._asdict(),  # its texts are not fields, and are passed over
        )
        texts = [Text(reply.text), Text(reply.reasoning)] if reply.reasoning else [Text(reply.text)]
        return Outcome(received, texts)

    def edited(self, text: str) -> Outcome[ReplyReceived]:
        """The user's text as the reply. It counts as reused, since this run did not buy it."""
        reply, texts = self.answered(Reply(text, "stop"))
        free = {"input_tokens": 0, "output_tokens": 0, "cost_usd": 0.0, "reused": True}
        return Outcome(reply.model_copy(update=free | {"edited": True}), texts)

    def borrow(self, loan: Loan[ReplyReceived], step: Step) -> Outcome[ReplyReceived] | None:
        reply, texts = loan.outcome
        theirs = loan.models.get((reply.member, self.model.name))
        if theirs is None or reply.schema_hash not in (None, self._schema_hash):
            return None
        resized = theirs.context_tokens != self.model.context_tokens
        if resized and reply.finish in ("context_overflow", "length"):
            return None  # the window is no part of the request, yet it is what ended this reply
        step.remark(*self.request(None))  # so that this run stands alone
        ours = {"place": self.place, "stage": self.stage, "member": self.model.name}
        lent = {"reused": True, "reused_from": loan.lender}
        return Outcome(reply.model_copy(update=ours | lent), texts)

    def request(self, reserved_usd: float | None) -> tuple[RequestSent, list[Text]]:
        sent = RequestSent(
            member=self.model.name,
            messages=[(message.role, len(message.parts)) for message in self.messages],
            temperature=self.temperature,
            max_tokens=self.max_tokens,
            schema_name=self.schema.name if self.schema else None,
            reserved_usd=reserved_usd,
            at=int(time.time()),
        )
        texts = [part for message in self.messages for part in message.parts]
        return sent, [*texts, _as_text(self.schema)] if self.schema else texts

    def fits(self, recorded: ReplyReceived) -> bool:
        return (
            recorded.inputs == self.fingerprint
            and recorded.place == self.place
            and recorded.member == self.model.name
            and (recorded.schema_hash is None or recorded.schema_hash == self._schema_hash)
        )

    def difference(self, remarks: Iterable[tuple[Remark, Sequence[Text]]]) -> str:
        sent = (Message.stored(r, texts) for r, texts in remarks if isinstance(r, RequestSent))
        recorded, asked = _lines(next(sent, [])), _lines(self.messages)
        diff = difflib.unified_diff(recorded, asked, "recorded", "now", lineterm="", n=1)
        same = "The messages are the same, so the seed, model, settings, schema or place differ."
        shown = "\n".join(line[:300] for line in islice(diff, DIFF_LINES))
        return f"its request differs.\n{shown or same}"

    @property
    def _schema_hash(self) -> str | None:
        return _as_text(self.schema).digest.hex() if self.schema else None


@dataclass(slots=True)
class Attempts:
    """Each attempt is on disk before it goes out, and with it every reply that it could quote."""

    ask: Ask
    step: Step

    async def sent(self, reserved_usd: float | None) -> None:
        self.step.remark(*self.ask.request(reserved_usd))
        await self.step.saved()

    async def failed(self, reason: str, detail: str, *, billable: bool) -> None:
        member = self.ask.model.name
        self.step.remark(
            AttemptFailed(member=member, reason=reason, detail=detail, billable=billable)
        )


def _as_text(schema: Schema) -> Text:
    """Unsorted, since the order of properties is the order of the model's thoughts."""
    return Text(json.dumps(schema.body))


def _lines(messages: Iterable[Message]) -> list[str]:
    return [line for m in messages for line in (f"[{m.role}]", *"".join(m.parts).splitlines())]
