"""Commands worth trying on a run, with names from that run filled in."""

from pathlib import Path

from ledger.store import ledger_file
from queries.store.reader import Reader
from sat.display import command_line


def tour(reader: Reader, ledger: Path) -> list[str]:
    """For a demo, which has either a learned bank or tools."""
    [run] = (run.name for run in reader.runs)
    commands = _of_a_bank(reader, run) if reader.rows("from bank") else _of_tools(reader, run)
    commands.append(f"report {run} --out report.html")
    where = "" if ledger == ledger_file() else f" --ledger {command_line(str(ledger))}"
    return [f"sat {command}{where}" for command in commands]


def _of_a_bank(reader: Reader, run: str) -> list[str]:
    [strategy] = reader.column(
        "select strategy from bank order by strategy = 'initial', rank limit 1"
    )
    [problem] = reader.column(
        """select problem from pools where method = 'sat'
           order by decided_by = 'verdict' desc, chosen and correct desc, problem limit 1"""
    )
    query = f"select method, member, from_answer, to_answer from flips where run = '{run}' limit 5"
    fork = "--set judge.mode=vote"
    return [
        f"why {strategy} --run {run}",
        f"why --problem {problem} --run {run}",
        f"show {problem} --strategy {strategy} --run {run}",
        f'sql "{query}"',
        f"extract {run} --out {run}-files",
        f"fork {run} {run}-files/experiment.toml --offline {fork}",
        f"diff {run}:sat {run}-fork:sat",
    ]


def _of_tools(reader: Reader, run: str) -> list[str]:
    [problem] = reader.column("select problem from called_tools order by is_error, problem limit 1")
    query = f"select member, arguments, result from tool_calls where run = '{run}' limit 5"
    return [f"show {problem} --run {run}", f'sql "{query}"', f"results {run} --by kind"]
