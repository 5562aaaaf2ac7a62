"""Choosing one certificate from a pool."""

from collections.abc import Sequence
from typing import Annotated

from sat.core.events import CertificateSubmitted, Match, PoolJudged, Review, Ruling
from sat.prompts import Value, join
from sat.teamwork.forms import Among, Form, Words, at_most
from sat.teamwork.grouping import Groups, by_answer
from sat.teamwork.preference import compare
from sat.teamwork.structured import ask_for
from sat.teamwork.task import Task
from sat.teamwork.turn import Turn


class Critique(Form):
    check: Annotated[Words, at_most(1000)]
    defects: Annotated[list[Annotated[Words, at_most(400)]], at_most(3)]


class Verdict(Form):
    schema_name = "verdict"

    reviews: Annotated[dict[str, Critique], Among("labels")]
    reason: Annotated[Words, at_most(1000)]
    choice: Annotated[str, Among("labels")]


async def judge(task: Task, pool: Sequence[Turn]) -> Turn:
    """The certificate chosen by `[judge] mode`, or the last if none gives an answer."""
    if task.within_method:
        task = task.at({"pool": "/".join(task.within_method)})
    groups = await by_answer(task.within("pool"), pool)
    _submit(task, pool, groups)
    judging, mode = task.within("judge", "judging"), task.team.experiment.judge.mode
    if mode == "vote" and task.problem.is_open:
        mode = "pool"
    if not groups:
        decision = PoolJudged(place=task.place, chosen=None, decided_by="no_answers")
    elif len(groups) == 1 or mode == "vote":
        ruling: Ruling = "unanimous" if len(groups) == 1 else "vote"
        decision = PoolJudged(place=task.place, chosen=groups[0][0].path, decided_by=ruling)
    elif mode == "tournament":
        decision = await _tournament(judging, groups)
    else:
        answered = [turn for turn in pool if turn.answer is not None]
        decision = await ask_verdict(judging, answered, fallback=groups[0][0])
    task.team.steps.note(task.claim("judge"), decision)
    return next((turn for turn in pool if turn.path == decision.chosen), pool[-1])


def verdict_room(candidates: int) -> int:
    return 400 + 300 * candidates


def _submit(task: Task, pool: Sequence[Turn], groups: Groups) -> None:
    numbers = {turn.path: number for number, group in enumerate(groups) for turn in group}
    for rank, turn in enumerate(pool, 1):
        submitted = CertificateSubmitted(
            place=task.place,
            rank=rank,
            turn=turn.path,
            strategy=turn.strategy,
            answer=turn.answer,
            group=numbers.get(turn.path),
        )
        task.team.steps.note(path := task.claim(f"pool/{rank}"), submitted)
        task.sheet.submit(turn, path)


async def ask_verdict(task: Task, pool: Sequence[Turn], fallback: Turn) -> PoolJudged:
    """The paper's judge: one call that sees every certificate, anonymous and shuffled."""
    shown = {f"C{position}": turn for position, turn in enumerate(task.shuffled("order", pool), 1)}
    listing: list[Value] = []
    for label, turn in shown.items():
        listing += ("\n\n", task.team.prompts.text("candidate", label=label), "\n", turn.text)
    variant = "judge_choice" if task.problem.options else "judge_math"
    variant = "judge_open" if task.problem.is_open else variant
    prompt = task.prompt(variant, certificates=join(listing[1:]), labels=", ".join(shown))
    verdict, fault, *_ = await ask_for(
        Verdict, task, task.team.judge, prompt, verdict_room(len(shown)), labels=list(shown)
    )
    return PoolJudged(
        place=task.place,
        chosen=(shown[verdict.choice] if verdict else fallback).path,
        decided_by="verdict" if verdict else "fallback_vote",
        reason=verdict.reason if verdict else fault,
        reviews=tuple(
            Review(turn=turn.path, position=n, **dict(verdict.reviews[label] if verdict else ()))
            for n, (label, turn) in enumerate(shown.items(), 1)
        ),
    )


async def _tournament(task: Task, groups: Groups) -> PoolJudged:
    """Answers compete from commonest to rarest. A challenger must win in both orders."""
    holder, *challengers = (group[0] for group in groups)
    matches = []
    for number, challenger in enumerate(challengers, 1):
        preferred = await compare(
            task.within(f"match{number}"), task.team.judge, holder, challenger
        )
        winner = challenger if preferred == [challenger.path] * 2 else holder
        matches.append(
            Match(
                holder=holder.path,
                challenger=challenger.path,
                preferred=preferred,
                winner=winner.path,
            )
        )
        holder = winner
    return PoolJudged(
        place=task.place, chosen=holder.path, decided_by="tournament", matches=tuple(matches)
    )
