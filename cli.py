"""The `sat` command. Each command parses, calls the packages and prints.

Imports are inside the commands, so that each pays only for what it uses.
"""

import gc
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from dataclasses import asdict
from enum import StrEnum
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer
from typer import Argument, Option
from typer.core import TyperGroup

from ledger.errors import BadInput, SatError
from queries.tables import Format, Table, show
from sat.display import command_line, counted, follow, tell, to_stderr

if TYPE_CHECKING:
    from ledger.runs import Run
    from replays import ReplayOutcome, RunOutcome
    from replays.plan.plan import Plan

STOPPED, INTERRUPTED = 3, 130
Recorded = TypeVar("Recorded", bound="RunOutcome")


class Commands(TyperGroup):
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        """Refuse an option given twice, where the parser would keep the last in silence."""
        name, command, rest = super().resolve_command(ctx, args)
        if command:
            parser = command.make_parser(command.context_class(command, ctx, name))
            *_, given = parser.parse_args(list(rest))
            for option in given:
                if given.count(option) > 1 and not option.multiple:
                    raise BadInput(f"`sat {name}` takes one {option.opts[0]}. Give it once.")
        return name, command, rest


EPILOG = """
    Every command takes `--ledger FILE`. The default is `$SAT_LEDGER`, or else `sat.db`. Commands
    that only read also accept a bundle there. The start of a strategy's or a problem's name is
    enough. Caches and downloads are kept in `$SAT_CACHE`, or else in your user cache folder, and
    are safe to delete.

    The exit code is 0 when done, 1 if a check failed, 2 for bad input, 3 if a run had to stop, and
    130 if it was interrupted. After the last two, the same command resumes the run.
"""

