"""Events that an earlier release stored, in today's shapes. Replay and the views both read this.

Stored bytes never change. Where behaviour has changed, the difference is data that a run records,
and this module supplies what an old run left unsaid. Nothing else knows that versions exist.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, islice
from string import Template
from typing import Any
from urllib.parse import unquote

from orjson import dumps, loads

from ledger.errors import CheckFailed
from ledger.runs import Row, Run
from sat.core.fingerprints import message_fingerprint, model_identity, request_fingerprint, twins
from sat.core.places import numbered, spoken

Json = dict[str, Any]
VERSION = 2

# Old name to new: a setting by its dotted key, and a placeholder by its prompt.
RENAMED_SETTINGS: dict[str, str] = {}
RENAMED_PLACEHOLDERS: dict[str, dict[str, str]] = {}

# What version 1 had in its code.
_SETTINGS = {"max_unusable": 1.0}
_MODEL = {"api": "chat", "batch": False}
_IN_LISTS: dict[str, Json] = {
    "team": _MODEL,
    "models": _MODEL,
    "benchmarks": {"response": "short", "header": True},
}
_FORMATS = {"choice": "choice", "bbeh": "text", "exact": "text"}
_WITH_STRATEGY = ("sat", "linearized", "homogeneous", "trial")
_OPENINGS = {
    "self_consistency": "none",
    "self_reflection": "best",
    "linearized": "none",
    "homogeneous": "none",
}
_PHRASES = {
    "agent": "Agent $number",
    "no_reply": "[no reply]",
    "norms": "The team's norms: $norms",
    "role": "Your role: $role",
    "own_instruction": "For you alone: $instruction",
    "summary_heard": "Summary of the last phase, by $answers",
    "initial_instruction": "Consider your teammates' reasoning, and give your updated solution.",
    "candidate": "Candidate $label:",
    "define_norms": "Norms: $norms",
    "define_role": "Role of $agent: $role",
    "define_phase": "Phase $number ($speakers; $rounds; $flow): $instruction",
    "define_writer": "Writer: $agent",
    "one_round": "1 round",
    "rounds": "$count rounds",
    "tried_first": "## $strategy: $outcome",
    "tried_mutation": "## $strategy (from $parent): $outcome",
    "leaked": "rejected for leaking this problem",
    "team_answered": "the team answered $verdict",
    "unconvincing": "$outcome, but its solution failed to convince the judge against a wrong one",
    "probed": "$outcome; probes $solved/$tried",
    "said_alone": "[$agent, alone; answer: $verdict]",
    "said_in_turn": "[$agent, in $strategy; answer: $verdict]",
    "said_in_certificate": "[$agent, writing the final solution in $strategy; answer: $verdict]",
    "right": "$answer (right)",
    "wrong": "$answer (wrong)",
    "no_answer": "nothing",
    "too_long": "[too long]",
    "no_shared_words": "none",
    "fault_no_reply": "there was no reply ($finish)",
    "fault_cut_off": "it was cut off",
    "fault_not_json": "it was not valid JSON",
    "fault_type": "$where must be of type $type",
    "fault_choice": "$where must be one of $choices",
    "fault_missing": '$where lacks "$key"',
    "fault_empty": "$where must not be empty",
    "whole_reply": "the reply",
    "each_item": "each item of $where",
    "draws": "$path",
    "stand_in_openings": "fresh",
}
_ALSO_STORED_AS = {
    "AnswerExtracted": ["Graded"],
    "Graded": ["AnswerGiven", "CertificateSubmitted"],
    "ReplyUnusable": ["PoolJudged", "PreferenceStated", "RoundVoided", "StrategyAudited"],
}
_STRUCTURED = re.compile(r"/(reflection/[^/]+/\w+|judge/verdict|order[12]/preference)(/repair)?$")


def upcast(run: Run, rows: Iterable[Row], *, fingerprints: bool = False) -> Iterator[Row]:
    """With `fingerprints`, replies get today's. That reads every request, so give all the rows."""
    return chain.from_iterable(map(Upcaster(run, fingerprints=fingerprints).rows, rows))


def stored_as(types: Iterable[str]) -> set[str]:
    """The types of the stored rows that may be upcast to these."""
    return {stored for type in types for stored in (type, *_ALSO_STORED_AS.get(type, ()))}


