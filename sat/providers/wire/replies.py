"""Turning what a server sent into a reply: its text, how it ended and what it cost."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from ledger.texts import hash_of
from sat.core.messages import Finish, ProviderTurn, ToolCall, ToolResult
from sat.core.secrets import Scrubber
from sat.providers.exchange import Reply, Request
from sat.providers.faults import Fault
from sat.providers.model import Model, Price
from sat.providers.prices import cost_usd, direct_price
from sat.providers.wire.errors import ErrorInReply, fault_of, message_of, outcome_of
from sat.providers.wire.format import MADE_UP_ID, Draft, Json, Usage, WireFormat
from sat.providers.wire.network import MAX_REPLY_BYTES, Oversized
from sat.providers.wire.parts import parts_of

# What reading a body raises when it is not JSON, or not in the expected shape.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
_THINKING = re.compile(r"<think>(.*?)(?:</think>|\Z)", re.DOTALL)
# No server's window is smaller, so a lower count is a miscount and not a cut prompt.
_SMALLEST_WINDOW = 1024


class Decoder:
    """A reply is final, so one is returned only on clear evidence. Anything else is a `Fault`."""

    def __init__(
        self, model: Model, price: Price | None, form: WireFormat, scrub: Scrubber
    ) -> None:
        self._model, self._price, self._format, self._scrub = model, price, form, scrub
        self._flex_price = direct_price(model) if model.flex and not form.batched else price

    def take(self, data: Json, draft: Draft) -> None:
        """Add a whole reply, or one event of a stream, to the draft."""
        try:
            if data.get("error"):
                raise ErrorInReply(data)
            self._format.read(data, draft)
        except ErrorInReply as raised:
            error = {"error": raised.data["error"]}
            if not (finish := outcome_of(raised.status or 400, error)):
                fault = fault_of(raised.status or 500, {}, error)
                raise replace(fault, billable=fault.reason != "throttled") from None
            draft.ending, draft.usage = (finish, message_of(error)), {}
        if draft.chars > MAX_REPLY_BYTES:
            raise Oversized

    def take_error(
        self, status: int, headers: Mapping[str, str], error: object, draft: Draft
    ) -> None:
        if not (finish := outcome_of(status, error)):
            raise fault_of(status, headers, error)
        draft.ending = finish, message_of(error)
        draft.turned_away = finish in ("context_overflow", "moderation")

    def reply(self, draft: Draft, request: Request) -> Reply:
        reported = Usage(0, 0) if draft.turned_away else self._format.usage(draft.usage)
        usage = reported if draft.turned_away else _believable(reported, draft)
        if _was_shortened(request, usage.input_tokens):
            draft.ending = "context_overflow", f"the server read only {usage.input_tokens} tokens"
        text, reasoning = _split_reasoning(draft)
        finish, detail = draft.ending or self._ending(draft, text, reported, request.max_tokens)
        calls = list(self._calls(draft, request)) if finish == "stop" else []
        turn = self._signed_turn(draft, text, calls) if finish == "stop" and request.tools else None
        if finish != "length" and (draft.ending or (finish == "empty" and text.strip())):
            text = reasoning = ""
        brief = self._scrub.brief
        return Reply(
            text=self._scrub(text),
            finish=finish,
            reasoning=self._scrub(reasoning),
            detail=brief(detail),
            input_tokens=usage.input_tokens,
            cached_tokens=usage.cached_tokens,
            cache_write_tokens=usage.cache_write_tokens,
            output_tokens=usage.output_tokens,
            reasoning_tokens=usage.reasoning_tokens,
            cost_usd=self._cost_usd(usage, draft.service_tier),
            latency_ms=draft.latency_ms,
            served_by=None if draft.model == self._model.model else brief(draft.model),
            request_id=brief(draft.request_id),
            system_fingerprint=brief(draft.fingerprint),
            temperature_dropped=draft.temperature_dropped,
            tool_calls=tuple(calls),
            provider_turn=turn,
        )

    def _calls(self, draft: Draft, request: Request) -> Iterator[ToolCall]:
        """Results are matched to calls by id, so a missing or repeated id is replaced."""
        ids = set()
        for number, call in enumerate(draft.calls):
            id = call.id
            if not id or id in ids:
                id = _made_up_id(number, draft, request)
            ids.add(id)
            arguments = "".join(call.arguments).strip() or "{}"
            yield ToolCall(self._scrub(str(id)), self._scrub(call.name), self._scrub(arguments))

    def _signed_turn(self, draft: Draft, text: str, calls: list[ToolCall]) -> ProviderTurn | None:
        """It is kept as JSON text, so that its numbers go back digit for digit."""
        if not (turn := self._format.signed_turn(draft, text, calls)):
            return None
        return ProviderTurn(self._format.name, self._scrub(json.dumps(turn, ensure_ascii=False)))

    def _ending(
        self, draft: Draft, text: str, usage: Usage, max_tokens: int | None
    ) -> tuple[Finish, str | None]:
        """How the reply ended, with the provider's own words if that was unusual."""
        if draft.refusal:
            return "refusal", "".join(draft.refusal)
        if not draft.chars and (not draft.stop_reason or usage[:2] == (0, 0)):
            raise Fault("garbled", "a reply with no content and no sign of work", billable=True)
        finish: Finish | None
        if draft.stop_reason:
            finish = self._format.finishes.get(draft.stop_reason)
        else:
            finish = "length" if max_tokens and (usage.output_tokens or 0) >= max_tokens else "stop"
        if finish is None:
            reason = self._format.faults.get(draft.stop_reason or "", "unfinished")
            raise Fault(reason, f"finish reason {draft.stop_reason}", billable=True)
        if finish != "stop":
            return finish, draft.stop_reason
        skipped = ", ".join(sorted(draft.unknown_blocks))
        finish = "stop" if text.strip() or draft.calls else "empty"
        return finish, skipped and f"skipped blocks: {skipped}"

    def _cost_usd(self, usage: Usage, tier: str | None) -> float | None:
        """A call that asked for flex may have been served, and billed, as a standard one."""
        if usage.cost_usd is not None and self._model.price is None:
            return usage.cost_usd
        if (price := self._flex_price if tier == "flex" else self._price) is None:
            return None
        if usage.input_tokens is None or usage.output_tokens is None:
            return 0.0 if price.free else None
        return cost_usd(
            price,
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cached_tokens=usage.cached_tokens or 0,
            cache_write_tokens=usage.cache_write_tokens or 0,
        )