app = typer.Typer(
    cls=Commands,
    help="Run Self-Organizing Agent Team experiments, replay them offline, and query them in SQL.",
    epilog=EPILOG,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


class Demo(StrEnum):
    team = "team"
    tools = "tools"


class Preset(StrEnum):
    local = "local"
    math = "math"
    knowledge = "knowledge"
    code = "code"
    rubric = "rubric"
    tools = "tools"


LedgerFile = Annotated[
    Path | None, Option("--ledger", metavar="FILE", help="Default: $SAT_LEDGER, or sat.db.")
]
ExperimentFile = Annotated[Path, Argument(metavar="FILE", help="The experiment file.")]
BundleFile = Annotated[Path, Argument(metavar="BUNDLE", help="A file that `sat export` wrote.")]
RunArgument = Annotated[
    str | None, Argument(metavar="[RUN]", help="Default: the latest experiment.")
]
RunOption = Annotated[
    str | None, Option("--run", metavar="RUN", help="Default: the latest experiment.")
]
SomeRuns = Annotated[list[str] | None, Option("--run", metavar="RUN", help="Default: every run.")]
Overrides = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a key of the experiment.")
]
Moved = Annotated[bool, Option("--moved", help="A changed address is the same server, moved.")]
Reuse = Annotated[bool, Option("--reuse", help="Buy no reply that the ledger already holds.")]
NoWait = Annotated[bool, Option("--no-wait", help="Exit 3 while batches are outstanding.")]
Digest = Annotated[str | None, Option(metavar="D", help="A published digest that it must have.")]
OwnMethods = Annotated[
    list[str] | None,
    Option("--method", metavar="NAME=FILE.py:FUNCTION", help="The code of a method of your own."),
]
BenchmarkName = Annotated[str | None, Option(metavar="NAME", help="Only in this benchmark.")]
Repeat = Annotated[int | None, Option(metavar="N", help="Only this repeat, from 0.")]
LearnedIn = Annotated[str | None, Option("--run", metavar="RUN", help="Take its bank.")]
Port = Annotated[int | None, Option(metavar="N", min=0, max=65535, help="0 takes a free one.")]
Formatted = Annotated[Format, Option("--format", help="How to print it.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        _say(f"sat {version('sat-ledger')}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def demo(
    which: Annotated[
        Demo,
        Argument(metavar="[team|tools]", help="A team that learns, or models that run Python."),
    ] = Demo.team,
    ledger: LedgerFile = None,
    format: Formatted = Format.table,
) -> None:
    """Import a real recorded experiment, replay it offline, and show its results."""
    import replays
    from queries.analysis.result_tables import result_tables
    from queries.explain.tour import tour
    from queries.store.reader import read
    from replays.demo import ABOUT, import_demo

    file, name = import_demo(ledger, which)
    _say(f"{ABOUT[which]}\n{replays.replay(name, ledger=file)}\n", format)
    with read(file, name) as reader:
        show(format, *result_tables(reader, format))
        _say("\n  ".join(["\nTry these next:", *tour(reader, file)]), format)


@app.command()
def init(
    preset: Annotated[
        Preset, Option(help="For Ollama: local, tools, code or rubric. Or the paper's teams.")
    ] = Preset.local,
    out: Annotated[Path, Option(metavar="DIR", help="Where to write it.")] = Path(),
    ledger: LedgerFile = None,
) -> None:
    """Write a commented experiment.toml that runs as it is."""
    from sat.presets import write_preset

    file = write_preset(preset, out)
    word = command_line(str(file))
    _say(f"Wrote {file}. Next: sat plan {word}, sat run {word} --smoke, then sat run {word}.")


@app.command()
def prompts(
    out: Annotated[Path, Option(metavar="DIR", help="Where to write them.")] = Path("prompts"),
    ledger: LedgerFile = None,
) -> None:
    """Write the default prompts, to edit and name under [prompts]."""
    from sat.files import write_new
    from sat.prompts import whole_prompts

    write_new(out, {f"{name}.txt": f"{text}\n" for name, text in whole_prompts().items()})
    _say(f'Wrote the prompts. To use one, add under [prompts]: turn = "{out.as_posix()}/turn.txt"')


@app.command()
def plan(
    file: ExperimentFile,
    parent: Annotated[str | None, Option("--from", metavar="RUN", help="As a fork of RUN.")] = None,
    reuse: Reuse = False,
    like: Annotated[
        str | None, Option(metavar="RUN", help="Go by this run. Default: the parent or smoke test.")
    ] = None,
    moved: Moved = False,
    overrides: Overrides = None,
    ledger: LedgerFile = None,
    format: Formatted = Format.table,
) -> None:
    """Estimate calls, tokens and dollars, and show one prompt. Calls nothing."""
    from replays.plan.plan import plan

    planned = plan(file, ledger, overrides or (), parent, like=like, moved=moved, reuse=reuse)
    _planned(planned, format)


@app.command()
def run(
    file: ExperimentFile,
    smoke: Annotated[bool, Option("--smoke", help="A separate tiny run of every part.")] = False,
    reuse: Reuse = False,
    shard: Annotated[
        str | None, Option(metavar="I/N", help="Every Nth seed, in a ledger of its own.")
    ] = None,
    no_wait: NoWait = False,
    moved: Moved = False,
    overrides: Overrides = None,
    ledger: LedgerFile = None,
) -> None:
    """Run an experiment or a sweep, or resume it."""
    import replays
    from replays.recording.shards import shard_ledger

    if shard and not ledger:
        to_stderr(f"This shard's ledger is {(ledger := shard_ledger(shard))}.")
    outcome = _recorded(
        ledger,
        lambda: replays.run(
            file,
            ledger=ledger,
            overrides=overrides or (),
            moved=moved,
            smoke=smoke,
            reuse=reuse,
            shard=shard,
            wait=not no_wait,
        ),
    )
    if smoke or sys.stdout.isatty():
        results([outcome.name], ledger)


@app.command()
def fork(
    parent: Annotated[str, Argument(metavar="RUN", help="The run whose replies are reused.")],
    file: ExperimentFile,
    offline: Annotated[bool, Option("--offline", help="Stop rather than call a model.")] = False,
    no_wait: NoWait = False,
    edit: Annotated[
        list[str] | None, Option(metavar="PATH=TEXTFILE", help="Put this text in place of a reply.")
    ] = None,
    redo: Annotated[
        list[str] | None, Option(metavar="GLOB", help="Ask the matching steps again.")
    ] = None,
    moved: Moved = False,
    overrides: Overrides = None,
    ledger: LedgerFile = None,
) -> None:
    """Run a changed experiment, paying only for what changed."""
    import replays
    from replays.reuse.edits import read_edits

    _recorded(
        ledger,
        lambda: replays.fork(
            parent,
            file,
            ledger=ledger,
            overrides=overrides or (),
            offline=offline,
            moved=moved,
            wait=not no_wait,
            edits=read_edits(edit or ()),
            redo=redo or (),
        ),
    )


@app.command()
def label(
    file: Annotated[
        Path, Argument(metavar="FILE", help="Or caving, lost_idea or unchecked_claim.")
    ],
    run: RunOption = None,
    plan: Annotated[bool, Option("--plan", help="Price it, and call nothing.")] = False,
    against: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Compare with your own labels.")
    ] = None,
    reuse: Reuse = False,
    moved: Moved = False,
    overrides: Overrides = None,
    ledger: LedgerFile = None,
    format: Formatted = Format.table,
) -> None:
    """Have a model read a run's conversations, and answer one question about each."""
    from queries.analysis.labels import label_tables, read_own_labels, talks
    from queries.store.reader import read
    from replays import api
    from replays.plan.labelling import plan_labelling
    from replays.recording.labelling import prepare_labelling
    from sat.labelling import read_label_file

    asked = read_label_file(file, overrides or ())
    with ExitStack() as stack:
        with read(ledger, run) as reader:
            own = read_own_labels(reader, against, asked.labels) if against else None
            found = reader.ledger, reader.runs[0], talks(reader, asked)
            setup = stack.enter_context(prepare_labelling(asked, file.parent, *found))
        if plan:
            return _planned(plan_labelling(setup), format)
        _recorded(ledger, lambda: api.label(setup, ledger, moved=moved, reuse=reuse), format)
    with read(ledger, setup.title, sweeps=True) as reader:
        show(format, *label_tables(reader, format, own))


@app.command()
def solve(
    experiment: Annotated[Path, Option(metavar="FILE", help="Gives the team and the bank.")],
    question: Annotated[str | None, Argument(metavar="[QUESTION]")] = None,
    option: Annotated[list[str] | None, Option(metavar="TEXT", help="One per choice.")] = None,
    file: Annotated[Path | None, Option(metavar="QUESTIONS", help="One question a row.")] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Their answers, as JSONL.")] = None,
    method: Annotated[str | None, Option(metavar="NAME", help="Or a member. Default: sat.")] = None,
    run: LearnedIn = None,
    overrides: Overrides = None,
    ledger: LedgerFile = None,
    format: Formatted = Format.table,
) -> None:
    """Put a question, or a file of them, to a team. All of it is recorded."""
    import replays
    from sat.core.long_answers import shortened

    how: dict[str, Any] = {"overrides": overrides or (), "learned_in": run, "method": method}
    if file and question is None and not option:
        solve_file = partial(replays.solve_file, file, experiment, out=out, ledger=ledger, **how)
        solved = _recorded(ledger, solve_file, format)
        if out:
            return _say(f"Wrote the answers to {out}.", format)
        return show(format, Table.of([given.row for given in solved]))
    if question is None or file or out:
        raise BadInput("Give a QUESTION, with any --option; or --file QUESTIONS, with any --out.")
    ask = partial(replays.solve, question, experiment, options=option or (), ledger=ledger, **how)
    given = _recorded(ledger, ask, format)
    if format is not Format.table:
        return show(format, Table.of([given.row]))
    _say(f"\n{given.text}\n\n{given.method} answers: {shortened(given.answer or '(nothing)')}")
    _say(f"For the reasons: sat why --problem {given.id} --run {command_line(given.name)}")


@app.command()
def serve(
    file: ExperimentFile,
    port: Port = None,
    host: Annotated[str, Option(metavar="H", help="Others need SAT_SERVE_KEY.")] = "127.0.0.1",
    run: LearnedIn = None,
    overrides: Overrides = None,
    ledger: LedgerFile = None,
) -> None:
    """Serve a team through OpenAI's protocol. Each method, and each member, is a model."""
    import replays

    how: dict[str, Any] = {"overrides": overrides or (), "learned_in": run, "ledger": ledger}
    with _abandoning(ledger, "Asking again pays only for what is missing."):
        replays.serve(file, host=host, port=port, ready=_say, **how)


@app.command()
def replay(
    run: RunArgument = None,
    regrade: Annotated[bool, Option("--regrade", help="List grades that would change.")] = False,
    method: OwnMethods = None,
    experiment: Annotated[
        Path | None, Option(metavar="FILE", help="Run its code against the recorded replies.")
    ] = None,
    overrides: Overrides = None,
    ledger: LedgerFile = None,
    format: Formatted = Format.table,
) -> None:
    """Reconstruct a run offline, checking every request and decision."""
    import replays

    code: dict[str, Any] = {"experiment": experiment, "overrides": overrides or ()}
    outcome = replays.replay(run, ledger=ledger, regrade=regrade, methods=_by_name(method), **code)
    _say(str(outcome), format)
    if regrade:
        _regraded(outcome, format)
    elif format.is_data:
        show(format, Table.of([asdict(outcome)]))


@app.command()
def verify(
    run: RunArgument = None,
    digest: Digest = None,
    every: Annotated[bool, Option("--all", help="Every run in the ledger.")] = False,
    ledger: LedgerFile = None,
) -> None:
    """Check a run's hash chain and texts."""
    from ledger import chain
    from ledger.bundles import ledger_or_bundle
    from sat.runs import chosen, runs_of

    with ledger_or_bundle(ledger) as book:
        for subject in book.runs() if every else [chosen(book, run, hidden=True)]:
            _say(chain.attest(subject, digest))
            _mention_edits(runs_of(subject))


@app.command()
def check(
    bundle: BundleFile,
    digest: Digest = None,
    method: OwnMethods = None,
    ledger: LedgerFile = None,
    format: Formatted = Format.table,
) -> None:
    """For a reviewer: verify, replay and regrade a bundle, and show its results."""
    from ledger.bundles import ledger_or_bundle, read_header
    from queries.analysis.result_tables import result_tables
    from queries.store.reader import reader_of
    from replays.api import replay_in
    from replays.replaying import limits_of_proof

    read_header(bundle)
    with ledger_or_bundle(bundle) as book:
        outcome = replay_in(book, None, _by_name(method), regrade=True, digest=digest)
        _say(str(outcome), format)
        _regraded(outcome, format, listed=not format.is_data)
        with reader_of(book, None, sweeps=True) as reader:
            show(format, *result_tables(reader, format))
    _say(limits_of_proof(digest_given=digest is not None), format)


@app.command()
def runs(
    watch: Annotated[bool, Option("--watch", help="Follow those running, until they end.")] = False,
    every: Annotated[bool, Option("--all", help="Hidden runs too.")] = False,
    ledger: LedgerFile = None,
    format: Formatted = Format.table,
) -> None:
    """List the runs: running, stopped and why, or finished."""
    from ledger.bundles import ledger_or_bundle
    from queries.analysis.listings import list_runs

    if watch:
        from replays.recording import watch as watching

        follow(watching.watch(ledger))
    with ledger_or_bundle(ledger) as book:
        show(format, list_runs(book, format, hidden=every))


@app.command()
def hide(
    run: Annotated[str, Argument(metavar="RUN", help="A run, a sweep, or part of one.")],
    undo: Annotated[bool, Option("--undo", help="List it again.")] = False,
    ledger: LedgerFile = None,
) -> None:
    """Take a run out of listings and defaults. Nothing is deleted."""
    from ledger.hiding import hide

    hidden = counted(len(hide(ledger, run, hidden=not undo)), "run")
    _say(f"Brought back {hidden}." if undo else f"Hid {hidden}. `sat runs --all` lists them all.")


@app.command()
def results(
    runs: Annotated[list[str] | None, Argument(metavar="[RUN]...")] = None,
    ledger: LedgerFile = None,
    format: Formatted = Format.table,
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="Break it down by a column of the problem file.")
    ] = None,
) -> None:
    """Show accuracy with intervals, cost, and demonstrability."""
    from queries.analysis.result_tables import result_tables
    from queries.store.reader import read

    names: Sequence[str | None] = runs or [None]
    with read(ledger, *names, sweeps=True) as reader:
        show(format, *result_tables(reader, format, by))


