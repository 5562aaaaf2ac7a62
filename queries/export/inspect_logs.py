"""A run as logs that Inspect AI reads: one `.eval` archive for each benchmark and method.

A sample is one answer, and an epoch a repeat. Its messages are what was said, and its events are
the calls, each with all that was sent.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from orjson import dumps, loads

from ledger.files import SIGNATURE, refuse_unsigned, replacing
from ledger.runs import Run
from queries.explain.transcripts import READING_ORDER
from queries.export.inspect_samples import InspectSample, id_of, usage_of
from queries.store.reader import Reader, Record
from sat.core.long_answers import is_long, shortened
from sat.runs import edit_notices

SCORER = "sat"
PROBLEMS_AT_ONCE = 100
SOME_PROBLEMS = "run = $run and benchmark = $benchmark and problem in $ids"
ANSWERS = f"""
    select answers.*, statement, gold, options, openings_read
    from answers
    join problems using (run, benchmark, problem)
    left join (select run, seq, openings_read from answer_given) using (run, seq)
    where {SOME_PROBLEMS} and counted"""
CONTEXT = f"select * from problem_messages where {SOME_PROBLEMS} order by position"
TURNS = f"""
    select problem, repeat, method, path, kind, member, text_id, coalesce(follows, path) as turn
    from replies where {SOME_PROBLEMS} order by {READING_ORDER}"""
CALLS = f"""
    select * exclude (kinds), coalesce(follows, path) as turn,
        [kinds[index::integer] for index in range(len(text_ids))] as part_kinds
    from received
    join (select run, member, model from members) using (run, member)
    join (
        select distinct on (run, path) run, path, messages, text_ids, kinds, tools
        from request_sent
        semi join (from received where {SOME_PROBLEMS}) using (run, path)
    ) using (run, path)
    where {SOME_PROBLEMS} order by seq"""
RESULTS = f"""
    select * from called_tools where {SOME_PROBLEMS} and result_id is not null order by position"""


def write_inspect_logs(reader: Reader, folder: Path) -> list[Path]:
    figures = reader.rows("select * from accuracy where n > 0 order by run, benchmark, method")
    files = [folder / f"{_file_name(figure)}.eval" for figure in figures]
    refuse_unsigned(*files)
    runs = {run.name: run for run in reader.runs}
    together = groupby(
        zip(figures, files, strict=True), lambda pair: (pair[0]["run"], pair[0]["benchmark"])
    )
    for (run, benchmark), pairs in together:
        with ExitStack() as stack:
            logs = {}
            for figure, file in pairs:
                draft = stack.enter_context(replacing(file))
                archive = ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1)
                logs[figure["method"]] = Log(stack.enter_context(archive), runs[run], figure)
            for answer, sample, calls in _samples(reader, runs[run], benchmark):
                logs[answer["method"]].add(answer, sample, calls)
            [about] = reader.rows("select * from runs where run = $run", run=run)
            for log in logs.values():
                log.finish(about)
    return files


def _file_name(figure: Record) -> str:
    words = (re.sub(r"[^A-Za-z0-9]+", "-", figure[k])[:60] for k in ("run", "benchmark", "method"))
    return "_".join([*words, id_of(figure["run"], figure["benchmark"], figure["method"])[:8]])


def _samples(
    reader: Reader, run: Run, benchmark: str
) -> Iterator[tuple[Record, InspectSample, list[Record]]]:
    """Each answer with its calls, which include the shared openings that it is charged for."""
    where = {"run": run.name, "benchmark": benchmark}
    scope = "where run = $run and benchmark = $benchmark"
    [charged] = reader.column("select openings_by_method from setup where run = $run", run=run.name)
    [team] = reader.column("select team from setup where run = $run", run=run.name)
    best = reader.column(f"select member from best_member_chosen {scope}", **where)
    ids = iter(reader.column(f"select distinct problem from answers {scope} order by 1", **where))
    while some := list(islice(ids, PROBLEMS_AT_ONCE)):
        rows = partial(reader.rows, ids=some, **where)
        context, calls = _by(rows(CONTEXT), "problem"), _by(rows(CALLS), "turn")
        turns = _by(rows(TURNS), "problem", "repeat", "method")
        results = _by(rows(RESULTS), "reply")
        for answer in rows(ANSWERS):
            problem, repeat, method = answer["problem"], answer["repeat"], answer["method"]
            by_rule = {"all": team, "best": best, "read": answer["openings_read"] or []}
            alone = [method.removeprefix("member:")] if method not in charged else []
            openers = by_rule.get(charged.get(method), alone)
            openings = [t for t in turns[problem, repeat, "opening"] if t["member"] in openers]
            sample, made = InspectSample(run, answer["statement"], context[problem]), []
            for turn in [*openings, *turns[problem, repeat, method]]:
                if turn["kind"] == "output":
                    sample.add_output(turn)
                for call in calls[turn["turn"]]:
                    sample.add_call(call, results[call["path"]])
                    made.append(call)
            yield answer, sample, made


def _by(rows: list[Record], *columns: str) -> defaultdict[object, list[Record]]:
    grouped, key = defaultdict(list), itemgetter(*columns)
    for row in rows:
        grouped[key(row)].append(row)
    return grouped


class Log:
    """Samples are written as they come, and only their summaries are kept."""

    def __init__(self, archive: ZipFile, run: Run, figure: Record) -> None:
        self._archive, self._run, self._figure = archive, run, figure
        self._summaries: list[Record] = []
        self._last_reply = datetime.fromtimestamp(0, UTC)

    def add(self, answer: Record, sample: InspectSample, calls: Sequence[Record]) -> None:
        self._last_reply = max([self._last_reply, *(each["timestamp"] for each in sample.events)])
        given = answer["answer"]
        score = {
            "value": "C" if answer["correct"] else "N" if given is None else "I",
            "answer": shortened(given) if given and is_long(given) else given,
            "explanation": answer["unanswered_reason"] or answer["feedback"],
        }
        summary = {
            "id": answer["problem"],
            "epoch": answer["repeat"] + 1,
            "uuid": id_of(self._run.digest, answer["seq"]),
            "input": answer["statement"],
            "target": answer["gold"] or "",
            "scores": {} if answer["correct"] is None else {SCORER: score},
            "metadata": {"edited": any(call["edited"] for call in calls)},
            "model_usage": _added((call["model"], usage_of(call)) for call in calls),
        }
        whole = summary | {
            "input": sample.input,
            "choices": answer["options"] or None,
            "messages": sample.messages,
            "output": sample.outputs.get(answer["turn"], {}),
            "events": sample.events,
            "attachments": sample.attachments,
        }
        self._archive.writestr(f"samples/{whole['id']}_epoch_{whole['epoch']}.json", dumps(whole))
        self._summaries.append(summary | {"input": answer["statement"][:1000], "completed": True})

    def finish(self, run: Record) -> None:
        figure, summaries, experiment = self._figure, self._summaries, loads(run["experiment"])
        ids = list(dict.fromkeys(summary["id"] for summary in summaries))
        accuracy = {"accuracy": {"name": "accuracy", "value": figure["accuracy"]}}
        scores = [{"name": SCORER, "scorer": SCORER, "reducer": "mean", "metrics": accuracy}]
        id, began = id_of(run["digest"], figure), run["started_at"].replace(tzinfo=UTC)
        header = {
            "version": 2,
            "status": "success" if run["status"] == "finished" else "cancelled",
            "eval": {
                "eval_id": id,
                "task_id": id,
                "run_id": run["digest"],
                "created": began,
                "task": figure["benchmark"],
                "dataset": {"name": figure["benchmark"], "samples": len(ids), "sample_ids": ids},
                "model": f"{run['run']}/{figure['method']}",
                "solver": figure["method"],
                "config": {"epochs": experiment["evaluate"]["repeats"]},
                "tags": [mark for mark in ("edited", "redone") if run[mark]],
                "metadata": {
                    "run": run["run"],
                    "digest": run["digest"],
                    "notices": edit_notices(self._run),
                    "experiment": experiment,
                },
            },
            "plan": {"name": figure["method"], "steps": [], "config": {}},
            "results": {
                "total_samples": figure["n"] + figure["pending"],
                "completed_samples": figure["n"],
                "scores": [] if figure["accuracy"] is None else scores,
            },
            "stats": {
                "started_at": began,
                "completed_at": max(began, self._last_reply),
                "model_usage": _added(u for each in summaries for u in each["model_usage"].items()),
            },
        }
        self._archive.writestr("summaries.json", dumps(summaries))
        self._archive.writestr("header.json", dumps(header))
        # Not the archive's own comment, since Inspect's viewer cannot open one that has any.
        self._archive.getinfo("header.json").comment = SIGNATURE.encode()


def _added(usages: Iterator[tuple[str, dict[str, int]]]) -> Record:
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for model, usage in usages:
        totals[model].update(usage)
    return {model: dict(total) for model, total in totals.items()}
