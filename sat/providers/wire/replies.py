"""Turning what a server sent into a reply: its text, how it ended and what it cost."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import orjson

from sat.core.messages import Finish, Role
from sat.core.secrets import Scrubber
from sat.providers.exchange import Reply
from sat.providers.faults import Fault
from sat.providers.model import Model, Price
from sat.providers.prices import cost_usd, direct_price
from sat.providers.wire.errors import ErrorInReply, fault_of, message_of, outcome_of
from sat.providers.wire.format import Draft, Json, Usage, WireFormat
from sat.providers.wire.network import MAX_REPLY_BYTES, Oversized

# What reading a body raises when it is not JSON, or not in the expected shape.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
_THINKING = re.compile(r"<think>(.*?)(?:</think>|\Z)", re.DOTALL)
# No server's window is smaller. Below it, a low count says more about the counting.
_SMALLEST_WINDOW = 1024


class Decoder:
    """Gives an outcome only on clear evidence. Anything else is a `Fault`."""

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

    def reply(self, draft: Draft, messages: Sequence[tuple[Role, str]]) -> Reply:
        usage = Usage(0, 0) if draft.turned_away else self._format.usage(draft.usage)
        if _was_shortened(messages, usage.input_tokens):
            draft.ending = "context_overflow", f"the server read only {usage.input_tokens} tokens"
        text, reasoning = _split_reasoning(draft)
        finish, detail = draft.ending or self._ending(draft, text, usage)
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
        )

    def _ending(self, draft: Draft, text: str, usage: Usage) -> tuple[Finish, str | None]:
        """How the reply ended, with the provider's own words if that was unusual."""
        if draft.refusal:
            return "refusal", "".join(draft.refusal)
        if not draft.chars and (not draft.stop_reason or usage[:2] == (0, 0)):
            raise Fault("garbled", "a reply with no content and no sign of work", billable=True)
        finish = self._format.finishes.get(draft.stop_reason) if draft.stop_reason else "stop"
        if finish is None:
            reason = self._format.faults.get(draft.stop_reason or "", "unfinished")
            raise Fault(reason, f"finish reason {draft.stop_reason}", billable=True)
        if finish != "stop":
            return finish, draft.stop_reason
        skipped = ", ".join(sorted(draft.unknown_blocks))
        return "stop" if text.strip() else "empty", skipped and f"skipped blocks: {skipped}"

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
    try:
        data: Json = orjson.loads(text)
    except orjson.JSONDecodeError:  # it refuses a whole reply for one lone surrogate
        data = json.loads(text)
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


def _was_shortened(messages: Sequence[tuple[Role, str]], input_tokens: int | None) -> bool:
    """Whether the server counted far fewer tokens than the prompt has words."""
    if input_tokens is None or input_tokens < _SMALLEST_WINDOW:
        return False
    # Counting words is slow, and prose is nowhere near this many characters to a token.
    if sum(len(text) for _, text in messages) < 5 * input_tokens:
        return False
    return input_tokens < 0.8 * sum(len(text.split()) for _, text in messages)
