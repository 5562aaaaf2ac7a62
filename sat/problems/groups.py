"""What makes problems depend on one another, and the groups that follow from it."""

from collections.abc import Iterable, Iterator

from ledger.texts import hash_of
from sat.problems.cells import Cells, cell_at, check_text, is_blank
from sat.problems.columns import ColumnRoles
from sat.problems.problem import Problem, squeezed

DECLARED = "group "  # begins the links that come from `columns.group`


def links_of(problem: Problem, roles: ColumnRoles, cells: Cells) -> Iterator[str]:
    """Names for its passage, its pictures and its group. Problems that share one are related."""
    if roles.group == ():
        return
    if values := _filled(cells, roles.group or ()):
        check_text(link := f"{DECLARED}{'/'.join(roles.group or ())}={'/'.join(values)}")
        yield link
    if passage := squeezed("".join(_filled(cells, roles.passage))):
        yield f"passage {hash_of(passage.encode(errors='replace'))[:8].hex()}"
    for picture in problem.pictures:
        yield f"picture {picture.digest[:8].hex()}"


def join_links(problems: Iterable[list[str]]) -> dict[str, str]:
    """Given each problem's links, maps every link to the first, in sorted order, of its group."""
    parents: dict[str, str] = {}

    def root(link: str) -> str:
        while (parent := parents.setdefault(link, link)) != link:
            parents[link] = parents[parent]  # shortens the path for later searches
            link = parent
        return link

    for links in problems:
        roots = set(map(root, links))
        parents.update(dict.fromkeys(roots, min(roots)))
    return {link: root(link) for link in parents}


def _filled(cells: Cells, names: Iterable[str]) -> list[str]:
    found = (cell_at(cells, name) for name in names)
    return [str(cell).strip() for cell in found if not is_blank(cell)]
