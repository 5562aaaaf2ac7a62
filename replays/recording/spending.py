"""What has already been spent from a budget. Several runs may share one."""

from collections.abc import Iterable
from functools import partial

from ledger.runs import Run
from ledger.store import Ledger
from replays.recording.record import Prices
from replays.recording.setup import Setup
from sat.providers.prices import cost_usd
from sat.runs import start_of
from sat.totals import totals_of


def sharing_budget(ledger: Ledger, setup: Setup) -> list[Run]:
    """All the questions to one experiment share a cap. So do a sweep's cells, listed or not."""
    if setup.about:
        return [run for run in ledger.runs() if start_of(run).get("about") == setup.about]
    if sweep := ledger.sweeps().get(setup.title):
        return sweep.runs
    return [run] if (run := ledger.find(setup.title)) else []


def committed_usd(ledger: Ledger, runs: Iterable[Run], prices: Prices) -> float:
    return sum(each.committed_usd(partial(_priced, prices)) for each in totals_of(ledger, runs))


def _priced(prices: Prices, member: str, input_tokens: int, output_tokens: int) -> float:
    price = prices.get(member)
    return cost_usd(price, input_tokens=input_tokens, output_tokens=output_tokens) if price else 0