@app.command("show")
def show_problem(
    problem: Annotated[str, Argument(metavar="PROBLEM", help="Its id, or the start of it.")],
    benchmark: BenchmarkName = None,
    repeat: Repeat = None,
    method: Annotated[str | None, Option(metavar="NAME", help="Only this method.")] = None,
    strategy: Annotated[str | None, Option(metavar="NAME", help="Only this strategy.")] = None,
    member: Annotated[str | None, Option(metavar="NAME", help="Only this member.")] = None,
    sent: Annotated[bool, Option("--sent", help="Also show exactly what was sent.")] = False,
    reasoning: Annotated[bool, Option("--reasoning", help="Also any recorded reasoning.")] = False,
    run: RunOption = None,
    ledger: LedgerFile = None,
    format: Formatted = Format.table,
) -> None:
    """Show the conversations on one problem."""
    from queries.explain.problems import find_problem
    from queries.explain.transcripts import Filters, print_transcript, transcript
    from queries.store.reader import read
    from sat.runs import holder_of

    with read(ledger, run or holder_of(ledger, problem)) as reader:
        found = find_problem(reader, problem, benchmark)
        filters = Filters(repeat, method, strategy, member)
        turns = transcript(reader, found, filters, sent=sent, reasoning=reasoning)
        print_transcript(format, found, turns)
        _mention_edits(reader.runs, format)


