"""What a run has spent so far, read back from its events."""

from typing import Any

import orjson

from ledger.runs import Run
from replays.recording import Prices
from replays.sessions.tally import Tally
from sat.providers.prices import cost_usd


def count_so_far(run: Run, tally: Tally, prices: Prices) -> float:
    """Bring `tally` up to date, and return what counts against the budget.

    An attempt keeps its reservation unless it is known to have cost something else.
    """
    committed_usd = 0.0
    reserved: dict[str, float] = {}
    for row in run.rows("RequestSent", "AttemptFailed", "ReplyReceived"):
        event = orjson.loads(row.payload)
        if row.type == "RequestSent":
            reserved[row.path] = event.get("reserved_usd", 0.0)
            committed_usd += reserved[row.path]
            continue
        reservation = reserved.pop(row.path, 0.0)
        if row.type == "AttemptFailed":
            committed_usd -= 0.0 if event["billable"] else reservation
            continue
        tally.calls[event["stage"]] += 1
        if event.get("reused"):
            tally.reused += 1
        else:
            tally.add_cost(event.get("cost_usd"))
            cost = event["cost_usd"] if "cost_usd" in event else _at_todays_price(event, prices)
            committed_usd += 0.0 if cost is None else cost - reservation
    return committed_usd


def _at_todays_price(reply: dict[str, Any], prices: Prices) -> float | None:
    """A cap added later also covers what was bought before the model had a price."""
    price, sent, received = prices.get(reply["member"]), "input_tokens", "output_tokens"
    if price is None or sent not in reply or received not in reply:
        return None
    return cost_usd(price, input_tokens=reply[sent], output_tokens=reply[received])
