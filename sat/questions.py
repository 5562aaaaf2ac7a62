"""Questions for `sat solve` and `sat serve`: problems with no gold, and how they are answered."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ledger.errors import BadInput
from ledger.texts import hash_of
from sat.core.events import QuestionAsked
from sat.core.messages import Message
from sat.core.places import QUESTIONS, problem_path
from sat.experiment.spec import Command, Experiment
from sat.problems.cells import MAX_PROBLEM_BYTES
from sat.problems.problem import LETTERS, AnswerFormat, Problem, format_for
from sat.procedure import ExperimentProgram, Procedure
from sat.teamwork.team import Team

_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


def wants_open_responses(experiment: Experiment) -> bool:
    """Questions take the form of the benchmark that the team learned on, or else of the first."""
    learned_on = experiment.learn and experiment.learn.benchmark
    return max(experiment.benchmarks, key=lambda b: b.name == learned_on).response == "open"


def question(text: str, options: Sequence[str] = (), *, is_open: bool) -> Problem:
    return as_question(Problem("", "", text, None, "auto", tuple(options)), is_open=is_open)


def question_from(messages: Sequence[Message], *, is_open: bool) -> Problem:
    """A client's conversation as a question. Its system messages are joined, wherever they are."""
    said = [each for each in messages if each.text.strip() or each.images]
    system = "\n\n".join(each.text for each in said if each.role == "system")
    *earlier, last = [each for each in said if each.role != "system"] or [Message("system", ())]
    if last.role != "user" or not last.text.strip():
        raise BadInput("The conversation must end with a message from the user that has some text.")
    asked = Problem("", "", last.text, None, "auto", images=last.images, system=system or None)
    return as_question(replace(asked, earlier=tuple(earlier)), is_open=is_open)


def as_question(problem: Problem, *, is_open: bool) -> Problem:
    """The id is a hash of what is asked, so the same question is always the same problem."""
    text, options = problem.text.strip(), problem.options
    content = "\n".join([text, *options, *(message.text for message in problem.context)])
    if not text:
        raise BadInput("The question is empty. Give it some text.")
    if len(options) == 1 or len(options) > len(LETTERS):
        raise BadInput(f"A question takes no options or 2 to 26, and this has {len(options)}.")
    if found := _NOT_TEXT.search(content):
        raise BadInput(f"The question holds {found[0]!a}, which is not text. Remove it.")
    if (size := len(content.encode())) > MAX_PROBLEM_BYTES:
        raise BadInput(f"The question takes {size:,} bytes, and the limit is 1 MB. Shorten it.")
    further = [problem.asked] if problem.images or problem.context else []
    id = "q-" + hash_of("\0".join([text, *options, *further]).encode())[:8].hex()
    grader = "choice" if options else "auto"
    ending: AnswerFormat = "open" if is_open and not options else format_for(grader, options)
    asked = Problem(QUESTIONS, id, text, None, grader, options, answer_format=ending)
    return replace(asked, images=problem.images, system=problem.system, earlier=problem.earlier)


class QuestionsProgram(ExperimentProgram):
    async def run(self, team: Team) -> None:
        await Answering(team, self).run()


class Answering(Procedure):
    """One method answers each question. With no golds to choose by, the lead is the best member."""

    def __init__(self, team: Team, program: ExperimentProgram) -> None:
        super().__init__(team, program)
        # A program never reads the openings, and there is no gold to score them against.
        own = team.experiment.used_methods.values()
        self.evaluation.draws_openings = not any(isinstance(each, Command) for each in own)

    async def run(self) -> None:
        await self.prepare_team()
        for problem in self.problems.test():
            self.note_asked(problem)
        await self.evaluation.answer_all([*self.evaluation.methods], "nothing")

    async def prepare_team(self) -> None:
        await super().prepare_team()
        self.team.best_members[QUESTIONS] = self.team.lead
        self.evaluation.stop_waiting_for("best_member")

    def note_asked(self, problem: Problem) -> None:
        self.steps.note(problem_path("test", QUESTIONS, problem.id), QuestionAsked())

    async def answer(self, problem: Problem) -> None:
        """Answer a question that arrived after the run started."""
        [method], task = self.evaluation.methods, await self.evaluation.open(problem, 0)
        await self.evaluation.apply(method, task.for_method(method))