@app.command()
def why(
    strategy: Annotated[str | None, Argument(metavar="[STRATEGY]", help="Or its start.")] = None,
    problem: Annotated[str | None, Option(metavar="ID", help="Explain this problem.")] = None,
    stability: Annotated[
        bool, Option("--stability", help="Say whether the picks would be made again.")
    ] = False,
    benchmark: BenchmarkName = None,
    repeat: Repeat = None,
    run: RunOption = None,
    ledger: LedgerFile = None,
    format: Formatted = Format.table,
) -> None:
    """Explain why a strategy is or is not in the bank, or why an answer was chosen."""
    from queries.explain.claims import explain
    from queries.explain.problems import why_problem
    from queries.explain.stability import stability_table
    from queries.explain.strategies import StrategyExplainer
    from queries.store.reader import read
    from sat.runs import holder_of

    if [strategy is not None, problem is not None, stability].count(True) != 1:
        raise BadInput(
            'Give a STRATEGY, --problem ID or --stability. `sat sql "from strategies"` lists them.'
        )
    with read(ledger, run or holder_of(ledger, problem)) as reader:
        if stability:
            show(format, stability_table(reader, format))
        elif problem is not None:
            explain(format, why_problem(reader, problem, benchmark, repeat))
        else:
            explain(format, StrategyExplainer(reader).why(str(strategy)))
        _mention_edits(reader.runs, format)


