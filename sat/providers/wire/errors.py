"""Classifying errors. An error is a final outcome only if it clearly blames this prompt."""

import math
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

from sat.core.messages import Finish
from sat.providers.faults import Fault, Reason

_OUTCOMES: dict[Finish, str] = {
    "context_overflow": (
        r"context_length_exceeded|exceed_context_size|maximum context length|prompt is too long"
        r"|exceeds the maximum number of tokens|exceed context limit|maximum model length"
        r"|((longer|greater) than|exceeds?) the (\w+ ){0,2}context|string_above_max_length"
        r"|`inputs` tokens \+ `max_new_tokens`|context (the )?overflows|n_keep\W*\d*\W*>= n_ctx"
    ),
    "length": r"max_tokens or model output limit was reached|max_tokens_exceeded",
    "refusal": r"error_type\W+refusal",
    "moderation": (
        r"content_filter\b|content_policy|content filtering policy|content exists risk"
        r"|requires moderation|flagged_input|prompt was flagged"
        r"|(bio|cyber|misalignment)_policy|limited access to this content"
    ),
}
_RATE_LIMIT = r"rate.?limit|per.min|\btpm\b|overloaded|resource.(exhausted|unavailable)"
# With any of these, it is the service that failed, whatever else the error mentions.
_TROUBLE = rf"{_RATE_LIMIT}|quota|unavailable|timed out|(server|api|filter)_error"
_NO_CREDIT = (
    r"insufficient_quota|credit_balance_exhausted|billing_(not_active|hard_limit)"
    r"|credit balance is too low|spend_limit_(exceeded|reached)"
    r"|specified (\w+ )?api usage limits|quotaid\W+\w*perday"
)
_REJECTIONS: dict[Reason, str] = {
    "bad_key": r"api_key_invalid|invalid_api_key|api key (not valid|expired)",
    "unknown_model": r"model_not_found|model_not_available|model not exist|not a valid model",
    "temperature": r"(unsupported|not support|deprecated).{0,40}temperature"
    r"|temperature.{0,40}(unsupported|not support|deprecated|not permitted|only \S+ is allowed)",
    "max_tokens": r"use \W*max_completion_tokens\W* instead",
    "streaming": r"stream_options|verified to stream|stream(ing)?\W* (is |does )?not support",
}
# These come with status 400 or 404, and have better advice than that status.
_MISMATCHES: dict[Reason, str] = {
    "wrong_api": r"supported in v1/responses|use (the )?(/?v1/)?responses",
    "no_upstream": r"no endpoints found that (can handle|satisfy)",
}
# What the model cannot do at all. Local servers say so under status 500, and OpenRouter under 404.
_INABILITIES: dict[Reason, str] = {
    "no_pictures": (
        r"(not|n't|found that) support (image( input|s|_url)|vision|multimodal)"
        r"|(image(s| inputs?|_url)|vision|multimodal)\W* (modality )?((is|are) )?"
        r"(not (supported|enabled)|only supported)|not a multimodal model|at most 0 image"
        r"|unknown variant \W*image_url|required for image input"
    ),
    "no_tools": (
        r"(not|n't|found that) support (tools|tool (use|call)|function.call)"
        r"|(tools|tool (use|calling)|function calling)\W* (is|are) not (supported|enabled)"
        r"|enable-auto-tool-choice|requires --jinja"
    ),
    "no_system_role": (
        r"system (role|messages?|prompts?) ((is|are) )?not (supported|allowed)"
        r"|not support \W*system\b|developer instruction is not enabled"
    ),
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
_Kind = TypeVar("_Kind")


class ErrorInReply(Exception):
    """A body or event that arrived under status 200, and holds an `error`."""

    def __init__(self, data: Mapping[str, Any]) -> None:
        self.data = data

    @property
    def status(self) -> int | None:
        """The status that the error would have had, if it had come before the headers went out."""
        error = self.data["error"]
        code = str(error.get("code")) if isinstance(error, dict) else ""
        if re.fullmatch(r"[45]\d\d", code):
            return int(code)
        return 429 if re.search(_RATE_LIMIT, _words(error)) else None


def outcome_of(status: int, body: object) -> Finish | None:
    """The finish that an error amounts to, if the provider says that this prompt is at fault."""
    words = _words(body)
    if status not in (400, 403, 413, 422) or re.search(_TROUBLE, words) or _leaves_no_room(words):
        return None
    return None if _first_match(_INABILITIES, words) else _first_match(_OUTCOMES, words)


def _leaves_no_room(words: str) -> bool:
    """When max_tokens takes most of the window, the setting is at fault and not the prompt."""
    window = re.search(r"(?:context length (?:is|of)|must be <=|\+ \d+ >) (\d{1,9})", words)
    asked = re.findall(
        r"(?:too large:|\+) (\d{1,9})"
        r"|(\d{1,9}) (?:(?:in|tokens for) the (?:compl|output)|output|`max_new)",
        words,
    )
    return bool(window and any(2 * int("".join(tokens)) > int(window[1]) for tokens in asked))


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
    if status == 413 and re.search(_RATE_LIMIT, words):
        return "throttled"
    if status in (400, 404, 422, 500, 501) and (reason := _first_match(_INABILITIES, words)):
        return reason
    if status in (400, 404) and (reason := _first_match(_MISMATCHES, words)):
        return reason
    if status in _STATUSES:
        return _STATUSES[status]
    return "server_error" if status >= 500 else _first_match(_REJECTIONS, words) or "rejected"


def _first_match(signs: Mapping[_Kind, str], words: str) -> _Kind | None:
    return next((kind for kind, pattern in signs.items() if re.search(pattern, words)), None)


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
