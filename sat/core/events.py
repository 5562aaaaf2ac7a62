"""Everything that can happen in a run.

These shapes are the stored format. A field left at its default is not stored, so defaults never
change and a field with one may be added. Any other change takes a new `version`, and an upcast of
the old one in `upcasting.py`. Each event has a typed view in `queries/views/events/`.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, Self

from ledger.runs import Run
from ledger.texts import Text
from sat.core.long_answers import in_full, needs_stand_in, stand_in
from sat.core.messages import Finish, Role
from sat.core.places import Place, Split, Stage
from sat.core.steps import Event, Frozen, Remark, Result
from sat.problems.problem import AnswerFormat
from sat.providers.exchange import ToolDefinition
from sat.teamwork.strategy import Strategy

Purpose = Literal["source", "probe", "selection"]
# Only runs of version 1 have the kind "question".
RunKind = Literal["experiment", "smoke", "questions", "labelling", "question"]
# The shared openings that count toward a method's cost. With `fresh`, the team draws its own.
# With `read`, each `AnswerGiven` lists the ones that the method read.
Openings = Literal["all", "best", "fresh", "none", "read"]


class Placed(Event):
    """A decision about one problem."""

    place: Place


# The life of a run


class Cited(Frozen):
    """A reference to another run, up to the event `seq`."""

    name: str
    seq: int
    digest: str
    edited: tuple[str, ...] = ()  # the paths that `--edit` changed in it or its ancestors
    redone: tuple[str, ...] = ()  # the patterns that `--redo` asked again in those runs


class Parent(Cited):
    reusable: list[str]  # the models whose addresses are the same as in the parent


class Labelling(Frozen):
    """One `ConversationAdded` follows the start for each of its `conversations`."""

    name: str
    question: str
    labels: tuple[str, ...]
    where: str | None = None
    limit: int | None = None
    source: Cited
    conversations: int


class SessionBegan(Remark):
    experiment: dict[str, Any]
    prices: dict[str, dict[str, Any] | None]
    versions: dict[str, str]
    at: int
    parent: Parent | None = None
    reuse: bool = False  # whether it borrows from the ledger's other runs, as any fork does
    revisions: dict[str, str] = {}  # of users' code, by its setting, such as `graders.tests`


class Switches(Frozen):
    """Behaviours that changed between releases. A run and its forks keep their original ones."""

    draws_by: Literal["text", "path"] = "text"  # what a problem's random draws depend on
    # Whether the lead opens anew for each strategy in `linearized` and `homogeneous`.
    stand_ins_open_anew: bool = False
    notes_openings_read: bool = True  # if false, a user's method is charged for all the openings
    scores_samples: bool = True  # whether a Python grader scores each `self_consistency` sample


class RunStarted(SessionBegan):
    """A `ProblemAdded` follows for each problem.

    A run of questions may start with none, and have them added as they come. `about` names the
    experiment that the questions are put to.
    """

    kind: RunKind
    about: str | None = None
    prompts: dict[str, str]
    openings: dict[str, Openings]  # by method
    train_size: int
    test_sizes: dict[str, int]
    bank: dict[str, Any] | None = None
    edits: dict[str, str] | None = None  # the user's text for a reply, by its path
    redo: tuple[str, ...] = ()  # patterns of the paths for which nothing is borrowed
    labelling: Labelling | None = None
    switches: Switches = Switches()
    tools: dict[str, list[ToolDefinition]] = {}  # by the name that members list
    starting_bank: dict[str, Any] | None = None  # what `learn.start_from` named
    left_out: dict[str, int] = {}  # by benchmark, the rows of its file that could not be used
    # Whether its problem files and JSON replies were read by an earlier release's rules. A fork
    # uses today's.
    read_by_earlier_rules: bool = False
    shard: tuple[int, int] | None = None  # I of N, where a sweep was spread over N ledgers


class RunResumed(SessionBegan):
    """Carries the operational settings in force from here on."""


class RunStopped(Remark):
    """`reasons` is empty if a run of questions has answered all that it was asked so far."""

    reasons: list[str]
    at: int


class RunFinished(Event):
    pass


class ProblemAdded(Remark):
    """Its texts are the problem's, its row as JSON, its `images`, and the parts of its `context`.

    The context is what comes before the problem: any system message, then as many messages of
    worked `examples` as that field says, then a conversation's earlier turns.
    """

    split: Split
    benchmark: str
    id: str
    gold: str | None
    grader: str
    answer_format: AnswerFormat
    options: tuple[str, ...] = ()
    answer_type: str | None = None
    other_golds: tuple[str, ...] = ()
    group: str | None = None
    images: int = 0
    context: list[tuple[Role, int]] = []
    examples: int = 0
    system_prefix: int = 0  # how many characters of the system message are the benchmark's


class QuestionAsked(Event):
    """The run accepted this question. It is an outcome, so that it can be looked up by its path."""


# Calls and grades


class Batched(Frozen):
    """What a later session needs to record the reply to a call that was sent in a batch."""

    inputs: str
    place: Place
    stage: Stage
    follows: str | None = None
    shared_chars: int = 0
    last: bool = False


class RequestSent(Remark):
    """One attempt. Its texts are the parts of its `messages`, then any tools, then any schema.

    `kinds` and `quoted` are described in `messages.Packed`.
    """

    member: str
    messages: list[tuple[Role, int]]
    kinds: dict[int, str] = {}
    quoted: dict[int, int] = {}
    tools: int = 0  # how many were offered
    options: dict[str, Any] = {}
    temperature: float | None = None
    max_tokens: int | None = None
    schema_name: str | None = None
    reserved_usd: float | None = None
    at: int | None = None
    batched: Batched | None = None  # set if the request goes out in the next batch


class AttemptFailed(Remark):
    member: str
    reason: str
    detail: str
    billable: bool


class ReplyReceived(Result):
    """Its texts are the reply, any reasoning, its `tool_calls`, and any provider's turn.

    Where the last two are present, so is the reasoning, even if empty. A turn with tools has
    several replies, and the one that calls no tool is what the member said.
    `cost_usd` is what the reply cost when it was first bought.
    """

    schema_hash: str | None = None
    place: Place
    stage: Stage
    member: str
    at: int
    finish: Finish = "stop"
    detail: str | None = None
    input_tokens: int | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_tokens: int | None = None
    cost_usd: float | None = None
    latency_ms: int = 0
    served_by: str | None = None
    request_id: str | None = None
    system_fingerprint: str | None = None
    temperature_dropped: bool = False
    reused: bool = False
    reused_from: str | None = None  # what the lender was called at the time
    edited: bool = False  # the user wrote it
    tool_calls: int = 0
    follows: str | None = None  # the path of its turn's first reply, unless it is that one


class ReplyUnusable(Placed):
    """Neither a structured reply nor its repair could be used."""

    member: str
    finish: Finish
    fault: str


class BatchIntended(Remark):
    """On disk before the batch is submitted. `lines` holds the `seq` of each of its requests."""

    label: str
    member: str
    lines: list[int]
    temperature_dropped: bool
    at: int


class BatchSubmitted(Remark):
    label: str
    id: str


class BatchEnded(Remark):
    """The batch's replies are all recorded. Any call of it that has no outcome was never run."""

    label: str
    ending: str
    detail: str | None = None