@app.command()
def diff(
    first: Annotated[str, Argument(metavar="RUN[:METHOD]")],
    second: Annotated[str | None, Argument(metavar="[RUN[:METHOD]]")] = None,
    problems: Annotated[bool, Option("--problems", help="List those that changed.")] = False,
    turns: Annotated[bool, Option("--turns", help="List where conversations diverged.")] = False,
    ledger: LedgerFile = None,
    format: Formatted = Format.table,
) -> None:
    """Compare runs, sweeps or methods: settings, bank, and the paired difference."""
    from queries.analysis.diff import diff

    show(format, *diff(ledger, first, second, format, problems=problems, turns=turns))


@app.command()
def sql(
    query: Annotated[str | None, Argument(metavar="[QUERY]", help="Or - for stdin.")] = None,
    file: Annotated[Path | None, Option(metavar="FILE", help="Read the query from here.")] = None,
    run: SomeRuns = None,
    ledger: LedgerFile = None,
    format: Formatted = Format.table,
) -> None:
    """Query the views with DuckDB. Without a query, list them and their columns."""
    from queries.analysis.listings import list_views
    from queries.store.reader import read

    if file:
        query = file.read_text(encoding="utf-8-sig")
    elif query == "-" or (query is None and not sys.stdin.isatty()):
        query = _piped_in(wait_s=None if query else 0.5)
    if not query:
        return show(format, *list_views(format))
    with read(ledger, *(run or ()), sweeps=True) as reader:
        show(format, reader.table(query))
        _mention_edits(reader.runs, format)


@app.command()
def report(
    run: RunArgument = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Default: report.html.")] = None,
    figures: Annotated[
        Path | None, Option(metavar="DIR", help="Write the plots, as SVG and PDF.")
    ] = None,
    max_mb: Annotated[float, Option(metavar="MB", help="Transcripts stop at this size.")] = 50,
    problem: Annotated[
        list[str] | None, Option(metavar="ID", help="Hold its transcripts, whatever the size.")
    ] = None,
    ledger: LedgerFile = None,
) -> None:
    """Write a run or a sweep as one HTML page that needs no network, or write its figures."""
    from ledger.bundles import ledger_or_bundle
    from queries.web.report.writing import write_reports

    with ledger_or_bundle(ledger) as book:
        _say("\n".join(write_reports(book, run, out, figures, max_mb, problem or ())))


