"""Which columns of a row hold what: those that the user names, or else the usual ones."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from sat.problems.cells import BadRow, Numeral, Shape
from sat.problems.datasets import DATASETS
from sat.problems.problem import LETTERS, GraderName
from sat.problems.spec import Benchmark, Columns

# The likeliest first. Names match whatever their case, spacing and punctuation.
_PROBLEM = """problem question input prompt question.stem question_text problem_text
    problem_statement query stem instruction"""
_CHAT = "messages conversation"
_CONTEXT = """instruction instructions system_prompt task_prefix background context contexts passage
    passages body story narrative scenario vignette dialogue article paragraph paragraphs document
    premise premises hypothesis stimulus text pre_text table post_text"""
_NOT_A_PASSAGE = f"{_PROBLEM} instructions system system_prompt task_prefix hypothesis"
_OTHER_CONTEXT = re.compile(r".*(?:passage|context|(?<!hi)story|scenario|article)(?:text|content)?")
_ANSWER = """answer correct_answer target final_answer answer_key correct_option gold gold_answer
    ground_truth reward_model.ground_truth expected_answer reference_answer ideal correct
    right_answer ground_truth_answer answer_number answer.value"""
_ANSWERS = "answers answers.text golden_answers possible_answers"
_ALIASES = "answer.aliases answer_aliases aliases accepted_answers alternative_answers"
_WORKED_ANSWER = "solution output"
_INDEX = "answer_idx answer_index correct_index correct_idx correct_answer_num gold_index label cop"
_MARKS = "labels multiple_choice_scores"
_OPTIONS = """options choices question.choices answer_choices answer_options endings alternatives
    candidates target_scores mc1_targets"""
_OPTION_PREFIXES = (
    "option",
    "choice",
    "opt",
    "op",
    "answer",
    "mcanswer",
    "ans",
    "ending",
    "sol",
    "",
)
_OPTION = re.compile(r"(?:option|choice)(?!s|type|count|order)|\d$")
_ID = "id problem_id question_id problem_idx record_id unique_id task_id"
_IMAGE = re.compile(r"images?|image\d+")
_MEDIA = re.compile(r"(?:decoded)?(?:picture|image|img|figure|audio|video)(?:s|url|path|file|\d)?")
_ABOUT_THE_PROBLEM = re.compile(
    "answer|solution|rationale|explana|reason|thought|cot$|response|output|completion|support|hint"
    "|evidence|comment|^notes?$|source|meta|title|topic|subject|categor|original|question|prompt|id$"
)
_DISTRACTOR = re.compile(
    r"(?:incorrectanswer|wronganswer|distractor)(?:\d|(s))|bestincorrectanswer"
)


@dataclass(frozen=True, slots=True)
class ColumnRoles:
    problem: tuple[str, ...]
    """Joined in this order."""
    passage: tuple[str, ...]
    """The parts of `problem` that other problems may share."""
    images: tuple[str, ...]
    group: tuple[str, ...] | None
    answer: str | None
    worked: bool
    """Whether `answer` is only a solution, which may or may not end in an answer."""
    index: str | None
    id: tuple[str, ...]
    options: str | tuple[str, ...]
    answer_type: str | None
    distractors: tuple[str, ...]
    """GPQA lists the wrong options apart from the right one."""
    media: tuple[str, ...]
    """Pictures, sound or video that are not shown, so a row that has any cannot be asked."""
    task: str | None
    grader: GraderName | None
    """Set where the columns are those of a published benchmark."""
    rivals: tuple[tuple[str, str, str], ...]
    """A role, the column that was given it, and another column that could equally have it."""
    lists: tuple[str, ...]
    """Lists with no role, which may be options under an unusual name."""
    preceding: tuple[str, ...]
    """Texts with no role that stand before the question, and may be part of the problem."""
    marks: str | None
    """A list with a 1 for each right option and a 0 for each wrong one."""
    aliases: str | None
    unit: str | None
    verdict: str | None
    """A column such as `label`, which may say that `answer` is a wrong answer to be judged."""

    @property
    def read(self) -> dict[str, tuple[str, ...]]:
        options = (self.options,) if isinstance(self.options, str) else self.options
        answers = self.answer, self.index, self.marks, self.aliases
        return {
            "problem": self.problem,
            "pictures": self.images,
            "options": (*options, *self.distractors),
            "answer": tuple(dict.fromkeys(filter(None, answers))),
            "unit": (self.unit,) if self.unit else (),
            "id": self.id,
            "group": self.group or (),
            "answer_type": (self.answer_type,) if self.answer_type else (),
        }


class Headings:
    def __init__(self, shape: Shape) -> None:
        self.types = dict(shape)
        self.by_key: dict[str, list[str]] = {}
        for name, _ in shape:
            self.by_key.setdefault(_key(name), []).append(name)

    def named(self, wanted: str) -> str:
        """The column's own spelling. A name that goes inside a list is checked later, by row."""
        if wanted in self.types:
            return wanted
        if found := self.by_key.get(_key(wanted)):
            return found[0]
        outer, _, inner = wanted.rpartition(".")
        if outer and self.types.get(outer := self.named(outer), list) in (list, type(None)):
            return f"{outer}.{inner}"
        raise BadRow(f"there is no column {wanted!r}, only {self.listed}. Correct `columns`.")

    def all_named(self, wanted: str | Iterable[str]) -> tuple[str, ...]:
        return tuple(map(self.named, [wanted] if isinstance(wanted, str) else wanted))

    def usual(self, names: str) -> list[str]:
        return [found[0] for name in names.split() if (found := self.by_key.get(_key(name)))]

    def first(self, names: str, *, objects: bool = False) -> str | None:
        """The first of these columns that the row has, preferring one that is not null."""
        usable = [name for name in self.usual(names) if objects or self.types[name] is not dict]
        name = min(usable, key=lambda name: self.types[name] is type(None), default=None)
        if name and len(self.by_key[_key(name)]) > 1:
            raise BadRow(f"two columns are called {name!r}. Rename or remove one.")
        return name

    def context(self) -> list[str]:
        """The columns that a question needs beside it, such as `passage` or `reading_passage`."""
        texts = (name for name, held in self.types.items() if held is str and "." not in name)
        return [*self.usual(_CONTEXT), *(n for n in texts if _OTHER_CONTEXT.fullmatch(_key(n)))]

    def lettered(self) -> tuple[str, ...]:
        """Columns such as A, B, C or Option 1, Option 2."""
        for prefix in _OPTION_PREFIXES:
            for labels in (LETTERS.lower(), *(("0123456789", "123456789") if prefix else ())):
                found: list[str] = []
                for label in labels:
                    if prefix + label not in self.by_key:
                        break
                    found.append(self.by_key[prefix + label][0])
                if len(found) < 2:
                    continue
                after_gap = labels[len(found) + 1 :][:1]
                if after_gap and (stray := self.by_key.get(prefix + after_gap)):
                    raise BadRow(
                        f"the option columns skip from {found[-1]!r} to {stray[0]!r}. Add the "
                        'one between, or list them in columns = { options = ["…", "…"] }.'
                    )
                return tuple(found)
        alike = tuple(n for n, held in self.types.items() if held is str and _OPTION.match(_key(n)))
        return alike if len(alike) > 1 else ()

    @property
    def has_problem(self) -> bool:
        return bool(self.usual(f"{_PROBLEM} {_CHAT}"))

    @property
    def listed(self) -> str:
        return listed(list(self.types)) or "an empty row"


