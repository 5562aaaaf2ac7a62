"""The data of the plots that both a page and a figure file draw."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from queries.analysis.results import Figure, Results, label
from queries.store.reader import Record
from queries.web.routes import link


class Point(NamedTuple):
    name: str
    x: float
    y: float
    href: str
    description: str
    kind: str
    interval: tuple[float, float] | None = None


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: Sequence[float]
    format: Callable[[float], str]
    is_log: bool = False

    @classmethod
    def linear(cls, title: str, values: Sequence[float], format: Callable[[float], str]) -> Self:
        """For fractions: round ticks that enclose the values."""
        low, high = min(values), max(values)
        step = next((s for s in (0.02, 0.05, 0.1, 0.2) if high - low <= 5 * s), 0.5)
        first = math.floor(round(low / step, 6))
        last = max(math.ceil(round(high / step, 6)), first + 1)
        return cls(title, [i * step for i in range(first, last + 1)], format)

    @classmethod
    def log(cls, title: str, values: Sequence[float], format: Callable[[float], str]) -> Self:
        low, high = min(values) / 1.05, max(values) * 1.05
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        steps = (1, 2, 5) if high / low < 10 else (1, 3) if high / low < 100 else (1,)
        ticks = [step * 10.0**power for power in powers for step in steps]
        first = max(tick for tick in ticks if tick <= low)
        last = min(tick for tick in ticks if tick >= high)
        return cls(title, [tick for tick in ticks if first <= tick <= last], format, is_log=True)

    def position(self, value: float, start: float, end: float) -> float:
        scale = math.log if self.is_log else float
        low, high = scale(self.ticks[0]), scale(self.ticks[-1])
        return round(start + (end - start) * (scale(value) - low) / (high - low), 1)


class Scatter(NamedTuple):
    points: Sequence[Point]
    x: Axis
    y: Axis
    note: str = ""


class Measure(NamedTuple):
    """A way to say what a method costs. If it is not dollars, `note` says why."""

    unit: str
    of: Callable[[Figure], float | None]
    format: Callable[[float], str]
    note: str = ""


class Selection(NamedTuple):
    """How often a method's pools held a right certificate, and how often it chose one."""

    benchmark: str
    method: str
    coverage: float
    accuracy: float


def kind_of(method: str) -> str:
    """Which family a row of the results belongs to, for its colour."""
    if method.startswith("member:") or method == "best_member":
        return "member"
    if method.startswith("coverage:") or method in ("oracle", "oracle_all"):
        return "bound"
    return "sat" if method == "sat" else "baseline"


def accuracy_against_cost(results: Results) -> Scatter | None:
    overall = (results.overall(method) for method in results.figures if method != "best_member")
    figures = [f for f in overall if f.accuracy is not None and f.calls and f.n]
    if not figures:
        return None
    measure = _measure(results, figures)
    points = []
    for figure in sorted(figures, key=lambda figure: figure.method != "sat"):
        cost = (measure.of(figure) or 0) / (figure.n or 1)
        points.append(
            Point(
                label(figure.method),
                cost,
                figure.accuracy or 0,
                link("problems", method=figure.method),
                f"accuracy {figure}; {measure.unit} per answer: {measure.format(cost)}",
                kind_of(figure.method),
                (figure.low or 0, figure.high or 0),
            )
        )
    x_title = f"{measure.unit.capitalize()} per answer (log scale)"
    ends = [end for point in points for end in point.interval or ()]
    x = Axis.log(x_title, [point.x for point in points], measure.format)
    return Scatter(points, x, Axis.linear("Accuracy", ends, "{:.0%}".format), measure.note)


def coverage_against_selection(results: Results) -> list[Selection]:
    return [
        Selection(name, method, coverage, accuracy)
        for name in results.benchmarks
        for method, row in results.figures.items()
        if (covered := results.figures.get(f"coverage:{method}"))
        and (coverage := covered[name].accuracy) is not None
        and (accuracy := row[name].accuracy) is not None
    ]


def improvement_against_demonstrability(rows: Sequence[Record]) -> Scatter | None:
    points = [
        Point(
            row["benchmark"],
            row["demonstrability"],
            row["improvement"],
            link("problems", benchmark=row["benchmark"], outcome="heard"),
            f"demonstrability {row['demonstrability']:.3f}, gain {_gain(row['improvement'])}",
            "sat",
        )
        for row in rows
        if None not in (row["demonstrability"], row["improvement"])
    ]
    if not points:
        return None
    xs, ys = [0.5, *(point.x for point in points)], [0, *(point.y for point in points)]
    x = Axis.linear("Demonstrability (0.5 is chance)", xs, "{:.2f}".format)
    return Scatter(points, x, Axis.linear("Gain over the best member (points)", ys, _gain))


def _measure(results: Results, figures: Sequence[Figure]) -> Measure:
    """Dollars if every method has a known cost above zero. Otherwise tokens, or else calls."""
    unknown = any(figure.unknown_cost_calls for figure in figures)
    if not unknown and all(figure.cost_usd for figure in figures):
        return Measure("dollars", lambda figure: figure.cost_usd, lambda usd: f"${_short(usd)}")
    cause = "The cost of some calls is unknown" if unknown else "Some methods cost nothing"
    [uncounted] = results.reader.column(
        """select count(*) from calls
           where run in $runs and split = 'test'
             and (input_tokens is null or output_tokens is null)""",
        runs=list(results.variant.runs),
    )
    if not uncounted and all(map(_tokens, figures)):
        return Measure("tokens", _tokens, _short, f"{cause}, so the plot shows tokens.")
    note = f"{cause} and not all tokens were counted, so the plot shows calls."
    return Measure("calls", lambda figure: figure.calls, _short, note)


def _tokens(figure: Figure) -> int:
    return (figure.input_tokens or 0) + (figure.output_tokens or 0)


def _short(value: float) -> str:
    for size, suffix in ((1e6, "M"), (1e3, "k")):
        if value >= size:
            return _short(value / size) + suffix
    return f"{float(f'{value:.3g}'):.12f}".rstrip("0").rstrip(".")


def _gain(fraction: float) -> str:
    return f"{100 * fraction:+.0f}".replace("-", "−") if abs(fraction) >= 0.005 else "0"
