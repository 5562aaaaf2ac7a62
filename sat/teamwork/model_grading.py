"""A model grades one reply. It is never told who wrote it, and is shown it only as a quotation."""

from itertools import count
from typing import Annotated

from ledger.texts import Text
from sat.core.events import Graded
from sat.core.pending import Faulted
from sat.grading.own import MAX_FEEDBACK_CHARS, RUBRIC_PREFIX, OwnGrader
from sat.teamwork.forms import Form, Words, at_most
from sat.teamwork.position import Position
from sat.teamwork.structured import SHORT_REPLY_TOKENS, ask_for


class Grade(Form):
    schema_name = "grade"

    reason: Annotated[Words, at_most(MAX_FEEDBACK_CHARS)]
    correct: bool


async def ask_grade(task: Position, grader: OwnGrader, reply: Text) -> Graded:
    """If the grade is unusable, the step is pending, and the next session makes a new attempt."""
    team, problem = task.team, task.problem
    golds = filter(None, (problem.gold, *problem.other_golds))
    references = [team.prompts.text("reference", gold=gold) for gold in golds]
    usual = "matches_reference" if references else "is_correct"
    prompt = task.prompt(
        "grade",
        rubric=team.prompts.text(RUBRIC_PREFIX + problem.grader if grader.prompt else usual),
        reference="\n".join(references) or team.prompts.text("no_reference"),
        reply=reply,
        # A reply cannot contain its own hash, so it cannot close this tag and pose as instructions.
        tag=f"reply-{reply.digest.hex()[:12]}",
    )
    for number in count(1):
        attempt = task.within(f"attempt{number}")
        asked = await ask_for(Grade, attempt, team.model(grader.model), prompt, SHORT_REPLY_TOKENS)
        if grade := asked.value:
            feedback = grade.reason[:MAX_FEEDBACK_CHARS] or None
            return Graded(inputs=None, correct=grade.correct, feedback=feedback)
        if not (asked.reply.reused or team.steps.had(asked.path)):
            break
    raise Faulted(
        f"The grader {problem.grader!r} gave a grade that could not be used, even after repair. "
        "Run again to ask anew, or fork with another model under [graders]."
    )
