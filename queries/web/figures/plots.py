"""What each figure shows. Bars are 95% intervals, and figures are means over any seeds."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from ledger.sweeps import canonical, cell_name, spelled
from queries.analysis.pooled import Pooled
from queries.analysis.results import Figure, correlations, label
from queries.analysis.seeds import shown_value
from queries.web.figures.canvas import GREY, canvas, series, wrapped

ACCURACY = "Accuracy (%)"
MEASURES: dict[str, Callable[[Figure], float | None]] = {
    "Dollars": lambda f: None if f.unknown_cost_calls else f.cost_usd,
    "Tokens": lambda f: f.input_tokens and f.output_tokens and f.input_tokens + f.output_tokens,
    "Calls": lambda f: f.calls,
}


def accuracy_against_cost(pool: Pooled) -> Axes | None:
    """In the first measure that is known for every method."""
    members = [method for method in pool.figures if method.startswith("member:")]
    figures = [pool.overall(method) for method in (*pool.methods, *members)]
    if not (figures := [f for f in figures if f.accuracy is not None and f.calls and f.n]):
        return None
    unit = next(unit for unit, measure in MEASURES.items() if all(map(measure, figures)))
    axes = canvas(f"{unit} per answer (log scale)", ACCURACY)
    costs = [(MEASURES[unit](figure) or 0) / (figure.n or 1) for figure in figures]
    for figure, cost in zip(figures, costs, strict=True):
        _draw(axes, [cost], [figure], _look(pool, figure.method))
    axes.set(xscale="log", xlim=(min(costs) / 1.6, max(costs) * 1.6))
    spread = max(costs) / min(costs)
    steps = (1, 2, 5) if spread < 10 else (1, 3) if spread < 300 else (1,)
    axes.xaxis.set_major_locator(LogLocator(subs=steps))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:,.9f}".rstrip("0").rstrip(".")))
    axes.xaxis.set_minor_formatter(NullFormatter())
    return axes


def coverage_against_selection(pool: Pooled) -> Axes | None:
    """The gap between the two marks is what the choice among certificates loses."""
    methods = [method for method in pool.methods if f"coverage:{method}" in pool.figures]
    rows = {
        f"{method}, {name}" if len(methods) > 1 else name: (100 * held, 100 * chosen)
        for name in pool.benchmarks
        for method in methods
        if (held := pool.figures[f"coverage:{method}"][name].accuracy) is not None
        and (chosen := pool.figures[method][name].accuracy) is not None
    }
    if not rows:
        return None
    names = [wrapped(name) for name in rows]
    height = 0.7 + sum(0.09 + 0.11 * len(name.splitlines()) for name in names)
    axes, places = canvas("Problems (%)", "", height), range(len(rows))
    covered, selected = zip(*rows.values(), strict=True)
    axes.hlines(places, selected, covered, color=GREY, linewidth=1.1)
    hollow: dict[str, Any] = {"color": GREY, "markerfacecolor": "white", "markersize": 7}
    axes.plot(covered, places, "o", label="some certificate is right", **hollow)
    axes.plot(selected, places, label="the chosen one is", **series(0, joined=False))
    axes.set_yticks(places, names)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.set_xlim(max(-1.9, min(selected) - 10), min(101.9, max(covered) + 10))
    return axes


def accuracy_against_bank_size(pool: Pooled) -> Axes | None:
    """What the first strategies of the bank would have done, worked out from the full pools."""
    rows = pool.mean("bank_curve", ["method", "k"], ["coverage", "vote_accuracy"])
    method = next((m for m in ("sat", *pool.methods) if any(r["method"] == m for r in rows)), None)
    if method is None or len(rows := [row for row in rows if row["method"] == method]) < 2:
        return None
    axes, sizes = canvas("Strategies in the bank", ACCURACY), [row["k"] for row in rows]
    curves = {"coverage": "some certificate is right", "vote_accuracy": "their vote is right"}
    for number, (column, name) in enumerate(curves.items(), 1):
        axes.plot(sizes, [100 * row[column] for row in rows], label=name, **series(number))
    if (best := pool.overall("best_member").accuracy) is not None:
        axes.axhline(100 * best, color=GREY, linestyle=":", label=label("best_member"))
    _draw(axes, sizes[-1:], [pool.overall(method)], series(0, joined=False))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return axes


def demonstrability(pool: Pooled) -> Axes | None:
    rows = [
        r for r in pool.demonstrability() if None not in (r["demonstrability"], r["improvement"])
    ]
    if not rows:
        return None
    axes = canvas("Demonstrability (0.5 is chance)", "Gain over the best\nmember (points)")
    axes.axhline(0, color=GREY, linewidth=0.6)
    axes.axvline(0.5, color=GREY, linewidth=0.6)
    for number, row in enumerate(rows):
        look = series(number, joined=False)
        axes.plot(
            row["demonstrability"],
            100 * row["improvement"],
            label=wrapped(row["benchmark"]),
            **look,
        )
    for found in correlations(rows)[:1]:
        axes.set_title(f"Spearman's ρ = {found['rho']:.2f}, p = {found['p']:.2g}", loc="right")
    axes.margins(0.1)
    return axes


def ablations(pools: Sequence[Pooled]) -> dict[str, Axes | None]:
    """A curve along each swept setting, for each combination of the others."""
    drawn: dict[str, Axes | None] = {}
    for key in pools[0].variant.settings:
        curves = defaultdict(list)
        for pool in pools:
            others = {k: value for k, value in pool.variant.settings.items() if k != key}
            curves[cell_name(f"ablation-{spelled(key)}", others)].append(pool)
        drawn |= {name: _ablation(key, along) for name, along in curves.items() if len(along) > 1}
    return drawn


def _ablation(key: str, pools: Sequence[Pooled]) -> Axes | None:
    """Of the methods, the first, those that the setting moves, and the best member."""
    values = [pool.variant.settings[key] for pool in pools]
    numeric = all(type(value) in (int, float) for value in values)
    places = sorted(
        zip(values if numeric else range(len(pools)), pools, strict=True), key=lambda p: p[0]
    )
    curves = {
        method: [(x, pool.overall(method)) for x, pool in places if method in pool.figures]
        for method in (*(method for pool in pools for method in pool.methods), "best_member")
    }
    kept = (next(iter(curves)), "best_member")
    curves = {
        method: curve
        for method, curve in curves.items()
        if any(figure.accuracy is not None for _, figure in curve)
        and (method in kept or len(curve) < len(pools) or len({f.accuracy for _, f in curve}) > 1)
    }
    if not curves:
        return None
    axes, xs = canvas(key, ACCURACY), [x for x, _ in places]
    gap = min(right - left for left, right in pairwise(xs))
    step = min(0.6 * gap / len(curves), 0.02 * (xs[-1] - xs[0]) if numeric else 0.12)  # parts bars
    for number, (method, curve) in enumerate(curves.items()):
        member = method == "best_member"
        look = series(0 if member else number, hollow=member, joined=numeric)
        shift = step * (number - (len(curves) - 1) / 2)
        _draw(axes, [x + shift for x, _ in curve], [figure for _, figure in curve], look)
    if not numeric:
        names = map(shown_value, values)
        width = max(6, 44 // len(pools))
        axes.set_xticks(xs, [wrapped(name.replace("+", " + "), width) for name in names])
        axes.set_xlim(-0.5, len(pools) - 0.5)
    elif len(xs) <= 8:
        axes.set_xticks(xs, map(canonical, xs))
    return axes


def _look(pool: Pooled, method: str) -> dict[str, Any]:
    if method in pool.methods:
        return series(pool.methods.index(method), joined=False)
    return series(list(pool.figures).index(method), hollow=True, joined=False)


def _draw(axes: Axes, xs: Sequence[float], figures: Sequence[Figure], look: dict[str, Any]) -> None:
    scored = [(x, f) for x, f in zip(xs, figures, strict=True) if f.accuracy is not None]
    for x, figure in scored:
        ends = 100 * (figure.low or 0), 100 * (figure.high or 0)
        axes.plot([x, x], ends, color=look["color"], linewidth=0.6, alpha=0.6, zorder=1.9)
    accuracies = [100 * (figure.accuracy or 0) for _, figure in scored]
    axes.plot([x for x, _ in scored], accuracies, label=wrapped(label(figures[0].method)), **look)
