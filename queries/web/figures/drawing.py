"""What each figure shows. Bars are 95% intervals, and figures are means over any seeds."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ledger.sweeps import canonical, cell_name, spelled
from queries.analysis.results import Figure, Results, correlations, label
from queries.analysis.seeds import shown_value
from queries.web import plots
from queries.web.figures.canvas import GREY, canvas, series, wrapped

ACCURACY = "Accuracy (%)"


def of_variant(results: Results) -> dict[str, Axes | None]:
    """The figures of one run, or of runs that differ only in seed."""
    cost = plots.accuracy_against_cost(results)
    return {
        "accuracy_against_cost": _scatter(cost) if cost else None,
        "coverage_against_selection": _selections(plots.coverage_against_selection(results)),
        "accuracy_against_bank_size": _bank_curve(results),
        "demonstrability": _demonstrability(results),
    }


def _scatter(plot: plots.Scatter) -> Axes:
    axes = canvas(plot.x.title, plot.y.title)
    axes.set_xscale("log" if plot.x.is_log else "linear")
    for number, point in enumerate(sorted(plot.points, key=lambda p: p.kind == "member")):
        look = series(number, hollow=point.kind == "member", joined=False)
        axes.plot(point.x, point.y, label=wrapped(point.name), **look)
        if point.interval:
            _bar(axes, point.x, point.interval, look)
    axes.set_xticks(plot.x.ticks, map(plot.x.format, plot.x.ticks))
    axes.set_yticks(plot.y.ticks, map(plot.y.format, plot.y.ticks))
    axes.minorticks_off()
    return axes


def _selections(rows: Sequence[plots.Selection]) -> Axes | None:
    """The gap between the two marks is what the choice among certificates loses."""
    if not rows:
        return None
    several = len({row.method for row in rows}) > 1
    names = [wrapped(f"{r.method}, {r.benchmark}" if several else r.benchmark) for r in rows]
    height = 0.7 + sum(0.09 + 0.11 * len(name.splitlines()) for name in names)
    axes, places = canvas("Problems (%)", "", height), range(len(rows))
    covered, selected = [100 * r.coverage for r in rows], [100 * r.accuracy for r in rows]
    axes.hlines(places, selected, covered, color=GREY, linewidth=1.1)
    hollow: dict[str, Any] = {"color": GREY, "markerfacecolor": "white", "markersize": 7}
    axes.plot(covered, places, "o", label="some certificate is right", **hollow)
    axes.plot(selected, places, label="the chosen one is", **series(0, joined=False))
    axes.set_yticks(places, names)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.set_xlim(max(-1.9, min(selected) - 10), min(101.9, max(covered) + 10))
    return axes


def _bank_curve(results: Results) -> Axes | None:
    """What the first strategies of the bank would have done, worked out from the full pools."""
    rows = results.mean("bank_curve", ["method", "k"], ["coverage", "vote_accuracy"])
    method = next(
        (m for m in ("sat", *results.methods) if any(r["method"] == m for r in rows)), None
    )
    if method is None or len(rows := [row for row in rows if row["method"] == method]) < 2:
        return None
    axes, sizes = canvas("Strategies in the bank", ACCURACY), [row["k"] for row in rows]
    curves = {"coverage": "some certificate is right", "vote_accuracy": "their vote is right"}
    for number, (column, name) in enumerate(curves.items(), 1):
        axes.plot(sizes, [100 * row[column] for row in rows], label=name, **series(number))
    if (best := results.overall("best_member").accuracy) is not None:
        axes.axhline(100 * best, color=GREY, linestyle=":", label=label("best_member"))
    _draw(axes, sizes[-1:], [results.overall(method)], series(0, joined=False))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return axes


def _demonstrability(results: Results) -> Axes | None:
    if not (plot := plots.improvement_against_demonstrability(rows := results.demonstrability())):
        return None
    axes = _scatter(plot)
    axes.axhline(0, color=GREY, linewidth=0.6)
    axes.axvline(0.5, color=GREY, linewidth=0.6)
    for found in correlations(rows)[:1]:
        axes.set_title(f"Spearman's ρ = {found['rho']:.2f}, p = {found['p']:.2g}", loc="right")
    return axes


def ablations(variants: Sequence[Results]) -> dict[str, Axes | None]:
    """A curve along each swept setting, for each combination of the others."""
    drawn: dict[str, Axes | None] = {}
    for key in variants[0].variant.settings:
        curves = defaultdict(list)
        for results in variants:
            others = {k: value for k, value in results.variant.settings.items() if k != key}
            curves[cell_name(f"ablation-{spelled(key)}", others)].append(results)
        drawn |= {name: _ablation(key, along) for name, along in curves.items() if len(along) > 1}
    return drawn


def _ablation(key: str, variants: Sequence[Results]) -> Axes | None:
    """It shows the first method, the best member, and each method that the setting affects."""
    values = [results.variant.settings[key] for results in variants]
    numeric = all(type(value) in (int, float) for value in values)
    places = sorted(
        zip(values if numeric else range(len(variants)), variants, strict=True), key=lambda p: p[0]
    )
    curves = {
        method: [(x, results.overall(method)) for x, results in places if method in results.figures]
        for method in (
            *(method for results in variants for method in results.methods),
            "best_member",
        )
    }
    kept = (next(iter(curves)), "best_member")
    curves = {
        method: curve
        for method, curve in curves.items()
        if any(figure.accuracy is not None for _, figure in curve)
        and (
            method in kept or len(curve) < len(variants) or len({f.accuracy for _, f in curve}) > 1
        )
    }
    if not curves:
        return None
    axes, xs = canvas(key, ACCURACY), [x for x, _ in places]
    gap = min(right - left for left, right in pairwise(xs))
    # Each curve is shifted a little, so that the bars do not cover one another.
    step = min(0.6 * gap / len(curves), 0.02 * (xs[-1] - xs[0]) if numeric else 0.12)
    for number, (method, curve) in enumerate(curves.items()):
        member = method == "best_member"
        look = series(0 if member else number, hollow=member, joined=numeric)
        shift = step * (number - (len(curves) - 1) / 2)
        _draw(axes, [x + shift for x, _ in curve], [figure for _, figure in curve], look)
    if not numeric:
        names = map(shown_value, values)
        width = max(6, 44 // len(variants))
        axes.set_xticks(xs, [wrapped(name.replace("+", " + "), width) for name in names])
        axes.set_xlim(-0.5, len(variants) - 0.5)
    elif len(xs) <= 8:
        axes.set_xticks(xs, map(canonical, xs))
    return axes


def _draw(axes: Axes, xs: Sequence[float], figures: Sequence[Figure], look: dict[str, Any]) -> None:
    scored = [(x, f) for x, f in zip(xs, figures, strict=True) if f.accuracy is not None]
    for x, figure in scored:
        _bar(axes, x, (100 * (figure.low or 0), 100 * (figure.high or 0)), look)
    accuracies = [100 * (figure.accuracy or 0) for _, figure in scored]
    axes.plot([x for x, _ in scored], accuracies, label=wrapped(label(figures[0].method)), **look)


def _bar(axes: Axes, x: float, ends: tuple[float, float], look: dict[str, Any]) -> None:
    axes.plot([x, x], ends, color=look["color"], linewidth=0.4, zorder=1.9)