@app.command()
def view(
    run: Annotated[str | None, Argument(metavar="[RUN]", help="Default: every run.")] = None,
    port: Port = None,
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = True,
    ledger: LedgerFile = None,
) -> None:
    """Read every run in a browser, even while it is being written."""
    from queries.web.viewer import viewing

    with viewing(ledger, run, port) as viewer:
        _say(viewer.address)
        to_stderr("Serving this machine only, and changing nothing. Ctrl-C stops it.")
        viewer.serve(browser=browser)


@app.command()
def bank(run: RunArgument = None, ledger: LedgerFile = None) -> None:
    """Print a run's bank as an editable file that evaluate.bank loads."""
    from ledger.bundles import ledger_or_bundle
    from replays.recording.record import Recording
    from sat.runs import chosen_run, edit_notices

    with ledger_or_bundle(ledger) as book:
        source = chosen_run(book, run)
        comments = "".join(f"# {' '.join(notice.split())}\n" for notice in edit_notices(source))
        _say(comments + Recording(source).frozen_bank().to_toml().rstrip())


@app.command()
def extract(
    out: Annotated[Path, Option(metavar="DIR", help="Where to write the files.")],
    run: RunArgument = None,
    ledger: LedgerFile = None,
) -> None:
    """Write a run's experiment file, problems and prompts, ready to edit and fork.

    It says which hosts and key variables the file names. Read that before you run someone else's.
    """
    from ledger.bundles import ledger_or_bundle
    from replays.extract import extract
    from sat.runs import chosen_run

    with ledger_or_bundle(ledger) as book:
        notes = extract(chosen_run(book, run), out)
    _say("\n".join([f"Wrote {out / 'experiment.toml'}, with its problems and prompts.", *notes]))


@app.command()
def export(
    file: Annotated[Path | None, Argument(metavar="[FILE]", help="The bundle to write.")] = None,
    parquet: Annotated[Path | None, Option(metavar="DIR", help="Write every view here.")] = None,
    inspect: Annotated[
        Path | None, Option(metavar="DIR", help="Write logs for Inspect AI here.")
    ] = None,
    run: RunOption = None,
    ledger: LedgerFile = None,
) -> None:
    """Write a run or a sweep as a self-contained bundle, as Parquet, or for Inspect AI."""
    from ledger import bundles
    from sat.runs import chosen, chosen_runs

    if not (file or parquet or inspect):
        raise BadInput("Name a bundle, as in `sat export run.sat`, or use --parquet or --inspect.")
    if file:
        with bundles.ledger_or_bundle(ledger) as book:
            header = bundles.export(chosen(book, run, hidden=True), file)
        _say(f"Wrote {header.subject} to {file}: digest {header.digest}.")
    if parquet:
        from queries.export.parquet import write_parquet
        from queries.store.reader import read

        with read(ledger, run, sweeps=True) as reader:
            _say(f"Wrote {counted(len(write_parquet(reader, parquet)), 'view')} to {parquet}.")
    if inspect:
        from queries.export.inspect_logs import write_inspect_logs
        from queries.store.reader import read

        with read(ledger, run, sweeps=True) as reader:
            logs = counted(len(write_inspect_logs(reader, inspect)), "log")
        _say(f"Wrote {logs}. To open them: inspect view --log-dir {command_line(str(inspect))}")
    with bundles.ledger_or_bundle(ledger) as book:
        _mention_edits(chosen_runs(book, run))


@app.command("import")
def import_(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Bundles, or other ledgers.")],
    name: Annotated[str | None, Option("--as", metavar="NAME", help="Its name here.")] = None,
    ledger: LedgerFile = None,
) -> None:
    """Add the runs of bundles or of other ledgers to this one.

    Shards join into one sweep. A run that is here already gains only the events that it lacks.
    Another ledger's run whose name is taken becomes NAME-2.
    """
    from ledger.merging import import_file
    from ledger.store import digests, ledger_file, reading
    from sat.totals import store_all_totals

    if name and len(files) > 1:
        raise BadInput("--as names one run or sweep. Import the files one at a time.")
    before = digests(ledger_file(ledger))
    for file in files:
        _say("\n".join(import_file(file, ledger, name)))
    store_all_totals(ledger)
    with reading(ledger) as book:
        _mention_edits([run for run in book.runs() if before.get(run.name) != run.digest])


