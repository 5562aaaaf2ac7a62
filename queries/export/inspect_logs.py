"""A run as logs that Inspect AI reads: one `.eval` archive for each benchmark and method.

A sample is one answer, and an epoch a repeat. Its messages are what was said, and its events are
the calls, each with all that was sent.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from itertools import groupby, islice
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from orjson import dumps, loads

from ledger.files import SIGNATURE, refuse_unsigned, replacing
from ledger.runs import Run
from ledger.texts import hash_of
from queries.explain.transcripts import READING_ORDER
from queries.store.reader import Reader, Record
from sat.core.long_answers import is_long, shortened
from sat.runs import edit_notices

SCORER = "sat"
PROBLEMS_AT_ONCE = 100
STOP_REASONS = {
    "stop": "stop",
    "length": "max_tokens",
    "context_overflow": "model_length",
    "refusal": "content_filter",
    "moderation": "content_filter",
}
ANSWERS = """
    select * from answers join problems using (run, benchmark, problem)
    where run = $run and benchmark = $benchmark and problem in $ids and counted"""
CALLS = f"""
    select * from replies
    join (select run, member, model from members) using (run, member)
    join (
        select run, path, any_value(messages) as messages, any_value(text_ids) as text_ids
        from request_sent group by run, path
    ) using (run, path)
    where run = $run and benchmark = $benchmark and problem in $ids order by {READING_ORDER}"""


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
            for answer, calls in _answers(reader, run, benchmark):
                logs[answer["method"]].add(answer, calls)
            [about] = reader.rows("select * from runs where run = $run", run=run)
            for log in logs.values():
                log.finish(about)
    return files


def _file_name(figure: Record) -> str:
    words = (re.sub(r"[^A-Za-z0-9]+", "-", figure[k])[:60] for k in ("run", "benchmark", "method"))
    return "_".join([*words, _id(figure["run"], figure["benchmark"], figure["method"])[:8]])


def _id(*names: object) -> str:
    return hash_of(repr(names).encode()).hex()


def _answers(reader: Reader, run: str, benchmark: str) -> Iterator[tuple[Record, list[Record]]]:
    """Each with its method's calls, and the shared openings that the method is charged for."""
    where = {"run": run, "benchmark": benchmark}
    [charged] = reader.column("select openings_by_method from setup where run = $run", run=run)
    scope = "where run = $run and benchmark = $benchmark"
    best = reader.column(f"select best_member from oracle {scope}", **where)
    ids = iter(reader.column(f"select distinct problem from answers {scope} order by 1", **where))
    while batch := list(islice(ids, PROBLEMS_AT_ONCE)):
        calls = defaultdict(list)
        for call in reader.rows(CALLS, ids=batch, **where):
            calls[call["problem"], call["repeat"], call["method"]].append(call)
        for answer in reader.rows(ANSWERS, ids=batch, **where):
            problem, method = (answer["problem"], answer["repeat"]), answer["method"]
            rule = charged.get(method)
            openers = best if rule == "best" else [] if rule else [method.removeprefix("member:")]
            openings = calls[*problem, "opening"]
            openings = [call for call in openings if rule == "all" or call["member"] in openers]
            yield answer, [*openings, *calls[*problem, method]]


class Log:
    """Samples are written as they come, and only their summaries are kept."""

    def __init__(self, archive: ZipFile, run: Run, figure: Record) -> None:
        self._archive, self._run, self._figure = archive, run, figure
        self._summaries: list[Record] = []
        self._last_reply = datetime.fromtimestamp(0, UTC)

    def add(self, answer: Record, calls: Sequence[Record]) -> None:
        attachments: dict[str, str] = {}
        events = [self._event(call, attachments) for call in calls]
        self._last_reply = max([self._last_reply, *(event["timestamp"] for event in events)])
        final = (e for e, call in zip(events, calls, strict=True) if call["path"] == answer["turn"])
        given = answer["answer"]
        score = {
            "value": "C" if answer["correct"] else "N" if given is None else "I",
            "answer": shortened(given) if given and is_long(given) else given,
            "explanation": answer["unanswered_reason"] or answer["feedback"],
        }
        said = [event["output"]["choices"][0]["message"] for event in events]
        summary = {
            "id": answer["problem"],
            "epoch": answer["repeat"] + 1,
            "uuid": _id(self._run.digest, answer["seq"]),
            "input": answer["statement"],
            "target": answer["gold"] or "",
            "scores": {} if answer["correct"] is None else {SCORER: score},
            "metadata": {"edited": any(call["edited"] for call in calls)},
            "model_usage": _added((call["model"], _usage(call)) for call in calls),
        }
        sample = summary | {
            "choices": answer["options"] or None,
            "messages": [{"role": "user", "content": answer["statement"]}, *said],
            "output": next((event["output"] for event in final), {}),
            "events": events,
            "attachments": attachments,
        }
        name = f"samples/{sample['id']}_epoch_{sample['epoch']}.json"
        self._archive.writestr(name, dumps(sample))
        self._summaries.append(summary | {"input": answer["statement"][:1000], "completed": True})

    def finish(self, run: Record) -> None:
        figure, summaries, experiment = self._figure, self._summaries, loads(run["experiment"])
        ids = list(dict.fromkeys(summary["id"] for summary in summaries))
        accuracy = {"accuracy": {"name": "accuracy", "value": figure["accuracy"]}}
        scores = [{"name": SCORER, "scorer": SCORER, "reducer": "mean", "metrics": accuracy}]
        id, began = _id(run["digest"], figure), run["started_at"].replace(tzinfo=UTC)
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

    def _event(self, call: Record, attachments: dict[str, str]) -> Record:
        """A message that many calls send is attached to the sample once."""
        text, parts, sent = self._run.text, iter(call["text_ids"]), []
        for role, count in call["messages"]:
            key = _id(ids := list(islice(parts, int(count))))
            if key not in attachments:
                attachments[key] = "".join(map(text, ids))
            sent.append({"role": role, "content": f"attachment://{key}"})
        content = [{"type": "text", "text": str(text(call["text_id"]))}]
        if call["reasoning_id"]:
            content.insert(0, {"type": "reasoning", "reasoning": str(text(call["reasoning_id"]))})
        about = {key: call[key] for key in ("path", "member", "strategy", "kind", "edited")}
        reply = {"role": "assistant", "content": content, "model": call["model"], "metadata": about}
        choice = {"message": reply, "stop_reason": STOP_REASONS.get(call["finish"], "unknown")}
        return {
            "event": "model",
            "uuid": _id(self._run.digest, call["path"]),
            "timestamp": datetime.fromtimestamp(call["at"], UTC),
            "working_start": 0,
            "model": call["model"],
            "role": call["member"],
            "input": sent,
            "tools": [],
            "tool_choice": "none",
            "config": {},
            "output": {
                "model": call["model"],
                "choices": [choice],
                "usage": _usage(call),
                "time": call["latency_ms"] / 1000,
            },
            "metadata": about,
        }


def _usage(call: Record) -> dict[str, int]:
    """Inspect leaves cached tokens out of the input."""
    read, cached, written = (call[f"{k}_tokens"] or 0 for k in ("input", "cached", "output"))
    return {
        "input_tokens": read - cached,
        "input_tokens_cache_read": cached,
        "output_tokens": written,
        "total_tokens": read + written,
    }


def _added(usages: Iterator[tuple[str, dict[str, int]]]) -> Record:
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for model, usage in usages:
        totals[model].update(usage)
    return {model: dict(total) for model, total in totals.items()}
