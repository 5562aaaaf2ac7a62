"""Wrapped, indented text on a terminal. Nothing in it is read as markup or a control code."""

from textwrap import TextWrapper

from rich.console import Console
from rich.segment import Segment, Segments
from rich.text import Text

from sat.display import printable


class Page:
    def __init__(self) -> None:
        self._console = Console()

    def write(self, *spans: tuple[str, str], indent: int = 0) -> None:
        """One paragraph, from (text, style) pairs."""
        text = Text.assemble(*((printable(words), style) for words, style in spans))
        lines = text.wrap(self._console, self._width(indent))
        for line in lines:
            line.rstrip()
            line.pad_left(indent if line else 0)
        self._console.print(Text("\n").join(lines), soft_wrap=True)

    def quote(self, text: str, style: str = "none", *, indent: int) -> None:
        """A long text in one style, then a blank line. Several times quicker than `write`."""
        margin = " " * indent
        wrapper = TextWrapper(indent + self._width(indent), margin, margin, break_on_hyphens=False)
        wrapped = "\n".join(map(wrapper.fill, printable(text).split("\n")))
        block = Segment(f"{wrapped}\n\n", self._console.get_style(style))
        self._console.print(Segments([block]), crop=False)

    def whole(self, line: str, style: str, *, indent: int) -> None:
        """A line that is there to be copied, and so is never broken."""
        self._console.print(Text(" " * indent + printable(line), style), soft_wrap=True)

    def rule(self, title: str) -> None:
        self._console.rule(Text(printable(title), "bold"), align="left")

    def _width(self, indent: int) -> int:
        return max(self._console.width - indent, 20)
