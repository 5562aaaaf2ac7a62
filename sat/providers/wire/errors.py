"""Telling one kind of error from another. Statuses are ambiguous, so the words decide first."""

import math
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any

from sat.providers.exchange import Finish
from sat.providers.faults import Fault, Reason

_OUTCOMES: dict[Finish, str] = {
    "context_overflow": (
        r"context_length_exceeded|exceed_context_size|maximum context length|prompt is too long"
        r"|exceeds the maximum number of tokens|(longer than|exceeds?) the (\w+ ){0,2}context"
        r"|exceed context limit|maximum model length|request_too_large|string_above_max_length"
        r"|`inputs` tokens \+ `max_new_tokens`"
    ),
    "moderation": (
        r"content_filter|content_policy|content filtering|invalid_prompt|content exists risk"
        r"|requires moderation|flagged_input"
    ),
}
_NO_CREDIT = (
    r"insufficient_quota|credit_balance_exhausted|billing_not_active|credit balance is too low"
    r"|spend_limit_(exceeded|reached)|specified (\w+ )?api usage limits|quotaid\W+\w*perday"
)
_REJECTIONS: dict[Reason, str] = {
    "bad_key": r"api_key_invalid|invalid_api_key|api key (not valid|expired)",
    "unknown_model": r"model_not_found|model_not_available|model not exist|not a valid model",
    "temperature": r"(unsupported|not support|deprecated).{0,40}temperature"
    r"|temperature.{0,40}(unsupported|not support|deprecated|not permitted)",
}
_STATUSES: dict[int, Reason] = {
    401: "bad_key",
    402: "no_credit",
    403: "bad_key",
    404: "unknown_model",
    405: "unknown_model",
    407: "unreachable",
    408: "timeout",
    409: "server_error",
    429: "throttled",
    501: "rejected",
    529: "throttled",
}
# A gateway lost the answer, which the model behind it may well have finished.
_MAYBE_BILLED = {408, 502, 504, 520, 524}
_LONGEST_ERROR = 20_000


class ErrorInReply(Exception):
    """A body or event that arrived under status 200, and holds an `error`."""

    def __init__(self, data: Mapping[str, Any]) -> None:
        self.data = data

    @property
    def status(self) -> int:
        """The status that the error would have had, if it had come before the headers went out."""
        error = self.data["error"]
        code = str(error.get("code")) if isinstance(error, dict) else ""
        return int(code) if re.fullmatch(r"[45]\d\d", code) else 500


def outcome_of(status: int, body: object) -> Finish | None:
    """The finish that an error amounts to, if sending the request again cannot mend it."""
    if status == 413:
        return "context_overflow"
    if status in (401, 402, 429):
        return None
    words = _words(body)
    if _leaves_no_room(words):
        return None
    return next((finish for finish, signs in _OUTCOMES.items() if re.search(signs, words)), None)


def _leaves_no_room(words: str) -> bool:
    """A max_tokens that fills the window is a wrong setting, which no prompt could have fitted."""
    window = re.search(r"maximum context length is (\d{1,9})", words)
    asked = re.findall(r"too large: (\d{1,9})|(\d{1,9}) (?:in the (?:compl|output)|output)", words)
    return bool(window and any(int("".join(tokens)) >= int(window[1]) for tokens in asked))


def fault_of(status: int, headers: Mapping[str, str], body: object) -> Fault:
    words = _words(body)
    wait_s = _wait_s(headers, words)
    reason = _reason(status, words)
    if status == 402 and wait_s is not None:
        reason = "throttled"  # OpenRouter: the credit is only tied up in calls in flight
    match headers.get("x-should-retry"), reason:
        case "true", "rejected":
            reason = "server_error"
        case "false", "server_error" | "throttled" | "timeout":
            reason = "rejected"
    message = f"redirect to {headers.get('location')}" if status < 400 else message_of(body)
    detail = f"HTTP {status}: {message}" if message else f"HTTP {status}"
    return Fault(reason, detail, billable=status in _MAYBE_BILLED, wait_s=wait_s)


def message_of(body: object) -> str:
    """The sentence in an error body, however it is wrapped."""
    match body:
        case [inner, *_] | {"error": str() | dict() as inner} | {"message": inner}:
            return message_of(inner)
        case _:
            return str(body or "")


def _reason(status: int, words: str) -> Reason:
    if status < 400:
        return "redirected"
    if re.search(_NO_CREDIT, words):
        return "no_credit"
    if status in _STATUSES:
        return _STATUSES[status]
    if status >= 500:
        return "server_error"
    return next((why for why, signs in _REJECTIONS.items() if re.search(signs, words)), "rejected")


def _words(body: object) -> str:
    return str(body)[:_LONGEST_ERROR].lower()


def _wait_s(headers: Mapping[str, str], words: str) -> float | None:
    """The best of the provider's hints at how long to wait."""
    retry_delay = re.search(r"retrydelay\W+([\d.]+)s", words)
    hints = (
        _number(headers.get("retry-after-ms")) / 1000,
        _number(headers.get("retry-after")),
        _seconds_until(headers.get("retry-after", "")),
        _number(retry_delay[1] if retry_delay else None),
    )
    return next((max(hint, 0) for hint in hints if math.isfinite(hint)), None)


def _number(text: str | None) -> float:
    try:
        return float(text or "")
    except ValueError:
        return math.nan


def _seconds_until(date: str) -> float:
    try:
        return parsedate_to_datetime(date).timestamp() - time.time()
    except (ValueError, OverflowError):
        return math.nan
