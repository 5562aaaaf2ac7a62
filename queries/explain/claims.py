"""The shape of an explanation, and printing one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ledger.errors import BadInput, suggest
from queries.explain.terminal import Page
from queries.tables import Format, Table, show
from sat.core.long_answers import shortened


@dataclass(frozen=True)
class Claim:
    """A sentence, the `seq` of each event that supports it, and any text that it quotes."""

    text: str
    events: Sequence[int] = ()
    quote: str = ""
    is_diff: bool = False


@dataclass(frozen=True)
class Section:
    title: str
    claims: Sequence[Claim]


def resolve(kind: str, name: str, known: Iterable[str]) -> str:
    """A name, given whole or by a unique prefix."""
    names = list(dict.fromkeys(known))
    matches = [name] if name in names else [n for n in names if n.startswith(name)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        listed = ", ".join(matches[:12]) + (", …" if len(matches) > 12 else "")
        raise BadInput(f"{name!r} could be any {kind} of: {listed}. Give more of the name.")
    raise BadInput(f"This run has no {kind} named {name!r}. {suggest(name, names)}")


def verdict(answer: str | None, correct: bool | None) -> str:
    if answer is None:
        return "no answer"
    answer = shortened(answer)
    return answer if correct is None else f"{answer} ({'right' if correct else 'wrong'})"


def explain(format: Format, sections: Sequence[Section]) -> None:
    if format is not Format.table:
        rows = [[s.title, c.text, c.quote, list(c.events)] for s in sections for c in s.claims]
        return show(format, Table(["section", "claim", "quote", "events"], rows))

    page = Page()
    for section in sections:
        page.write((section.title, "bold"))
        for claim in section.claims:
            cited = [f"#{seq}" for seq in claim.events]
            citation = f" [{' '.join(cited[:6])}{' …' * (len(cited) > 6)}]" if cited else ""
            page.write((claim.text, ""), (citation, "dim"), indent=2)
            for line in claim.quote.splitlines():
                colour = {"+": "green", "-": "red"}.get(line[:1], "") if claim.is_diff else "cyan"
                page.write((line, colour), indent=6)
        page.write()
    page.write(('#N is an event: sat sql "select * from events where seq = N"', "dim"))