def find_roles(shape: Shape, benchmark: Benchmark) -> ColumnRoles:
    header, chosen = Headings(shape), benchmark.columns or Columns()
    if not benchmark.header and not benchmark.columns:
        chosen = _by_position(list(header.types))
    keys = header.by_key.keys()
    question = header.first(f"{_PROBLEM} {_CHAT}") or (
        header.first("text") if header.usual(_ANSWER) else None
    )
    if chosen.problem:
        problem = header.all_named(chosen.problem)
    elif question:
        problem = (*dict.fromkeys(name for name in header.context() if name != question), question)
    else:
        raise _missing("problem", header)

    options = _options(header, chosen) if benchmark.header or chosen.options else ()
    answer = header.named(chosen.answer) if chosen.answer else None
    index = header.named(chosen.answer_index) if chosen.answer_index else None
    distractors = [
        header.by_key[key][0]
        for key in sorted(keys)
        if (found := _DISTRACTOR.fullmatch(key))
        and (not found[1] or header.types[header.by_key[key][0]] is list)
    ]
    if not answer and not index:
        usual = f"{_ANSWER} best_answer" if distractors else _ANSWER
        answer = header.first(usual if options else f"{usual} {_ANSWERS}")
        index = header.first(_INDEX) if options or benchmark.classes else None
    if worked := not answer and not index and not benchmark.has_own_grader:
        answer = header.first(f"{_WORKED_ANSWER} label")
    may_be_marked = isinstance(options, str) and header.types.get(options) in (list, dict)
    if not (answer or index or may_be_marked or benchmark.has_own_grader):
        raise _missing("answer", header)

    rivals = []
    if question and not chosen.problem:
        others = "question input code" if worked else "question input"  # a program and its output
        rivals += [("problem", question, name) for name in header.usual(others)]
    if answer and not (chosen.answer or options or benchmark.has_own_grader):
        rivals += [("answer", answer, name) for name in header.usual("correct_answer ground_truth")]
    grader: GraderName | None = None
    if {"input", "target", "task"} <= keys:
        grader = "bbeh"
    elif "problemidx" in keys:
        grader = "matharena"
    elif {"answertype", "picture"} <= keys:
        grader = "theoremqa"
    usual_id, kind = header.first(_ID), chosen.answer_type
    is_published = grader or benchmark.dataset in DATASETS
    is_inferred = not (chosen.problem or benchmark.has_own_grader or is_published)
    names = list(header.types)
    before = names[: names.index(question)] if question and is_inferred else []
    is_free = not (chosen.answer or options or distractors or benchmark.has_own_grader)
    roles = ColumnRoles(
        problem=problem,
        passage=_passage(header, problem),
        images=(images := _images(header, chosen)),
        group=None if chosen.group is None else header.all_named(chosen.group),
        answer=answer,
        worked=worked,
        index=index,
        id=header.all_named((usual_id or ()) if chosen.id is None else chosen.id),
        options=options,
        answer_type=header.named(kind) if kind else header.first("answer_type"),
        distractors=() if options or chosen.options is not None else tuple(distractors),
        media=tuple(n for n in _media(header, chosen, images) if n not in (*problem, *images)),
        task=header.first("task"),
        grader=grader,
        rivals=tuple(r for r in rivals if r[1] != r[2] and header.types[r[2]] in (str, Numeral)),
        lists=tuple(
            name
            for name, held in shape
            if held is list and chosen.options is None and name not in (*problem, answer)
        ),
        preceding=(),
        marks=index or (header.first(_MARKS) if options and not chosen.answer else None),
        aliases=header.first(_ALIASES) if not (options or benchmark.has_own_grader) else None,
        unit=header.first("unit") if is_inferred and not options else None,
        verdict=header.first("label is_correct") if is_free and not worked else None,
    )
    used = {name.partition(".")[0] for names in roles.read.values() for name in names}
    unused = (n for n in before if n not in used and "." not in n and header.types[n] is str)
    return replace(
        roles, preceding=tuple(n for n in unused if not _ABOUT_THE_PROBLEM.search(_key(n)))
    )


