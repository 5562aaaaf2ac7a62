"""The ways an attempt can fail, and what the user can do about each."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Reason = Literal[
    "throttled",
    "server_error",
    "garbled",
    "timeout",
    "disconnected",
    "unreachable",
    "rejected",
    "unfinished",
    "not_run",
    "temperature",
    "max_tokens",
    "streaming",
    "no_upstream",
    "wrong_api",
    "no_pictures",
    "no_tools",
    "no_system_role",
    "bad_key",
    "no_credit",
    "unknown_model",
    "redirected",
    "certificate",
]

# Another attempt at the same call may succeed.
TRANSIENT: frozenset[Reason] = frozenset(
    {"throttled", "server_error", "garbled", "timeout", "disconnected", "unreachable"}
)
# The request can be written another way, and then goes out again at once.
ADAPTABLE: frozenset[Reason] = frozenset({"temperature", "max_tokens", "streaming", "no_upstream"})
# Every other call to the same endpoint would fail too.
FATAL: frozenset[Reason] = frozenset(
    {
        "bad_key",
        "no_credit",
        "unknown_model",
        "wrong_api",
        "redirected",
        "certificate",
        "no_pictures",
        "no_tools",
        "no_system_role",
    }
)

_EXPLANATIONS: dict[Reason, tuple[str, str]] = {
    "throttled": ("is throttling calls", "Resume later, or lower concurrency"),
    "server_error": ("reports a server error", "Resume when it has recovered"),
    "garbled": ("sends something other than a reply", "Check base_url, then resume"),
    "timeout": ("does not reply in time", "Check the server or raise timeout_s, then resume"),
    "disconnected": ("drops the connection", "Check the server and the network, then resume"),
    "unreachable": ("cannot be reached", "Check that it is running at that address, then resume"),
    "rejected": ("rejects the request", "Check the model's settings"),
    "temperature": ("accepts no temperature", "Remove that key from the model"),
    "unfinished": ("ends a reply for a reason that is not known here", "Resume to try again"),
    "not_run": ("left calls of a batch unanswered", "Resume to send them again"),
    "max_tokens": ("refuses max_tokens", "Check provider and base_url"),
    "streaming": ("refuses to stream", "Set max_tokens to 4096 or less"),
    "no_upstream": (
        "has no upstream for this request",
        "Raise the model's price, or set extra.provider.require_parameters = false",
    ),
    "wrong_api": ("is served only by the Responses API", 'Set api = "responses" on the model'),
    "no_pictures": (
        "accepts no pictures",
        "Every member and the judge must see a problem's pictures, so name a model that can",
    ),
    "no_tools": (
        "cannot call tools",
        "Turn on tool calling in its server, or remove `tools` from the model",
    ),
    "no_system_role": ("accepts no system message", "Set system_role = false on the model"),
    "bad_key": ("refuses access", "{key_advice}, then resume"),
    "no_credit": ("has no credit or quota left", "Top up the account or wait, then resume"),
    "unknown_model": ("was not found", "Check model and base_url, and that the server has it"),
    "redirected": (
        "redirects, and keys never follow a redirect",
        "Set base_url to the new address",
    ),
    "certificate": (
        "has a certificate that is not trusted",
        "Point SSL_CERT_FILE at its authority's certificate, then resume",
    ),
}


@dataclass(eq=False)
class Fault(Exception):
    """An attempt that brought no reply."""

    reason: Reason
    detail: str
    billable: bool = False  # the provider may have done the work, and its usage is unknown
    wait_s: float | None = None  # how long the provider asked us to wait

    def describe(self, subject: str) -> str:
        return f"{subject} {_EXPLANATIONS[self.reason][0]} ({self.detail})."

    def advise(self, key_variable: str | None) -> str:
        key_advice = f"Check {key_variable}" if key_variable else "Name its key in api_key_env"
        return _EXPLANATIONS[self.reason][1].format(key_advice=key_advice) + "."


def counted_failures(faults: Iterable[Fault]) -> int:
    """How many failures count against `retries`. An outage is bounded by time instead."""
    return sum(fault.reason not in {"unreachable", *ADAPTABLE} for fault in faults)