class WithAnswer(Event):
    """An event with an `answer`, for which a stand-in is stored if it is long."""

    if TYPE_CHECKING:  # each subclass declares the field, since the order of fields is stored
        answer: str | None

    def as_stored(self) -> tuple[Self, Sequence[Text]]:
        if not (self.answer and needs_stand_in(self.answer)):
            return self, ()
        text = Text(self.answer)
        return self.model_copy(update={"answer": stand_in(text)}), [text]

    def restored(self, run: Run) -> Self:
        answer = self.answer and in_full(self.answer, run)
        return self if answer == self.answer else self.model_copy(update={"answer": answer})


class AnswerExtracted(Result, WithAnswer):
    answer: str | None


class Graded(Result):
    """A Python grader adds a `score`, and the hash of its source as its `revision`."""

    correct: bool | None
    score: float | None = None
    feedback: str | None = None
    revision: str | None = None


class StepTaken(Result):
    """Its text is what a user's function returned, as JSON."""

    place: Place
    name: str
    revision: str | None = None  # of the function


class ToolCalled(Result):
    """Its texts are the arguments and the result. `follows` is the turn's first reply."""

    place: Place
    member: str
    tool: str
    follows: str
    reply: str  # the path of the reply that made the call
    position: int  # among the turn's calls, from 1
    is_error: bool = False
    revision: str | None = None  # none, if no tool ran
    reused: bool = False