class Upcaster:
    """Version 1 kept a step's place only in its path, and found and scored an answer at once."""

    def __init__(self, run: Run, *, fingerprints: bool = False) -> None:
        self._run, self._fingerprints = run, fingerprints
        self._requests: dict[str, Row] = {}  # those not yet answered

    def rows(self, row: Row) -> list[Row]:
        """One old row may become two, which share its `seq`."""
        if row.version >= VERSION:
            return [row]
        try:
            return [
                row._replace(type=type, version=VERSION, path=path, payload=dumps(event).decode())
                for type, path, event in self._events(row)
            ]
        except (LookupError, ValueError, TypeError, AttributeError) as error:
            raise CheckFailed(
                f"Event {row.seq} ({row.path}) is not a valid {row.type} ({error!r}). "
                "Restore the run from a copy or a bundle."
            ) from None

    def _events(self, row: Row) -> Iterator[tuple[str, str, Json]]:
        type, path, event = row.type, row.path, loads(row.payload)
        steps = path.split("/")[5:]
        match type:
            case "RunStarted":
                event |= self._start(event, row)
            case "RunResumed":
                event["experiment"] = _settings(event["experiment"])
            case "ProblemAdded":
                rule = "choice" if event.get("options") else event["grader"]
                event |= {"split": path.split("/")[0], "answer_format": _FORMATS.get(rule, "math")}
            case "RequestSent" if self._fingerprints:
                self._requests[path] = row
            case "ReplyReceived":
                event |= self._reply(path, event["member"])
            case "Graded":
                extracted = {"inputs": None, "answer": event["answer"]}
                yield "AnswerExtracted", f"{path.removesuffix('/grade')}/answer", extracted
                event = {"inputs": None, "correct": event["correct"]}
            case "AnswersGrouped":
                event["inputs"] = None
            case "CertificateSubmitted":
                yield from self._own_grade(path, event)
                del event["correct"]
                event |= {"place": _place(path, steps[:-2], judged=True), "rank": int(steps[-1])}
            case "AnswerGiven":
                yield from self._own_grade(path, event)
                event["place"] = _place(path, steps)
            case "PoolJudged":
                event["place"] = _place(path, steps[:-1], judged=True)
                if event["decided_by"] == "fallback_vote":
                    yield self._unusable(f"{path}/verdict", event["reason"])
            case "PreferenceStated":
                event["place"] = _hearing(path, steps)
                if event["choice"] is None:
                    yield self._unusable(f"{path}/preference", event["reason"])
            case "RoundVoided":
                event["place"] = _place(path, steps)
                yield self._unusable(f"{path}/mutations", event["reason"])
            case "StrategyAudited":
                if fault := re.fullmatch(r"The audit was unusable: (.*)\.", event["reason"]):
                    proposal = self._stored(path.removesuffix("/audit"))["reply"].split("/")
                    audit = "/".join([*proposal[:5], event["strategy"], "audit"])
                    yield self._unusable(audit, fault[1])
            case "TrialScored" | "VoteHeld" | "PairDrawn":
                event["place"] = _place(path, steps)
        yield type, path, event

    def _start(self, started: Json, row: Row) -> Json:
        experiment = started["experiment"]
        methods, fresh = experiment["evaluate"]["methods"], {"sat": "fresh", "initial": "fresh"}
        openings = _OPENINGS | (fresh if experiment["evaluate"]["openings"] == "fresh" else {})
        texts = dict(zip(started["prompts"], map(str, self._run.texts(row)), strict=True))
        kind, about = "experiment", None
        if "smoke" in methods:
            kind = "smoke"
        elif found := re.fullmatch(r"(.*)-solve-[0-9a-f]{8}", experiment["name"]):
            kind, about = "question", found[1]
        return {
            "experiment": _settings(experiment),
            "kind": kind,
            "about": about,
            "prompts": {name: _template(name, text) for name, text in (_PHRASES | texts).items()},
            "openings": {method: openings.get(method, "all") for method in methods},
        }

    def _reply(self, path: str, member: str) -> Json:
        sample = path.split("/")[3:]
        method, *steps = sample[1:]
        stand_in = method in ("linearized", "homogeneous") and steps[0] != "judge"
        by_speaker = unquote(steps[-1]) == member and not _STRUCTURED.search(path)
        if not (stand_in or by_speaker):
            asked = steps[:-1] if (repair := steps[-1] == "repair") else steps
            place = _hearing(path, asked[:-1]) | {"kind": asked[-1]}
            place |= {"repair": True} if repair else {}
            if asked[-1] == "preference" and method in ("panel", "smoke"):
                sample[len(asked) - 1] = str(self._twins[member])
        else:
            seat = int(steps[-1][5:]) if stand_in else list(self._models).index(member)
            steps = steps[:-1] if method != "opening" else ["opening"]
            kind = spoken(steps[-1]).get("kind")
            place = _place(path, steps) | {"seat": seat} | ({"kind": kind} if kind else {})
            sample[-1] = str(seat if stand_in else self._twins[member])
        request = self._requests.pop(path, None)
        return {"place": place, "inputs": request and self._fingerprint(request, "/".join(sample))}

    def _fingerprint(self, row: Row, sample: str) -> str:
        sent, parts = loads(row.payload), iter(self._run.texts(row))
        return request_fingerprint(
            self._experiment["seed"],
            model_identity(self._models[sent["member"]]),
            sample,
            sent.get("temperature"),
            sent.get("max_tokens"),
            [message_fingerprint(role, [*islice(parts, n)]) for role, n in sent["messages"]],
        )

    def _own_grade(self, path: str, handed_in: Json) -> Iterator[tuple[str, str, Json]]:
        """Where a method replaced a turn's answer, the turn's grade was left standing."""
        if handed_in["answer"] != self._stored(f"{handed_in['turn']}/grade")["answer"]:
            yield "Graded", f"{path}/grade", {"inputs": None, "correct": handed_in["correct"]}

    def _unusable(self, asked: str, fault: str) -> tuple[str, str, Json]:
        first = self._stored(asked)
        last = self._stored(f"{asked}/repair") if self._run.outcome(f"{asked}/repair") else first
        *steps, kind = asked.split("/")[5:]
        unusable = {
            "place": _hearing(asked, steps) | {"kind": kind},
            "member": first["member"],
            "finish": last.get("finish", "stop"),
            "fault": fault,
        }
        return "ReplyUnusable", f"{asked}/unusable", unusable

    def _stored(self, path: str) -> Json:
        if (row := self._run.outcome(path)) is None:
            raise LookupError(path)
        return dict(loads(row.payload))

    @cached_property
    def _experiment(self) -> Json:
        return dict(loads(next(self._run.rows(end=1)).payload)["experiment"])

    @cached_property
    def _models(self) -> dict[str, Json]:
        return {m["name"]: m for m in (*self._experiment["team"], *self._experiment["models"])}

    @cached_property
    def _twins(self) -> dict[str, int]:
        return dict(zip(self._models, twins([*self._models.values()]), strict=True))


