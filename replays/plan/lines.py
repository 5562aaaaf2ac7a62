"""A forecast in dollars: a line for each stage and method, and their total."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from statistics import fmean
from typing import Any, get_args

from replays.plan.dry_run import DryRun
from replays.plan.forecast import Forecast, forecast
from replays.plan.pilot import Pilot
from replays.plan.sharing import shared_parts
from replays.plan.usage import CallKey, TokenUse
from replays.recording.setup import Setup
from sat.core.places import LEARNING, Stage
from sat.display import dollars
from sat.providers.model import Price
from sat.providers.prices import batch_price, cost_usd, direct_price


@dataclass(frozen=True)
class Line:
    """One stage of one method. Tokens and dollars are for the calls that are not reused."""

    stage: str
    method: str
    calls: int
    calls_at_most: int | None  # nothing bounds a user's method
    reused: int
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0
    cost_usd_low: float | None = 0.0
    cost_usd_high: float | None = 0.0

    @property
    def range(self) -> str:
        low, high = dollars(self.cost_usd_low), dollars(self.cost_usd_high)
        return low if low == high else f"{low} to {high}"

    def shown(self) -> dict[str, str]:
        return {
            "stage": self.stage,
            "method": self.method,
            "calls": f"{self.calls:,}",
            **({"reused": f"{self.reused:,}"} if self.reused else {}),
            "tokens": f"{self.input_tokens + self.output_tokens:,}",
            "cost": dollars(self.cost_usd),
            "likely range": self.range,
        }


def priced(setups: Sequence[Setup], dry_runs: Sequence[DryRun], pilot: Pilot | None) -> list[Line]:
    """The lines of a run, or of a sweep's cells together. The total is last."""
    forecasts = [forecast(*each, pilot) for each in zip(setups, dry_runs, strict=True)]
    shared, grouped = shared_parts(setups, forecasts), defaultdict(list)
    for cell, (setup, dry_run) in enumerate(zip(setups, dry_runs, strict=True)):
        for part in {**forecasts[cell], **dry_run.reused}:
            expected, reused = forecasts[cell].get(part), dry_run.reused[part]
            if expected is None or dry_run.covers(part.stage):
                line = Line(part.stage, part.method, reused, reused, reused)
            else:
                line = _line(setup, part, expected, reused, is_shared=(cell, part) in shared)
            if line.calls_at_most != 0:
                grouped[part.stage, part.method].append(line)
    order = sorted(grouped, key=lambda key: get_args(Stage).index(key[0]))
    lines = [_sum(*key, grouped[key]) for key in order]
    return [*lines, _sum("total", "", lines)]


def _line(setup: Setup, part: CallKey, expected: Forecast, reused: int, *, is_shared: bool) -> Line:
    usage, bound = expected.usage, expected.most_calls
    most = math.inf if bound is None else max(bound, reused)
    calls = max(min(usage.calls, most), reused)
    counts = part.stage, part.method, round(calls), None if bound is None else int(most)
    if is_shared or calls == reused:
        return Line(*counts, round(calls))
    new = (calls - reused) / usage.calls
    tokens = round(usage.input_tokens * new), round(usage.output_tokens * new)
    costs = [_cost_usd(setup, part, case) for case in expected.cases]
    if len(known := [new * cost for cost in costs if cost is not None]) < len(costs):
        return Line(*counts, reused, *tokens, None, None, None)

    # The cost can be no higher than with the most calls, and every reply as long as is allowed.
    longest = max(model.max_tokens or math.inf for model in setup.experiment.used_models)
    longer = max(longest * usage.calls / (usage.output_tokens or 1), 1)
    high = min(expected.high, longer * (most - reused) / (calls - reused))
    return Line(
        *counts, reused, *tokens, fmean(known), min(known) * expected.low, max(known) * high
    )


def _cost_usd(setup: Setup, part: CallKey, case: Mapping[str, TokenUse]) -> float | None:
    total, batchable = 0.0, _batchable_share(setup, part.stage)
    for name, usage in case.items():
        model = setup.experiment.all_models[name]
        if (direct := direct_price(model)) is None:
            return None
        batched = (model.batch and batch_price(model)) or direct
        total += batchable * _at(batched, usage) + (1 - batchable) * _at(direct, usage)
    return total


def _batchable_share(setup: Setup, stage: Stage) -> float:
    """Calls on training problems go in batches only with `learn.batch`."""
    experiment, problems = setup.experiment, setup.problems
    if (experiment.learn and experiment.learn.batch) or stage not in ("opening", *LEARNING):
        return 1
    tests = sum(problems.test_sizes.values()) * experiment.evaluate.repeats
    return tests / (tests + len(problems.train)) if stage == "opening" else 0


def _at(price: Price, usage: TokenUse) -> float:
    """Priced as so many average calls, since a long prompt may have rates of its own."""
    one = usage * (1 / (usage.calls or 1))
    return usage.calls * cost_usd(
        price,
        input_tokens=one.input_tokens,
        output_tokens=one.output_tokens,
        cached_tokens=one.cached_tokens,
        cache_write_tokens=one.cache_write_tokens,
    )


def _sum(stage: str, method: str, lines: Sequence[Line]) -> Line:
    columns = zip(*(astuple(line)[2:] for line in lines), strict=True)
    sums: list[Any] = [None if None in column else sum(column) for column in columns]
    return Line(stage, method, *sums)