class OutputReturned(Result):
    """Its text is what a program printed, or what a user's method returned as plain text."""

    place: Place
    revision: str | None = None  # of the program


class AnswersGrouped(Result):
    groups: list[int]


# Learning


class MemberChosen(Event):
    member: str
    correct: dict[str, int]  # how many openings each member got right


class LeadChosen(MemberChosen):
    rule: Literal["experiment", "training", "bank", "roster"]


class BestMemberChosen(MemberChosen):
    benchmark: str


class StrategyProposed(Event):
    strategy: Strategy
    definition: str
    turns: int
    parent: str | None = None
    source_problem: str | None = None
    round: int | None = None
    rationale: str | None = None
    reply: str | None = None
    duplicate_of: str | None = None
    origin: str | None = None  # the bank or run that `learn.start_from` took it from


class RoundVoided(Placed):
    reason: str


class StrategyAudited(Event):
    strategy: str
    passed: bool
    reason: str


class TrialScored(Placed, WithAnswer):
    """`convinced` is set where a right certificate also had to win over the judge."""

    strategy: str
    purpose: Purpose
    answer: str | None
    correct: bool
    convinced: bool | None = None


class StrategyMerged(Event):
    strategy: str
    into: str


class Standing(Frozen):
    """An upper bound on what a strategy could add to the bank.

    `gains[k]` counts the problems that it solved or has not tried, among those that k banked
    strategies solve.
    """

    strategy: str
    gains: list[int]
    turns: int
    untried: int


class StrategyPicked(Event):
    """`standings` ranks all that were still in the running, the pick first."""

    rank: int
    strategy: str
    newly_covered: list[str]
    decided_by: str
    standings: list[Standing]


class Banked(Frozen):
    strategy: Strategy
    definition: str
    turns: int


class BankFrozen(Event):
    strategies: list[Banked]
    learned: bool
    roster_size: int
    lead: int
    training: list[str]


# Deployment


class VoteHeld(Placed):
    """`tally` counts equivalent answers together, the winner first. A tie is broken by seed."""

    tally: list[tuple[str, int]]
    blanks: int
    tied: bool


class CertificateSubmitted(Placed, WithAnswer):
    """Certificates of a pool that share a `group` give the same answer."""

    rank: int
    turn: str
    strategy: str | None
    answer: str | None
    group: int | None


class Review(Frozen):
    turn: str
    position: int
    check: str | None = None
    defects: list[str] | None = None


class Match(Frozen):
    """Two answers' certificates, and the one preferred with each of them shown first."""

    holder: str
    challenger: str
    preferred: list[str | None]
    winner: str


Ruling = Literal["verdict", "unanimous", "vote", "fallback_vote", "tournament", "no_answers"]


class PoolJudged(Placed):
    chosen: str | None
    decided_by: Ruling
    reason: str | None = None
    reviews: tuple[Review, ...] = ()
    matches: tuple[Match, ...] = ()


class AnswerGiven(Placed, WithAnswer):
    turn: str | None
    answer: str | None
    correct: bool | None
    unanswered_reason: str | None = None
    score: float | None = None
    feedback: str | None = None
    openings_read: list[str] | None = None  # the members whose openings a user's method read


class TeamSkipped(Placed):
    """The openings all agreed, so with `skip_when_unanimous` no strategy was run."""


class AnswerDeferred(Remark):
    """A fault left this answer pending. If the method is `opening`, that holds for every method."""

    place: Place
    reason: str


class PreferenceStated(Placed):
    """`first` and `second` are the turns shown as A and B. No `choice` means an unusable reply."""

    member: str
    first: str
    second: str
    choice: str | None
    reason: str


class PairDrawn(Placed):
    right: str
    wrong: str


# Labelling


class ConversationAdded(Remark):
    """Its texts are the transcript. `place` and `turns` refer to the run that is being labelled."""

    place: Place
    turns: list[str]


class ConversationLabelled(Placed):
    label: str | None = None
    reason: str | None = None
    turn: str | None = None
    unlabelled_reason: Literal["too_long", "unusable"] | None = None


def _kinds(base: type[Event]) -> list[type[Event]]:
    return [leaf for kind in base.__subclasses__() for leaf in _kinds(kind) or [kind]]


EVENTS = {kind.__name__: kind for kind in _kinds(Event)}