def _say(message: str, format: Format = Format.table) -> None:
    """Words for people, kept out of the way when stdout is data."""
    tell(message, sys.stderr if format.is_data else sys.stdout)


def _mention_edits(runs: Sequence["Run"], format: Format = Format.table) -> None:
    from sat.runs import edit_notices

    for notice in edit_notices(*runs):
        tell(notice, sys.stdout if format is Format.table else sys.stderr)


def _planned(plan: "Plan", format: Format) -> None:
    show(format, Table.of([asdict(n) if format.is_data else n.shown() for n in plan.lines]))
    _say("\n".join(["", *plan.notes]), format)


def _recorded(
    ledger: Path | None, record: Callable[[], Recorded], format: Format = Format.table
) -> Recorded:
    """Return a finished run's outcome. For any other, say how to resume, and exit."""

    def resume(*, interrupted: bool, over_budget: bool = False) -> str:
        """Only a fork that stopped for want of a call is told to go online."""
        again = [word for word in sys.argv[1:] if interrupted or word != "--offline"]
        if over_budget:
            again = _with_setting(again, "budget_usd", "HIGHER_CAP")
        return f"To {'try again' if '--smoke' in again else 'resume'}: sat {command_line(*again)}"

    # What users' code prints must not end up in data.
    with _abandoning(ledger, resume(interrupted=True)), redirect_stdout(sys.stderr):
        outcome = record()
    if not outcome.finished:
        advice = resume(interrupted=outcome.interrupted, over_budget=outcome.over_budget)
        to_stderr(f"{outcome}\n{advice}")
        raise typer.Exit(INTERRUPTED if outcome.interrupted else STOPPED)
    _say(str(outcome), format)
    return outcome


def _with_setting(words: list[str], key: str, value: str) -> list[str]:
    """A command line that sets the key to this value, and to no other."""
    changed = [re.sub(rf"^((--set=)?{key}=).*", rf"\g<1>{value}", word) for word in words]
    return changed if changed != words else [*words, "--set", f"{key}={value}"]


@contextmanager
def _abandoning(ledger: Path | None, advice: str) -> Iterator[None]:
    """What a second Ctrl-C does."""
    from ledger.store import checkpoint

    try:
        yield
    except KeyboardInterrupt:
        checkpoint(ledger)
        to_stderr(f"Abandoned the calls in flight; all else is saved. {advice}")
        os._exit(INTERRUPTED)  # at once, whatever the recording thread is in the middle of


def _regraded(outcome: "ReplayOutcome", format: Format, *, listed: bool = True) -> None:
    changes = [asdict(change) for change in outcome.grade_changes]
    _say(f"Today's graders would change {counted(len(changes), 'grade')}.\n", format)
    if listed and (changes or format.is_data):
        show(format, Table.of(changes))


def _piped_in(wait_s: float | None) -> str:
    """A parent process often leaves stdin open with nothing on it, and Windows cannot poll it."""
    first: SimpleQueue[bytes] = SimpleQueue()
    Thread(target=lambda: first.put(os.read(sys.stdin.fileno(), 1)), daemon=True).start()
    with suppress(Empty):
        return (first.get(timeout=wait_s) + sys.stdin.buffer.read()).decode("utf-8-sig")
    return ""


def _by_name(assignments: list[str] | None) -> dict[str, str]:
    return {name: code for name, _, code in (a.partition("=") for a in assignments or ())}


def main() -> None:
    gc.set_threshold(50_000)  # a run makes many short-lived objects, and few cycles
    # Or each of NumPy's and SciPy's idle threads spins for a tenth of a second on being imported.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="sat")
    except SatError as error:
        to_stderr(f"Error: {error}")
        sys.exit(error.exit_code)
    except RuntimeError as error:
        if str(error) != "Query interrupted":  # which is how DuckDB reports Ctrl-C
            raise
        sys.exit(INTERRUPTED)
    except (OSError, UnicodeError) as error:
        to_stderr(f"Error: {error}. Check the path, its permissions and encoding, and free space.")
        sys.exit(BadInput.exit_code)


if __name__ == "__main__":
    main()
