"""Events that an earlier release stored, in today's shapes. Replay and the views both read this.

Stored bytes never change. Where behaviour has changed, the difference is data that a run records,
and this module supplies what an old run left unsaid. Nothing else knows that versions exist.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import chain, pairwise
from string import Template
from typing import Any
from urllib.parse import unquote

from orjson import dumps, loads

from ledger.errors import CheckFailed
from ledger.runs import Row, Run
from sat.core.fingerprints import model_identity, request_fingerprint, twins
from sat.core.messages import unpack
from sat.core.places import numbered, spoken

Json = dict[str, Any]
VERSION = 3
# The kinds of event that version 3 reshaped. Version 2 stored all others as they are today.
_CHANGED_IN_3 = frozenset({"RunStarted", "RunResumed", "RequestSent"})

# What version 1 had in its code.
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


def upcast(
    run: Run, rows: Iterable[Row], *, fingerprints: bool = False, quotations: bool = False
) -> Iterator[Row]:
    """Two things are slow to work out, and are left out unless they are asked for.

    With `fingerprints`, replies get today's. That reads every request, so give all the rows.
    With `quotations`, requests say who is quoted in them.
    """
    upcaster = Upcaster(run, fingerprints=fingerprints, quotations=quotations)
    return chain.from_iterable(map(upcaster.rows, rows))


def is_current(version: int, types: Iterable[str], *, quotations: bool = True) -> bool:
    """Whether a run that began in this version holds events of these types in today's shapes."""
    changed = _CHANGED_IN_3 if quotations else _CHANGED_IN_3 - {"RequestSent"}
    return version >= VERSION or (version == 2 and changed.isdisjoint(types))


def stored_as(types: Iterable[str]) -> set[str]:
    """The types of the stored rows that may be upcast to these."""
    return {stored for type in types for stored in (type, *_ALSO_STORED_AS.get(type, ()))}


class Upcaster:
    def __init__(self, run: Run, *, fingerprints: bool = False, quotations: bool = False) -> None:
        self._run, self._fingerprints, self._quotations = run, fingerprints, quotations
        self._requests: dict[str, Row] = {}  # those not yet answered
        self._seat_named_in = lru_cache(maxsize=65536)(self._find_seat_named_in)

    def rows(self, row: Row) -> list[Row]:
        """One old row may become two, which share its `seq`."""
        if is_current(row.version, [row.type], quotations=self._quotations):
            return [row]
        try:
            events = [(row.type, row.path, loads(row.payload))]
            if row.version == 1:
                events = list(self._from_version_1(row))
            for type, _, event in events:
                self._from_version_2(type, event, row)
            return [
                row._replace(type=type, version=VERSION, path=path, payload=dumps(event).decode())
                for type, path, event in events
            ]
        except (LookupError, ValueError, TypeError, AttributeError) as error:
            raise CheckFailed(
                f"Event {row.seq} ({row.path}) is not a valid {row.type} ({error!r}). "
                "Restore the run from a copy or a bundle."
            ) from None

    def _from_version_2(self, type: str, event: Json, row: Row) -> None:
        """It kept switches among the prompts, revisions among the versions, and no quotations."""
        if type in ("RunStarted", "RunResumed"):
            event["revisions"] = _revisions(event["experiment"], event["versions"])
        if type == "RunStarted":
            draws, stand_ins = (event["prompts"].pop(n, "") for n in ("draws", "stand_in_openings"))
            event["read_by_earlier_rules"] = True
            event["switches"] = {
                "draws_by": "path" if "path" in draws else "text",
                "stand_ins_open_anew": stand_ins == "fresh",
                "notes_openings_read": False,
                "scores_samples": False,
            }
        elif type == "RequestSent" and self._quotations:
            roles = [role for role, size in event["messages"] for _ in range(size)]
            seats = {
                str(index): self._seat_named_in(before)
                for index, (before, _) in enumerate(pairwise(row.text_ids[: len(roles)]), 1)
                if roles[index - 1] == roles[index] == "user"
            }
            event["quoted"] = {index: seat for index, seat in seats.items() if seat is not None}

    def _find_seat_named_in(self, text_id: int) -> int | None:
        """A quotation was always a part of its own, after one that ended in the speaker's name."""
        text = self._run.text(text_id)
        return next((seat for name, seat in self._headings if text.endswith(name)), None)

    @cached_property
    def _headings(self) -> list[tuple[str, int]]:
        """The longest first, since "Agent 11" must not be taken for "1"."""
        [start] = self.rows(next(self._run.rows(end=1)))
        name, seats = Template(loads(start.payload)["prompts"]["agent"]), self._experiment["team"]
        return [(f"{name.substitute(number=n)}:\n", n) for n in reversed(range(len(seats)))]

    def _from_version_1(self, row: Row) -> Iterator[tuple[str, str, Json]]:
        """It kept a step's place only in its path, and found and scored an answer at once."""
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
            "prompts": _PHRASES | texts,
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
        sent, parts = loads(row.payload), self._run.texts(row)
        return request_fingerprint(
            self._experiment["seed"],
            model_identity(self._models[sent["member"]]),
            sample,
            sent.get("temperature"),
            sent.get("max_tokens"),
            [message.fingerprint for message in unpack(sent["messages"], {}, parts)],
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
    lists = {key: [old | entry for entry in experiment[key]] for key, old in _IN_LISTS.items()}
    return experiment | lists


def _revisions(experiment: Json, versions: Json) -> dict[str, str]:
    """Only graders had one. A method's place stands in, which no revision of today equals."""
    graders = (each.rpartition(":") for each in versions.get("graders", "").split()[1:])
    used = experiment["evaluate"]["methods"]
    return {f"graders.{name}": revision for name, _, revision in graders} | {
        f"methods.{name}": f"unrecorded, in {reference}"
        for name, reference in experiment.get("methods", {}).items()
        if name in used
    }