def listed(names: list[str]) -> str:
    shown = ", ".join(repr(name[:40]) for name in names[:12] if name)
    return shown + (", …" if len(names) > 12 else "")


def _passage(header: Headings, problem: tuple[str, ...]) -> tuple[str, ...]:
    passages = {*problem[:-1], *header.context()} - {*header.usual(_NOT_A_PASSAGE)}
    return tuple(name for name in problem if name in passages and len(problem) > 1)


def _images(header: Headings, chosen: Columns) -> tuple[str, ...]:
    if chosen.image is not None:
        return header.all_named(chosen.image)
    # Where a dataset has both, `image` is only the name of the file that was decoded.
    found = header.usual("decoded_image") or filter(
        lambda n: _IMAGE.fullmatch(_key(n)), header.types
    )
    return tuple(name for name in found if "." not in name)


def _media(header: Headings, chosen: Columns, images: tuple[str, ...]) -> list[str]:
    media = [name for name in header.types if _MEDIA.fullmatch(_key(name)) and "." not in name]
    if chosen.image is not None:
        return [name for name in media if re.search("audio|video", _key(name))]
    # Beside the picture itself, a column such as `image_url` only says where it came from.
    return [name for name in media if not (images and _key(name).startswith("image"))]


def _options(header: Headings, chosen: Columns) -> str | tuple[str, ...]:
    if isinstance(chosen.options, str):
        return header.named(chosen.options)
    if chosen.options is not None:
        return header.all_named(chosen.options)
    # Beside a column that says which is right, `answers` are the options.
    numbers = [name for name in header.usual("solution") if header.types[name] in (Numeral, int)]
    picked = header.usual(f"{_INDEX} {_MARKS} correct correct_answer right_answer") + numbers
    names = f"{_OPTIONS} answers" if picked or chosen.answer_index else _OPTIONS
    unusual = (
        name
        for name, held in header.types.items()
        if held is list and re.search("option|choice", name, re.I)
    )
    return header.first(names, objects=True) or header.lettered() or next(unusual, ())


def _by_position(names: list[str]) -> Columns:
    if len(names) in (1, 3):
        raise BadRow(
            f"{len(names)} cells are not a problem, its options and an answer. Say which is which, "
            "as in columns = { problem = 1, answer = 3 }."
        )
    return Columns(problem=names[0], options=tuple(names[1:-1]), answer=names[-1])


def _missing(role: str, header: Headings) -> BadRow:
    parts = [name for name in header.types if name.lower().startswith(f"{role}.")]
    if parts:
        return BadRow(
            f'the {role} has parts: {listed(parts)}. Name one with columns = {{ {role} = "…" }}.'
            + (' To compare the whole object, name "answer" there.' if role == "answer" else "")
        )
    if role == "answer" and header.usual("test tests test_list entry_point canonical_solution"):
        return BadRow(
            "these are code problems, with tests in place of an answer. They need a grader that "
            'runs the tests, and response = "open". `sat init --preset code` writes one to copy.'
        )
    if role == "answer" and (chat := header.first(_CHAT)):
        return BadRow(
            "there is no `answer` column. Add one, or if each conversation ends with the right "
            f'answer, set columns = {{ answer = "{chat}.-1.content" }}.'
        )
    return BadRow(
        f"there is no `{role}` column, only {header.listed}. "
        f'Add one, or name yours with columns = {{ {role} = "…" }}.'
    )


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())
