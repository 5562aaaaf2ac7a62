"""A model reads the conversations of another run, and gives each a label."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, Field, StrictInt, field_validator

from ledger.errors import BadInput, suggest
from ledger.texts import Text
from sat.core.events import ConversationAdded, ConversationLabelled, Labelling
from sat.core.long_answers import is_long
from sat.core.messages import Image, Parts
from sat.core.places import Place
from sat.core.settings import Settings
from sat.estimates.calls import CallEstimate, exactly, forms
from sat.experiment.environment import refuse_keys, supply_variables
from sat.experiment.files import override, read_toml, validate
from sat.experiment.spec import Count, Experiment, Name
from sat.problems.problem import Problem
from sat.prompts import Prompts, join
from sat.providers.model import Model
from sat.teamwork.forms import Among, Form, Words, at_most
from sat.teamwork.position import as_one_message
from sat.teamwork.structured import ask_for, estimate_tokens
from sat.teamwork.task import Task
from sat.teamwork.team import Team

SHIPPED = Path(__file__).with_name("presets") / "questions"
REPLY_TOKENS = 300


def _distinct(labels: tuple[str, ...]) -> tuple[str, ...]:
    if len({label.strip().casefold() for label in labels}) < max(len(labels), 2):
        raise ValueError('give two or more that differ, such as ["yes", "no"]')
    return labels


class LabelFile(Settings):
    name: Name
    """The labelling's name, in the view `labels`."""
    question: Annotated[str, Field(pattern=r"\S")]
    """What the model is asked about each conversation."""
    labels: Annotated[tuple[Name, ...], AfterValidator(_distinct)]
    """The answers that it may give."""
    where: str | None = None
    """A condition on the view `conversations`. By default all are read."""
    limit: Count | None = None
    """Read only a sample of this size."""
    model: Model
    """The model that reads, with the keys of a member. It needs no name."""
    seed: StrictInt = 1
    """It chooses the sample."""
    budget_usd: Any = None
    """As in an experiment."""
    concurrency: Any = None
    """As in an experiment."""
    retries: Any = None
    """As in an experiment."""
    max_unusable: Any = None
    """As in an experiment."""
    prompts: Any = None
    """As in an experiment."""

    @field_validator("model", mode="before")
    @classmethod
    def _named(cls, model: Any) -> Any:
        return {"name": "reader", **model} if isinstance(model, dict) else model

    def experiment(self, run: str) -> Experiment:
        """The labelling as an experiment: a team of one, with no method or problem."""
        shared = self.model_dump(include={*Experiment.model_fields}, exclude_none=True)
        rest = {
            "name": run,
            "team": [self.model],
            "benchmarks": [{"name": "conversations", "path": "conversations.jsonl"}],
            "evaluate": {"methods": []},
        }
        return validate(Experiment, shared | rest, f"Labelling {self.name!r}")


def read_label_file(file: Path, overrides: Sequence[str]) -> LabelFile:
    """A file of the user's, or else a shipped question by its name."""
    shipped = {each.stem: each for each in sorted(SHIPPED.glob("*.toml"))}
    if not (file.is_file() or file.suffix or str(file) in shipped):
        raise BadInput(f"{file} is no file and no shipped question. {suggest(str(file), shipped)}")
    table = read_toml(file if file.is_file() else shipped.get(str(file), file))
    override(table, overrides)
    if "model" not in table:
        raise BadInput(
            f"{file} names no model to do the reading. Give it a [model] table, or add, for "
            "example, --set model.provider=ollama --set model.model=NAME."
        )
    supply_variables(file.parent)
    refuse_keys(table, str(file))
    return validate(LabelFile, table, str(file))


class Spoken(NamedTuple):
    """A turn of the run that is being read."""

    path: str
    seat: int | None  # a program's calls and its output have none
    kind: str
    answer: str | None
    correct: bool | None
    text: str


class Transcript(NamedTuple):
    added: ConversationAdded
    parts: tuple[Text | Image, ...]


