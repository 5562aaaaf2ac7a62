"""A strategy's page: the claims of `sat why`, each linked to the conversation behind it."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby

from queries.explain.strategies import StrategyExplainer
from queries.store.reader import Reader, Record
from queries.web.report.templating import templates
from queries.web.routes import link, link_to

# Of a reply and its repair, the later is the one that counted.
SOURCES = """
    with said as (
        select benchmark, problem, method, strategy, kind, round, arg_max(path, seq) as path
        from received where method = 'reflection' group by all
    )
    select seq, 'the trial' as what, benchmark, problem, 'trial' as method, strategy, null as path
    from trials
    union all
    select seq, 'the audit', benchmark, problem, method, null, said.path
    from strategy_audited join said using (strategy) where kind = 'audit'
    union all
    select seq, 'the reflection', benchmark, problem, method, null, path
    from strategies join said on problem = source_problem and said.round = strategies.round
    where kind = 'mutations'"""


class StrategyPages:
    def __init__(self, reader: Reader) -> None:
        self._explainer = StrategyExplainer(reader)
        self.names = list(self._explainer.strategies)
        self._sources = {row["seq"]: row for row in reader.rows(SOURCES)}
        training = reader.rows("select benchmark, problem from problems where split = 'train'")
        self._training = {row["problem"]: row for row in training}
        # An id can be any number or word, so it is linked only after the word "problem".
        ids = "|".join(map(re.escape, sorted(self._training, key=len, reverse=True))) or "(?!)"
        self._ids = re.compile(f"({ids})")
        self._mention = re.compile(
            rf"(?:(?<=problem )|(?<=problem: )|(?<=problems: ))((?:(?:{ids})\b(?:, )?)+)|([\w-]+)"
        )

    def page(self, name: str) -> str:
        template = templates().get_template("strategy.html")
        return template.render(name=name, sections=self._explainer.why(name), pages=self)

    def linked(self, text: str, subject: str) -> Iterator[tuple[str, str | None]]:
        """A claim in pieces, each with the address of the problem or strategy that it names."""
        done = 0
        for found in self._mention.finditer(text):
            if found[1]:
                pieces = [
                    (piece, link_to(self._training[piece]) if number % 2 else None)
                    for number, piece in enumerate(self._ids.split(found[1]))
                ]
            elif found[2] != subject and found[2] in self._explainer.strategies:
                pieces = [(found[2], link("strategy", name=found[2]))]
            else:
                continue
            yield from [(text[done : found.start()], None), *pieces]
            done = found.end()
        yield text[done:], None

    def source(self, events: list[int]) -> Record | None:
        """The conversation behind a claim."""
        return self._sources.get(events[0]) if len(events) == 1 else None

    @staticmethod
    def changes(diff: str) -> Iterator[tuple[str, str]]:
        """A diff of lines as one text, in pieces that are kept (span), `del` or `ins`."""
        for kept, run in groupby(diff.split("\n"), lambda line: line[:1] not in ("+", "-")):
            lines = list(run)
            if kept:
                yield "span", "".join(f"{line[2:]}\n" for line in lines)
                continue
            old, new = (
                re.findall(r"\w+ ?|\W ?", "".join(f"{s[2:]}\n" for s in lines if s[0] == sign))
                for sign in "-+"
            )
            for tag, a, b, c, d in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
                if a < b:
                    yield "span" if tag == "equal" else "del", "".join(old[a:b])
                if c < d and tag != "equal":
                    yield "ins", "".join(new[c:d])