def parse(text: str) -> Json:
    """Not with orjson, which refuses a lone surrogate, and rounds a tool's long integers."""
    data: Json = json.loads(text)
    return data


def error_in(text: str) -> object:
    """An error's JSON, or its text: proxies answer in HTML."""
    try:
        return json.loads(text)
    except MALFORMED:
        return text


def _split_reasoning(draft: Draft) -> tuple[str, str]:
    """The text and the reasoning, with inline `<think>` blocks moved to the latter."""
    text, reasoning = "".join(draft.text), "".join(draft.reasoning)
    if "think>" not in text:
        return text, reasoning
    # Some chat templates open the block in the prompt, so the reply only closes it.
    before, closed, _ = text.partition("</think>")
    if closed and "<think>" not in before:
        text = f"<think>{text}"
    pieces = _THINKING.split(text)
    thoughts = [thought.strip() for thought in (reasoning, *pieces[1::2])]
    return "".join(pieces[::2]).strip(), "\n\n".join(filter(None, thoughts))


def _made_up_id(number: int, draft: Draft, request: Request) -> str:
    """The same for the same reply to the same messages, and otherwise different."""
    asked = b"".join(message.fingerprint for message in request.messages)
    answered = ascii((number, draft.calls, draft.blocks, draft.text, draft.reasoning))
    return MADE_UP_ID + hash_of(asked + answered.encode()).hex()[:16]


def _believable(usage: Usage, draft: Draft) -> Usage:
    """Some servers report zeros where they did not count. No prompt or reply takes no tokens."""
    if usage.input_tokens == 0:
        usage = Usage(None, usage.output_tokens, cost_usd=usage.cost_usd or None)
    if usage.output_tokens == 0 and draft.chars:
        usage = usage._replace(output_tokens=None, cost_usd=usage.cost_usd or None)
    return usage


def _was_shortened(request: Request, input_tokens: int | None) -> bool:
    """Whether the server counted far fewer tokens than the prompt has words."""
    if input_tokens is None or input_tokens < _SMALLEST_WINDOW:
        return False
    texts = [message.text for message in request.messages]
    if request.tools:
        texts += [part.text for each in request.messages for part in parts_of(each, ToolResult)]
    # Counting words is slow, and prose is nowhere near this many characters to a token.
    if sum(map(len, texts)) < 5 * input_tokens:
        return False
    return input_tokens < 0.8 * sum(len(text.split()) for text in texts)