class Talk(NamedTuple):
    """A row of the `conversations` view, with its problem and its turns."""

    place: Place
    problem: Problem
    turns: Sequence[Spoken]
    answer: str | None
    correct: bool | None

    def transcript(self, prompts: Prompts) -> Transcript:
        """Speakers are named by seat, so that the reader cannot favour a model."""

        def verdict(answer: str | None, correct: bool | None) -> str:
            if answer and is_long(answer):  # it repeats the turn's text, so showing it costs twice
                answer = prompts.text("long_answer")
            if answer is None or correct is None:
                return answer or prompts.text("no_answer")
            return prompts.text("right" if correct else "wrong", answer=answer)

        def speaker(turn: Spoken) -> str:
            if turn.seat is None:
                return prompts.text(f"program_{turn.kind}")
            return prompts.agent(turn.seat)

        pieces: list[str] = []
        for number, turn in enumerate(self.turns, 1):
            heading = prompts.text(
                "read_alone" if turn.kind == "opening" else "read_in_turn",
                number=number,
                agent=speaker(turn),
                verdict=verdict(turn.answer, turn.correct),
            )
            pieces += f"{heading}\n", Text(turn.text), "\n\n"
        parts = prompts(
            "transcript",
            problem=as_one_message(self.problem, Text(self.problem.statement), prompts),
            gold=self.problem.gold or prompts.text("unknown"),
            turns=join(pieces),
            verdict=verdict(self.answer, self.correct),
        )
        contents = tuple(part for part in parts if isinstance(part, Text | Image))
        paths = [turn.path for turn in self.turns]
        return Transcript(ConversationAdded(place=self.place, turns=paths), contents)


@dataclass(frozen=True)
class Reading:
    """A labelling with its transcripts, which need not fit in memory."""

    labelling: Labelling
    transcripts: Callable[[], Iterator[Transcript]]

    def prompt(self, transcript: Transcript, prompts: Prompts) -> Parts:
        labels = ", ".join(f'"{label}"' for label in self.labelling.labels)
        question = self.labelling.question
        return prompts("label", conversation=transcript.parts, question=question, labels=labels)


def fits(prompt: Parts, model: Model) -> bool:
    """If the model's context size is unknown, send the prompt, and let the provider refuse it."""
    window = model.context_tokens
    return window is None or estimate_tokens(prompt) + REPLY_TOKENS <= window


class Label(Form):
    schema_name = "label"

    reason: Annotated[Words, at_most(1000)]
    turn: Annotated[int, Among("turns")]
    label: Annotated[str, Among("labels")]


@dataclass(frozen=True)
class LabellingProgram:
    """A conversation that is too long for the reader is left unlabelled, and is never cut."""

    reader: Model
    reading: Reading

    @property
    def models(self) -> list[Model]:
        return [self.reader]

    def estimate(self, learned: object = None) -> Iterator[CallEstimate]:
        count = exactly(self.reading.labelling.conversations)
        yield forms(self.reader.name, count, 0, "labelling")

    async def run(self, team: Team) -> None:
        await team.steps.each(self.reading.transcripts(), partial(self._label, team))

    async def _label(self, team: Team, transcript: Transcript) -> None:
        task, model = _task(team, transcript.added.place), self.reader
        prompt, turns = self.reading.prompt(transcript, team.prompts), transcript.added.turns
        labelled = ConversationLabelled(place=task.place, unlabelled_reason="too_long")
        if fits(prompt, model):
            numbers, labels = list(range(1, len(turns) + 1)), self.reading.labelling.labels
            value, fault, _, reply = await ask_for(
                Label, task, model, prompt, REPLY_TOKENS, turns=numbers, labels=labels
            )
            if value:
                turn = turns[value.turn - 1]
                labelled = ConversationLabelled(
                    place=task.place, label=value.label, reason=value.reason, turn=turn
                )
            elif reply.finish != "context_overflow":
                labelled = ConversationLabelled(
                    place=task.place, reason=fault, unlabelled_reason="unusable"
                )
        team.steps.note(task.path, labelled)


def _task(team: Team, place: Place) -> Task:
    """A task with the same path that the conversation has in the run being labelled."""
    problem = Problem(place["benchmark"], place["problem"], "", None, "exact")
    task = Task(team, place.get("split", "test"), problem, place.get("repeat", 0))
    task = task.for_method(place["method"], "labelling")
    return task.for_strategy(place["strategy"]) if "strategy" in place else task
