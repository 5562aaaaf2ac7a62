"""Where a scatter plot's points, ticks and labels go. The template draws them."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from queries.web.plots import Point, Scatter

LEFT, RIGHT, TOP, BOTTOM = 46, 14, 28, 46
LETTER, LINE, GAP = 7.2, 15, 9  # a label's size, and its distance from its point
DOT = 12
LONGEST_LABEL = 24


class Box(NamedTuple):
    """A rectangle, placed by its centre."""

    x: float
    y: float
    width: float
    height: float

    def distance(self, label: "Box") -> float:
        """From this centre to the label's nearer end."""
        return math.hypot(abs(label.x - self.x) - label.width / 2, label.y - self.y)

    def overlaps(self, other: "Box") -> bool:
        return (
            2 * abs(self.x - other.x) < self.width + other.width
            and 2 * abs(self.y - other.y) < self.height + other.height
        )


class Mark(NamedTuple):
    point: Point
    dot: Box
    text: str
    label: Box
    covers: int  # how many earlier dots it would hide; if any, it is drawn as a ring around them


class Canvas:
    """A plot at one size. Text must not shrink with the screen, so a phone gets its own."""

    def __init__(self, plot: Scatter, width: int, height: int) -> None:
        self.plot = plot
        self.left, self.right, self.top, self.bottom = LEFT, width - RIGHT, TOP, height - BOTTOM

    def x(self, value: float) -> float:
        return self.plot.x.position(value, self.left + GAP, self.right - GAP)

    def y(self, value: float) -> float:
        return self.plot.y.position(value, self.bottom, self.top)

    def marks(self) -> Iterator[Mark]:
        """Each label takes the nearest place that covers no point and no earlier label."""
        dots = [Box(self.x(point.x), self.y(point.y), DOT, DOT) for point in self.plot.points]
        taken = list(dots)
        for number, (point, dot) in enumerate(zip(self.plot.points, dots, strict=True)):
            long = len(point.name) > LONGEST_LABEL
            text = f"{point.name[:8]}…{point.name[9 - LONGEST_LABEL :]}" if long else point.name
            best, lowest = dot, math.inf
            for place in sorted(self._places(dot, len(text) * LETTER), key=dot.distance):
                if dot.distance(place) >= lowest:
                    break
                if (cost := _cost(place, dot, dots, taken)) < lowest:
                    best, lowest = place, cost
            taken.append(best)
            covers = sum(math.dist(dot[:2], other[:2]) < DOT / 2 for other in dots[:number])
            yield Mark(point, dot, text, best, covers)

    def _places(self, dot: Box, width: float) -> Iterator[Box]:
        for lines, away, side in product(range(-12, 13), (GAP, 3 * GAP, 6 * GAP), (1, -1)):
            x, y = dot.x + side * (away + width / 2), dot.y + lines * LINE
            inside = self.left <= x - width / 2 and x + width / 2 <= self.right + RIGHT
            if inside and self.top - GAP <= y <= self.bottom - LINE / 2:
                yield Box(round(x, 1), round(y, 1), width, LINE - 1)
        yield Box((self.left + self.right) / 2, dot.y - LINE, width, LINE - 1)


def _cost(label: Box, dot: Box, dots: Sequence[Box], taken: Sequence[Box]) -> float:
    """Covering anything is worst. Next is seeming to belong to another dot."""
    across = math.copysign(abs(label.x - dot.x) - label.width / 2, label.x - dot.x)
    down = label.y - dot.y
    line = [Box(dot.x + across * n / 5, dot.y + down * n / 5, 1, 1) for n in range(2, 6)]
    near = label._replace(width=label.width + 2 * GAP, height=label.height + GAP)
    others = [other for other in dots if other is not dot]
    mistakable = sum(near.overlaps(o) or any(map(o.overlaps, line)) for o in others)
    return 1000 * sum(map(label.overlaps, taken)) + 40 * mistakable + dot.distance(label)
