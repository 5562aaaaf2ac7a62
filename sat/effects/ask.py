"""Asking a model, and how its request and reply are stored."""

import difflib
import json
import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any

from ledger.texts import Content, Text
from sat.core.events import AttemptFailed, ReplyReceived, RequestSent
from sat.core.messages import Message, Parts, ProviderTurn, ToolCall, as_text, pack, unpack
from sat.core.pending import Faulted, Pending
from sat.core.places import Place, Stage
from sat.core.steps import Effect, Loan, Outcome, Remark, Step
from sat.providers.exchange import Caching, Reply, Request, Schema, ToolDefinition
from sat.providers.model import Model

OFFLINE = "Offline, and a call is needed. Leave out --offline to make it."
DIFF_LINES = 30


@dataclass(slots=True)
class Ask(Effect[ReplyReceived]):
    result = ReplyReceived
    reusable = True

    fingerprint: str
    place: Place
    stage: Stage
    request: Request
    follows: str | None = None  # the path of the turn's first reply, if this call comes after tools

    @property
    def model(self) -> Model:
        return self.request.model

    async def perform(self, step: Step) -> Outcome[ReplyReceived]:
        dispatcher, request = step.services.dispatcher, self.request
        if dispatcher is None:
            raise Pending(OFFLINE)
        if route := step.services.routes.get(self.model.name):
            request = request._replace(model=route)
        try:
            reply = await dispatcher.call(request, Attempts(self, step), step.priority)
        except Pending as pending:
            raise (pending if dispatcher.stopped else Faulted(str(pending))) from None
        return self.answered(reply)

    def sent(self, reserved_usd: float | None) -> tuple[RequestSent, list[Content]]:
        """The event for one attempt, with its texts. `stored_request` reads it back."""
        request = self.request
        sizes, kinds, quoted, contents = pack(request.messages)
        event = RequestSent(
            member=request.model.name,
            messages=sizes,
            kinds=kinds,
            quoted=quoted,
            tools=len(request.tools),
            options=dict(request.options),
            temperature=request.temperature,
            max_tokens=request.max_tokens,
            schema_name=request.schema.name if request.schema else None,
            reserved_usd=reserved_usd,
            at=int(time.time()),
        )
        contents += (Text(json.dumps(asdict(tool))) for tool in request.tools)
        return event, [*contents, _schema_text(request.schema)] if request.schema else contents

    def answered(self, reply: Reply) -> Outcome[ReplyReceived]:
        """The `ReplyReceived` event for a reply, with its texts. `reply_parts` reads them back."""
        may_call = self.request.tools and self.request.options.get("tool_choice") != "none"
        if reply.tool_calls and not may_call:  # some servers ignore `tool_choice`
            finish = reply.finish if reply.text else "empty"
            reply = reply._replace(tool_calls=(), provider_turn=None, finish=finish)
        fields: dict[str, Any] = reply._asdict() | {"tool_calls": len(reply.tool_calls)}
        received = ReplyReceived(
            inputs=self.fingerprint,
            schema_hash=self._schema_hash,
            place=self.place,
            stage=self.stage,
            member=self.model.name,
            at=int(time.time()),
            follows=self.follows,
            **fields,  # the event ignores the reply's texts, which are stored beside it
        )
        further = [part.stored for part in (*reply.tool_calls, reply.provider_turn) if part]
        reasoning = [Text(reply.reasoning)] if reply.reasoning or further else []
        return Outcome(received, [Text(reply.text), *reasoning, *further])

    def edited(self, text: str) -> Outcome[ReplyReceived]:
        """A reply that `--edit` supplies. It counts as reused, since this run did not buy it."""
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
            return None  # a window of another size might have let this reply finish
        if reply.finish == "context_overflow" and not loan.is_parent:
            return None  # the server may have been given a larger window since
        # Record the request too, so this run replays without the lender.
        step.remark(*self.sent(None))
        ours = {"place": self.place, "stage": self.stage, "member": self.model.name}
        lent = {"follows": self.follows, "reused": True, "reused_from": loan.lender}
        return Outcome(reply.model_copy(update=ours | lent), texts)

    def fits(self, recorded: ReplyReceived) -> bool:
        return (
            recorded.inputs == self.fingerprint
            and recorded.place == self.place
            and recorded.member == self.model.name
            and (recorded.schema_hash is None or recorded.schema_hash == self._schema_hash)
        )

    def difference(self, remarks: Iterable[tuple[Remark, Sequence[Content]]]) -> str:
        sent = (stored_messages(r, texts) for r, texts in remarks if isinstance(r, RequestSent))
        same = "The messages are the same, so the seed, model, settings, tools or place differ."
        return f"its request differs.\n{compare(next(sent, []), self.request.messages) or same}"

    @property
    def _schema_hash(self) -> str | None:
        return _schema_text(self.request.schema).digest.hex() if self.request.schema else None


@dataclass(slots=True)
class Attempts:
    """Records attempts. Each is on disk before it is sent, and so is every reply that it quotes."""

    ask: Ask
    step: Step

    async def sent(self, reserved_usd: float | None) -> None:
        self.step.remark(*self.ask.sent(reserved_usd))
        await self.step.saved()

    async def failed(self, reason: str, detail: str, *, billable: bool) -> None:
        member = self.ask.model.name
        self.step.remark(
            AttemptFailed(member=member, reason=reason, detail=detail, billable=billable)
        )


def stored_messages(sent: RequestSent, contents: Sequence[Content]) -> list[Message]:
    return unpack(sent.messages, sent.kinds, contents)


def stored_request(sent: RequestSent, contents: Sequence[Content], model: Model) -> Request:
    after_messages = contents[sum(size for _, size in sent.messages) :]
    return Request(
        model,
        stored_messages(sent, contents),
        sent.temperature,
        sent.max_tokens,
        Schema(sent.schema_name, json.loads(contents[-1])) if sent.schema_name else None,
        [ToolDefinition(**json.loads(tool)) for tool in after_messages[: sent.tools]],
        sent.options,
        Caching(sent.batched.shared_chars, sent.batched.last) if sent.batched else Caching(),
    )


def reply_parts(outcome: Outcome[ReplyReceived]) -> Parts:
    """A stored reply's tool calls, and the provider's own copy of the reply if one was kept."""
    calls, further = outcome.event.tool_calls, [json.loads(text) for text in outcome.texts[2:]]
    return (
        *(ToolCall(**fields) for fields in further[:calls]),
        *(ProviderTurn(**fields) for fields in further[calls:]),
    )


def compare(recorded: Iterable[Message], now: Iterable[Message]) -> str:
    """The start of a diff between two requests' messages."""
    diff = difflib.unified_diff(_lines(recorded), _lines(now), "recorded", "now", lineterm="", n=1)
    return "\n".join(islice(diff, DIFF_LINES))


def _schema_text(schema: Schema) -> Text:
    """Keys are not sorted, since a model fills in the properties in the order given."""
    return Text(json.dumps(schema.body))


def _lines(messages: Iterable[Message]) -> list[str]:
    """A long line is broken up, so that a difference late in it still shows."""
    shown = (f"[{message.role}]\n{''.join(map(as_text, message.parts))}" for message in messages)
    lines = (line for message in shown for line in message.splitlines())
    return [line[start : start + 300] for line in lines for start in range(0, len(line) or 1, 300)]
