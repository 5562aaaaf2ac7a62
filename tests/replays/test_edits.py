"""`fork --edit` and `--redo`."""

from itertools import count

import pytest

from queries.store.reader import read
from tests.lab import Lab, sums
from tests.scripted import Server, Status, never_the_same

WORDS = "Surely it is a million.\nAnswer: 1000000"
DEBATE = "test/sums/p%2F0/repeat0/debate"
TURN = f"{DEBATE}/round1/b"


@pytest.fixture(scope="module")
def edited_once(tmp_path_factory):
    with Server() as server:
        lab = Lab(tmp_path_factory.mktemp("edited"), server)
        server.script = never_the_same()
        lab.problems(sums(2))
        lab.bank(1, methods=["debate", "mixture", "sat"])
        lab.run()
        lab.write("what=if.txt", f"\ufeff{WORDS}\r\n")
        lab.bought = lab.fork(flags=["--edit", f"{TURN}=what=if.txt"])
        yield lab


@pytest.fixture
def edited(edited_once, tmp_path):
    """The run "sums", and "fork", in which one turn of a debate is the user's."""
    lab, draws = edited_once.copy_to(tmp_path), count()
    lab.server.script = lambda asked: f"New {next(draws)}.\nAnswer: {asked.truth}"
    return lab


def fork(lab, parent, name, *flags):
    before = len(lab.server.asked)
    said = lab.ok("fork", parent, "experiment.toml", f"--set=name={name}", *flags)
    return said, lab.server.asked[before:]


def replies(lab, run, where):
    with read(lab.ledger, run) as reader:
        return reader.column(f"select path from replies where {where} order by path")


def test_an_edit_buys_exactly_the_calls_that_saw_it(edited_once):
    assert [WORDS in asked.text for asked in edited_once.bought] == [True] * 3
    assert replies(edited_once, "fork", "not reused") == [f"{DEBATE}/round2/{m}" for m in "abc"]
    assert edited_once.sql("select run, path, text, answer from messages where edited") == [
        {"run": "fork", "path": TURN, "text": WORDS, "answer": "1000000"}
    ]


def test_diff_shows_where_the_conversations_parted(edited_once):
    [row] = edited_once.json("diff", "sums", "fork", "--turns")

    assert (row["path"], row["turn"], row["turns_changed"], row["edited"]) == (TURN, 5, 4, True)
    assert row["second_text"] == WORDS != row["first_text"]
    assert "turn 5 of 9, edited" in edited_once.ok("diff", "sums", "fork")


@pytest.mark.parametrize(
    "command",
    [
        "results fork",
        "diff sums fork --problems",
        "show p/0 --run fork",
        "why --problem p/1 --run fork",
        "replay fork",
        "verify fork",
        "bank fork",
        "extract fork --out files",
        "export --inspect logs --run fork",
        "sql select(1) --run fork",
    ],
)
def test_reading_an_edited_run_says_so(edited_once, command):
    assert "'fork' is edited" in edited_once.ok(*command.split())


def test_so_do_data_and_a_bundle_under_another_name(edited):
    assert [run["edited"] for run in edited.json("runs")] == [False, True]
    assert "finished, edited" in edited.ok("runs")
    marks = [row["path"] for row in edited.json("results", "fork") if row["method"] == "edited"]
    assert marks == [TURN]
    assert edited.json("diff", "sums", "fork")[0]["edited_runs"] == ["fork"]

    edited.ok("export", "fork.sat", "--run", "fork")
    assert "is edited" in edited.ok("check", "fork.sat")
    assert "is edited" in edited.ok("import", "fork.sat", "--as", "clean", "--ledger", "other.db")


def test_its_forks_inherit_the_edit_and_stay_marked(edited):
    said, bought = fork(edited, "fork", "child")
    assert "'child' is edited" in said
    assert bought == []
    assert replies(edited, "child", "edited") == [TURN]

    said, _ = fork(edited, "child", "grandchild", "--set=evaluate.methods=[vote]")
    assert "'grandchild' is edited" in said


def test_its_figures_say_so(edited):
    edited.ok("report", "fork", "--figures", "plots")

    plots = [file.read_text() for file in (edited.folder / "plots").glob("*.svg")]
    assert plots and all("A user edited" in plot for plot in plots)


def test_a_labelling_of_it_is_marked_even_apart_from_it(edited):
    edited.question()
    edited.server.script = lambda asked: '{"reason": "None did.", "turn": 1, "label": "no"}'
    assert "is edited" in edited.ok("label", "label.toml", "--run=fork", "--set=name=read")

    edited.ok("export", "read.sat", "--run", "read")
    assert "is edited" in edited.ok("results", "--ledger", "read.sat")
    assert edited.json("results", "read")[0]["edited"]
    assert edited.json("sql", "select edited from runs", "--run", "read") == [{"edited": True}]


