"""What the report's scatter plots show."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from queries.analysis.results import Figure, RunResults, label
from queries.explain.stability import Stability
from queries.store.reader import Reader, Record
from queries.web.report.routes import link
from queries.web.report.scatter import Axis, Point, Scatter

RIVALS = 3


class Measure(NamedTuple):
    """A way to say what a method costs, and why it stands in for dollars if it does."""

    unit: str
    of: Callable[[Figure], float | None]
    format: Callable[[float], str]
    excuse: str = ""


def kind_of(method: str) -> str:
    """Which family a row of the results belongs to, for its colour."""
    if method.startswith("member:") or method == "best_member":
        return "member"
    if method.startswith("coverage:") or method in ("oracle", "oracle_all"):
        return "bound"
    return "sat" if method == "sat" else "baseline"


def accuracy_against_cost(reader: Reader, results: RunResults) -> tuple[Scatter, str] | None:
    """The plot, and the reason if it is not in dollars."""
    overall = (results.overall(method) for method in results.figures if method != "best_member")
    figures = [f for f in overall if f.accuracy is not None and f.calls and f.n]
    if len(figures) < 2:
        return None
    measure = _measure(reader, figures)
    points = []
    for figure in sorted(figures, key=lambda figure: figure.method != "sat"):
        each = (measure.of(figure) or 0) / (figure.n or 1)
        points.append(
            Point(
                label(figure.method),
                each,
                figure.accuracy or 0,
                link("problems", method=figure.method),
                f"accuracy {figure}; {measure.unit} per answer: {measure.format(each)}",
                kind_of(figure.method),
                (figure.low or 0, figure.high or 0),
            )
        )
    x_title = f"{measure.unit.capitalize()} per answer (log scale)"
    ends = [end for point in points for end in point.interval or ()]
    x = Axis.log(x_title, [point.x for point in points], measure.format)
    y = Axis.linear("Accuracy", ends, "{:.0%}".format)
    return Scatter(points, x, y), measure.excuse


def improvement_against_demonstrability(rows: Sequence[Record]) -> Scatter | None:
    points = [
        Point(
            row["benchmark"],
            row["demonstrability"],
            row["improvement"],
            link("problems", benchmark=row["benchmark"], outcome="heard"),
            f"demonstrability {row['demonstrability']:.3f}, "
            f"improvement {_gain(row['improvement'])}",
            "sat",
        )
        for row in rows
        if None not in (row["demonstrability"], row["improvement"])
    ]
    if len(points) < 2:
        return None
    x = Axis.linear("Demonstrability", [0.5, *(point.x for point in points)], "{:.2f}".format)
    y = Axis.linear("Improvement, in points", [0, *(point.y for point in points)], _gain)
    return Scatter(points, x, y)


def prospects(stability: Stability) -> Scatter | None:
    """The bank, and the likeliest of those that were passed over."""
    shown = stability.prospects[: sum(bool(each.rank) for each in stability.prospects) + RIVALS]
    if len(shown) < 2:
        return None
    contested = shown[-1].rank is None  # or else every strategy is sure of its place
    points = [
        Point(
            each.strategy,
            each.chance_in_bank if contested else each.training_accuracy,
            each.expected_accuracy,
            link("strategy", name=each.strategy),
            str(each),
            "sat" if each.rank else "baseline",
            (each.low, each.high),
        )
        for each in shown
    ]
    title = "Chance of being picked again" if contested else "Training accuracy"
    x = Axis.linear(title, [0, *(point.x for point in points)], "{:.0%}".format)
    ends = [end for each in shown for end in (each.low, each.high)]
    return Scatter(points, x, Axis.linear("Expected accuracy", ends, "{:.0%}".format))


def _measure(reader: Reader, figures: Sequence[Figure]) -> Measure:
    """The first of dollars, tokens and calls that is known in full, and above zero, for all."""
    unknown = any(figure.unknown_cost_calls for figure in figures)
    if not unknown and all(figure.cost_usd for figure in figures):
        return Measure("dollars", lambda figure: figure.cost_usd, lambda usd: f"${_short(usd)}")
    excuse = "The cost of some calls is unknown" if unknown else "Some methods cost nothing"
    [uncounted] = reader.column(
        """select count(*) from calls
           where split = 'test' and (input_tokens is null or output_tokens is null)"""
    )
    if not uncounted and all(map(_tokens, figures)):
        return Measure("tokens", _tokens, _short, f"{excuse}, so tokens stand in for dollars.")
    excuse += " and not all tokens were counted, so calls stand in for dollars."
    return Measure("calls", lambda figure: figure.calls, _short, excuse)


def _tokens(figure: Figure) -> int:
    return (figure.input_tokens or 0) + (figure.output_tokens or 0)


def _short(value: float) -> str:
    for size, suffix in ((1e6, "M"), (1e3, "k")):
        if value >= size:
            return _short(value / size) + suffix
    return f"{float(f'{value:.3g}'):.12f}".rstrip("0").rstrip(".")


def _gain(fraction: float) -> str:
    return f"{100 * fraction:+.0f}".replace("-", "−") if abs(fraction) >= 0.005 else "0"
