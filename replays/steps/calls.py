"""Writing one call into the ledger, attempt by attempt."""

import time
from dataclasses import dataclass, field, fields

from ledger.appending import Entry
from ledger.group_commit import Appender
from ledger.texts import Text
from replays.codec import entry
from sat.events import AttemptFailed, ReplyReceived, RequestSent, Stage
from sat.providers.exchange import Reply
from sat.steps import Question, Said

REPLY_FIELDS = [field.name for field in fields(Reply) if field.name in ReplyReceived.model_fields]


@dataclass(slots=True)
class Call:
    """One call's journal. Each attempt is on disk before it goes out, and its reply before use."""

    appender: Appender
    path: str
    stage: Stage
    question: Question
    inputs: str
    said: Said = field(init=False)

    async def sent(self, reserved_usd: float | None) -> None:
        await self.appender.append_durably(self._request(reserved_usd))

    async def failed(self, reason: str, detail: str, *, billable: bool) -> None:
        member = self.question.model.name
        failure = AttemptFailed(member=member, reason=reason, detail=detail, billable=billable)
        self.appender.append(entry(self.path, failure))

    async def received(self, reply: Reply) -> None:
        event = ReplyReceived(
            inputs=self.inputs,
            stage=self.stage,
            member=self.question.model.name,
            at=int(time.time()),
            **{name: getattr(reply, name) for name in REPLY_FIELDS},
        )
        texts = [Text(reply.text), Text(reply.reasoning)] if reply.reasoning else [Text(reply.text)]
        await self._record(event, texts)

    async def copy(self, reply: ReplyReceived, texts: list[Text]) -> Said:
        """Take over a parent's reply, with its request, so that the fork stands alone."""
        self.appender.append(self._request(None))
        changes = {"reused": True, "stage": self.stage}
        await self._record(reply.model_copy(update=changes), texts)
        return self.said

    async def _record(self, reply: ReplyReceived, texts: list[Text]) -> None:
        await self.appender.append_durably(entry(self.path, reply, texts))
        self.said = Said(texts[0], reply.finish)

    def _request(self, reserved_usd: float | None) -> Entry:
        model, messages, temperature, max_tokens, _ = self.question
        sent = RequestSent(
            member=model.name,
            messages=[(message.role, len(message.parts)) for message in messages],
            temperature=temperature,
            max_tokens=max_tokens,
            reserved_usd=reserved_usd,
        )
        return entry(self.path, sent, [part for message in messages for part in message.parts])