def _place(path: str, steps: list[str], *, judged: bool = False) -> Json:
    """The place of the problem and method in `path`, and of those steps below them."""
    split, benchmark, problem, repeat, method = path.split("/")[:5]
    place: Json = {"benchmark": unquote(benchmark), "problem": unquote(problem), "method": method}
    if split == "train":
        place["split"] = split
    if repeat != "repeat0":
        place["repeat"] = int(repeat.removeprefix("repeat"))
    audited = method == "reflection" and not numbered(steps[0])
    if steps and (audited or (method in _WITH_STRATEGY and steps[0] != "judge")):
        place["strategy"], *steps = steps
    if judged and steps:
        place["pool"] = "/".join(map(unquote, steps))
    return place | numbered("/".join(steps))


def _hearing(path: str, steps: list[str]) -> Json:
    """The place of a structured reply. What follows the last `judge` adds nothing to it."""
    method = path.split("/")[4]
    if method in ("panel", "smoke"):
        return _place(path, [])
    if "judge" not in steps:
        return _place(path, steps)
    last = len(steps) - 1 - steps[::-1].index("judge")
    return _place(path, steps[:last], judged=True)


def _settings(experiment: Json) -> Json:
    for old, new in RENAMED_SETTINGS.items():
        *tables, key = old.split(".")
        nodes = [experiment]
        for table in tables:  # a list of tables stands for each of them
            inner = [node[table] for node in nodes if table in node]
            nodes = [each for one in inner for each in (one if isinstance(one, list) else [one])]
        for node in nodes:
            if key in node:
                node[new.rpartition(".")[2]] = node.pop(key)
    lists = {key: [old | entry for entry in experiment[key]] for key, old in _IN_LISTS.items()}
    return _SETTINGS | experiment | lists


def _template(name: str, text: str) -> str:
    def renamed(found: re.Match[str]) -> str:
        new = RENAMED_PLACEHOLDERS.get(name, {}).get(found["named"] or found["braced"])
        return f"${{{new}}}" if new else found[0]

    return Template.pattern.sub(renamed, text)
