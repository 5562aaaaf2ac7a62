"""A forecast in dollars: a line for each stage and method, and their total."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, get_args

from replays.plan.forecast import Doubt, Forecast, scenarios
from replays.plan.pilot import Pilot
from replays.plan.ranges import Possibility, likely_range
from replays.plan.rehearsal import Reuse
from replays.plan.sharing import divide
from replays.plan.traffic import Traffic
from replays.recording.setup import Setup
from sat.core.places import LEARNING, Stage
from sat.display import dollars
from sat.estimates.calls import CallEstimate
from sat.providers.model import Price
from sat.providers.prices import batch_price, cost_usd, direct_price


@dataclass(frozen=True)
class Line:
    """One stage of one method. Tokens and dollars are for the calls that are not reused."""

    stage: str
    method: str
    calls: int
    calls_at_most: int
    reused: int
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    cost_usd_low: float | None
    cost_usd_high: float | None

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


class Cost(NamedTuple):
    usd: float | None
    errors: Mapping[Doubt, float]
    scenario: int
    headroom: float  # how many times as much the limits on calls and on tokens allow


def priced(setups: Sequence[Setup], reuses: Sequence[Reuse], pilot: Pilot | None) -> list[Line]:
    """For a run, or for the cells of a sweep together. The total is last."""
    shares = (
        divide(setups, [reuse.bank for reuse in reuses])
        if setups[0].cell
        else [(list(setups[0].program.estimate(reuses[0].bank)), [])]
    )
    grouped: dict[tuple[str, str], list[Line]] = defaultdict(list)
    for setup, reuse, (bought, shared) in zip(setups, reuses, shares, strict=True):
        for line in _lines(setup, reuse, pilot, bought, shared):
            grouped[line.stage, line.method].append(line)
    stages = [*get_args(Stage), "total"]
    return [_sum(*key, grouped[key]) for key in sorted(grouped, key=lambda k: stages.index(k[0]))]


def _lines(
    setup: Setup,
    reuse: Reuse,
    pilot: Pilot | None,
    bought: list[CallEstimate],
    shared: list[CallEstimate],
) -> list[Line]:
    tariff, futures = _Tariff(setup), scenarios(setup, reuse, pilot)
    chances = [future.chance for future in futures]
    bounds: dict[tuple[Stage, str], float] = defaultdict(float)
    for demand in (*bought, *shared):
        bounds[demand.stage, demand.method] += demand.calls.most
    borrowed = {(demand.stage, demand.method) for demand in shared}
    lines: list[Line] = []
    every_cost: list[Cost] = []
    for key in {**bounds, **reuse.calls}:
        parts = [
            (number, each)
            for number, future in enumerate(futures)
            for each in future.forecasts
            if key in (each.load[:2], (each.load.stage, f"member:{each.load.member}"))
        ]
        whole = sum((each.traffic * chances[number] for number, each in parts), Traffic())
        reused = reuse.calls.get(key, 0)
        most = reused if reuse.settles(key[0]) else max(round(bounds[key]), reused)
        calls = max(min(whole.calls, most), reused)
        reused = round(calls) if key in borrowed else reused
        new = 0 if key in borrowed else (calls - reused) / (whole.calls or 1)
        more_calls = (most - reused) / (calls - reused) if calls > reused else 1
        costs = [
            Cost(tariff.cost_usd(each, new), each.errors, number, more_calls * _longer(setup, each))
            for number, each in parts
        ]
        every_cost += costs
        if most:
            tokens = round(whole.input_tokens * new), round(whole.output_tokens * new)
            lines.append(Line(*key, round(calls), most, reused, *tokens, *_range(costs, chances)))
    usd, low, high = _range(every_cost, chances)
    total = replace(_sum("total", "", lines), cost_usd=usd, cost_usd_low=low, cost_usd_high=high)
    return [*lines, total]


def _longer(setup: Setup, forecast: Forecast) -> float:
    """How many times as much its calls could cost, were every reply as long as any may be."""
    experiment, traffic = setup.experiment, forecast.traffic
    models = *experiment.team, experiment.all_models[forecast.load.member]
    longest = max(model.max_tokens or math.inf for model in models)
    return (
        max(longest * traffic.calls / traffic.output_tokens, 1)
        if traffic.output_tokens
        else math.inf
    )


def _sum(stage: str, method: str, lines: Sequence[Line]) -> Line:
    columns = ([getattr(line, field.name) for line in lines] for field in fields(Line)[2:])
    sums: list[Any] = [None if None in column else sum(column) for column in columns]
    return Line(stage, method, *sums)


class _Tariff:
    def __init__(self, setup: Setup) -> None:
        experiment, problems = setup.experiment, setup.problems
        self._direct = {m.name: direct_price(m) for m in experiment.used_models}
        self._batch = {m.name: batch_price(m) for m in experiment.used_models if m.batch}
        tested = sum(problems.test_sizes.values()) * experiment.evaluate.repeats
        self._test_openings = tested / (tested + len(problems.train))

    def cost_usd(self, forecast: Forecast, share: float) -> float | None:
        (stage, _, member), traffic, _ = forecast
        if not share * traffic.calls:
            return 0.0
        if (price := self._direct[member]) is None:
            return None
        batched = 0 if stage in LEARNING else self._test_openings if stage == "opening" else 1
        in_batches = _cost_usd(self._batch.get(member) or price, traffic)
        return share * (batched * in_batches + (1 - batched) * _cost_usd(price, traffic))


def _cost_usd(price: Price, traffic: Traffic) -> float:
    """Call by call, since a long prompt may have rates of its own."""
    return traffic.calls * cost_usd(
        price,
        input_tokens=traffic.input_tokens / traffic.calls,
        output_tokens=traffic.output_tokens / traffic.calls,
        cached_tokens=traffic.cached_tokens / traffic.calls,
        cache_write_tokens=traffic.cache_write_tokens / traffic.calls,
    )


def _range(
    costs: Sequence[Cost], chances: Sequence[float]
) -> tuple[float | None, float | None, float | None]:
    """The likely cost and its range. Errors of one kind add up; different kinds partly cancel."""
    totals, ceilings = [0.0] * len(chances), [0.0] * len(chances)
    doubts: list[dict[Doubt, float]] = [defaultdict(float) for _ in chances]  # in dollars
    for usd, errors, scenario, headroom in costs:
        if usd is None:
            return None, None, None
        totals[scenario] += usd
        ceilings[scenario] += usd and usd * headroom
        for doubt, error in errors.items():
            doubts[scenario][doubt] += usd * error
    return likely_range(
        [
            Possibility(chance, usd, math.hypot(*doubt.values()) / (usd or 1), most_usd)
            for chance, usd, doubt, most_usd in zip(chances, totals, doubts, ceilings, strict=True)
        ]
    )