def test_a_bank_carries_the_edits_of_its_learning_into_every_run_that_loads_it(lab):
    lab.learning()
    lab.run()
    lab.write("reply.txt", WORDS)
    for split in "test", "train":
        path = replies(lab, "sums", f"path like '{split}/%/opening/a'")[0]
        fork(lab, "sums", split, "--edit", f"{path}=reply.txt")
        lab.write(f"{split}.toml", lab.ok("bank", split))

    assert "edited" not in lab.run("name=plain", "learn=", "evaluate.bank=test.toml")
    assert f"{path} in run 'train'" in lab.run("name=next", "learn=", "evaluate.bank=train.toml")
    assert lab.json("sql", "select edited from runs", "--run", "next") == [{"edited": True}]
    assert f"edited = [\n    \"{path} in run 'train'\"," in lab.ok("bank", "next")
    lab.ok("solve", "What is 1 + 2?", "--experiment", "experiment.toml", "--run", "next")
    assert [run["edited"] for run in lab.json("runs")][-3:] == [False, True, True]


def test_learning_that_starts_from_an_edited_bank_is_marked_as_edited(lab):
    lab.learning(problems=1, rounds=1, candidates=1)
    lab.bank(1)
    bank = (lab.folder / "bank.toml").read_text()
    lab.write("bank.toml", f'edited = ["some/reply"]\n{bank}')

    said = lab.run("evaluate.bank=learned", "learn.start_from=bank.toml", "evaluate.methods=[sat]")

    assert "is edited" in said
    assert "some/reply" in lab.ok("bank")
    assert lab.column("select edited from runs") == [True]


def test_no_other_run_borrows_an_edit_or_what_saw_it(edited):
    said, bought = fork(edited, "sums", "plain")
    assert (bought, "edited" in said) == ([], False)
    assert replies(edited, "plain", "edited or reused_from = 'fork'") == []

    _, bought = fork(edited, "sums", "sibling", "--edit", f"{TURN}=what=if.txt")
    assert len(bought) == 3


def test_what_an_edit_could_not_reach_is_still_lent(edited):
    more = "--set=evaluate.methods=[debate,initial]"
    assert fork(edited, "fork", "child", more)[1]

    assert fork(edited, "sums", "plain", more)[1] == []


def test_an_edited_opening_reaches_every_method_on_its_problem(edited):
    _, bought = fork(edited, "sums", "x", "--edit", "test/sums/p%2F1/repeat0/opening/c=what=if.txt")

    assert len(bought) == 6 + 1  # the debate and the mixture; the strategy hears only member a
    assert all(WORDS in asked.text for asked in bought)


def test_a_stopped_fork_keeps_its_edit_however_it_is_resumed(edited):
    edit = ["--set=name=x", "--set=retries=0", "--edit", f"{DEBATE}/round1/a=what=if.txt"]
    script, edited.server.script = edited.server.script, lambda asked: Status(500)
    edited.fails(3, "fork", "sums", "experiment.toml", *edit)
    edited.server.script = script

    assert "name of its own" in edited.fails(2, "fork", "sums", "experiment.toml", "--set=name=x")
    assert "'x' is edited" in edited.run("name=x")
    assert all(WORDS in asked.text for asked in edited.server.asked)


def test_redo_asks_again_and_buys_what_follows(edited):
    for name in "x", "y":  # nor is one redo lent to the next
        said, bought = fork(edited, "sums", name, "--redo", "*/p%2F1/*/debate/round1/[ab]")

        assert f"'{name}' is partly redone" in said
        assert len(bought) == 2 + 3
    assert "replayed exactly" in edited.ok("replay", "y")
    fork(edited, "sums", "plain")
    assert replies(edited, "plain", "reused_from != 'sums'") == []


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--edit", f"{DEBATE}/round1/bb=what=if.txt"], f"Did you mean {TURN}?"),
        (["--edit", f"{TURN}/answer=what=if.txt"], "has no reply at"),
        (["--edit", TURN], "PATH=TEXTFILE"),
        (["--edit", f"{TURN}=absent.txt"], "Cannot read absent.txt"),
        (["--edit", f"{TURN}=sat.db"], "SQLite database"),
        (["--redo", "*/round9/*"], "No reply of run 'sums' matches"),
        (["--redo", "*", "--set=sweep.seed=[1,2]"], "make one run"),
    ],
)
def test_a_slip_is_refused_before_any_call(edited, flags, message):
    assert message in edited.fails(2, "fork", "sums", "experiment.toml", "--set=name=x", *flags)
    assert edited.server.asked == []
    assert len(edited.json("runs")) == 2
