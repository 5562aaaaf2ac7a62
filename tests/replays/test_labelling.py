import pytest

from queries.analysis.labels import agreement
from sat.labelling import SHIPPED
from tests.lab import Lab, sums
from tests.scripted import Server, Status

LABEL = ("label", "label.toml")
PRICE = {"price": {"input": 1000, "output": 0}, "max_tokens": 50}


@pytest.fixture(scope="module")
def debated_once(tmp_path_factory):
    """Members slip only on odd problems, and there only b's first answer to the others does."""

    def script(asked):
        odd, first_reply = asked.truth // 8 % 2 == 0, len(asked.body["messages"]) == 4
        slips = odd and first_reply and asked.model == "m-b"
        padding = "Well. " * 400 * (asked.truth == 1000)
        return f"{padding}So says {asked.model}.\nAnswer: {asked.truth + slips}"

    with Server() as server:
        lab = Lab(tmp_path_factory.mktemp("debated"), server)
        server.script = script
        lab.problems(sums(4))
        lab.configure(evaluate={"methods": ["debate", "vote", "mixture"]})
        lab.run()
        lab.question(where="method = 'debate'")
        yield lab


@pytest.fixture
def debated(debated_once, tmp_path):
    return debated_once.copy_to(tmp_path)


def test_a_labelling_is_a_run_of_its_own_listed_under_its_source(debated):
    digest = debated.ok("verify", "sums")

    counts = debated.json(*LABEL)

    assert [(row["label"], row["conversations"]) for row in counts] == [("yes", 2), ("no", 2)]
    assert debated.json(
        "sql",
        """select run, labelling, labels.problem, member, round from labels
           join messages using (run) where path = turn and label = 'yes' order by all""",
        "--run=sums",
    ) == [
        {"run": "sums", "labelling": "slips", "problem": problem, "member": "b", "round": 1}
        for problem in ("p/1", "p/3")
    ]
    first = debated.server.asked[0]
    assert list(first.schema["properties"]) == ["reason", "turn", "label"]
    assert first.text.count("So says") == 9
    assert debated.ok("verify") == digest  # which also shows that it is not "the latest run"
    assert "replayed exactly: 4 calls" in debated.ok("replay", "slips")
    assert debated.json(*LABEL) == debated.json("results", "slips") == counts
    assert len(debated.server.asked) == 4
    assert "is a labelling" in debated.fails(2, "fork", "slips", "experiment.toml")


def test_it_travels_alone_and_finds_its_source_under_any_name(debated):
    debated.ok(*LABEL)
    for run in "sums", "slips":
        debated.ok("export", f"{run}.sat", "--run", run)

    assert "4 conversations, model-labelled" in debated.ok("check", "slips.sat")
    debated.ok("import", "sums.sat", "--as", "theirs", "--ledger", "other.db")
    debated.ok("import", "slips.sat", "--ledger", "other.db")
    found = debated.json(
        "sql", "select run, count(*) as n from labels group by run", "--ledger=other.db"
    )
    assert found == [{"run": "theirs", "n": 4}]


def test_it_keeps_its_cap_and_resumes_without_buying_twice(debated):
    debated.question(where="problem != 'p/0'", budget_usd=10, model=PRICE)
    [_, planned] = debated.json(*LABEL, "--plan")
    assert (planned["calls"], debated.server.asked, len(debated.json("runs"))) == (6, [], 1)

    assert "budget" in debated.fails(3, *LABEL, "--set=budget_usd=2.2")
    stopped = debated.json("runs")[1]
    assert 0 < stopped["cost_usd"] <= 2.2
    assert stopped["pending"] == 6 - len(debated.server.asked) > 0

    debated.ok(*LABEL)
    assert len({asked.text for asked in debated.server.asked}) == len(debated.server.asked) == 6
    assert 1 < planned["cost_usd"] / debated.json("runs")[1]["cost_usd"] < 1.5


@pytest.mark.parametrize("window", [{"context_tokens": 2000}, {}], ids=["known", "unknown"])
def test_a_conversation_too_long_for_the_reader_is_counted_and_never_cut(debated, window):
    overflow = Status(400, "This model's maximum context length is 2000 tokens.")
    debated.server.script = lambda asked: overflow if len(asked.text) > 8000 else None
    debated.question(where="method = 'debate'", model=window)

    said = debated.ok(*LABEL)

    assert "Too long for the reader, and so not read: 1." in said
    assert debated.column("select problem from labels where unlabelled_reason = 'too_long'") == [
        "p/0"
    ]
    assert [asked.text.count("So says") for asked in debated.server.asked] == [9] * (
        4 - len(window)
    )


def test_a_reply_that_cites_no_real_turn_gives_no_label(debated):
    debated.server.script = lambda asked: {"reason": "", "turn": 99, "label": "yes"}

    assert "Without a usable reply, even after repair: 4." in debated.ok(*LABEL)


def test_a_larger_sample_holds_the_smaller_and_a_change_needs_a_new_name(debated):
    debated.ok(*LABEL, "--set=limit=2")
    assert "limit: 2 → 3" in debated.fails(2, *LABEL, "--set=limit=3")

    debated.ok(*LABEL, "--set=limit=3", "--set=name=more", "--reuse")

    assert len(debated.server.asked) == 3


def test_one_question_labels_several_runs(debated):
    debated.fork()
    for run in "sums", "fork":
        debated.ok(*LABEL, "--run", run)

    found = debated.sql("select distinct run, labelling from labels order by run")
    assert found == [{"run": run, "labelling": "slips"} for run in ("fork", "sums")]


def test_agreement_with_a_spreadsheet_of_ones_own_labels(debated):
    rows = ["Problem;Method;Label;Notes", "p/0;debate;No;", "p/1;debate; YES;", "p/2;debate;yes;hm"]
    debated.write("mine.csv", "\ufeff" + "\r\n".join([*rows, "p/3;debate;yes;", "p/3;mixture;;"]))

    [row, _] = debated.json(*LABEL, "--against", "mine.csv")

    assert (row["compared"], row["agreement"], row["kappa"]) == (4, 0.75, 0.5)
    assert agreement([("no", "no")] * 3) == {"compared": 3, "agreement": 1, "kappa": None}


@pytest.mark.parametrize(
    ("flag", "own", "message"),
    [
        ("--set=where=methd = 1", "", "methd"),
        ("--set=where=method = 'vote'", "", "no finished conversation that passes"),
        ("--set=labels=[yes,Yes]", "", "two or more that differ"),
        ("--set=model=", "", "names no model"),
        ("--set=budget_usd=1", "", "price"),
        ("--against=mine.csv", "problem,label\np/0,yes", "matches 2 conversations"),
        (
            "--against=mine.csv",
            "problem,method,label\np/0,debate,maybe",
            "'maybe' is not one of",
        ),
        ("--against=mine.csv", "id,verdict\np/0,yes", "`problem` and `label`"),
    ],
)
def test_bad_input_is_refused_before_any_call(debated, flag, own, message):
    debated.write("mine.csv", own)

    assert message in debated.fails(2, *LABEL, flag)
    assert (debated.server.asked, len(debated.json("runs"))) == ([], 1)


def test_the_shipped_questions_need_only_a_model(debated):
    names = sorted(file.stem for file in SHIPPED.iterdir())
    model = ["--set=model.model=m", f"--set=model.base_url={debated.server.url}", "--set=limit=1"]

    for name in names:
        debated.ok("label", name, *model)

    assert names == ["caving", "lost_idea", "unchecked_claim"]
    assert [run["run"] for run in debated.json("runs")] == ["sums", *names]


def test_an_open_response_is_read_once_though_it_is_its_own_answer(lab):
    lab.write("grade.py", "def passes(problem, reply):\n    return True\n")
    benchmark = {"name": "sums", "path": "sums.jsonl", "grader": "mine", "response": "open"}
    graders = {"mine": "grade.py:passes"}
    lab.configure(graders=graders, benchmarks=[benchmark], evaluate={"methods": ["mixture"]})
    lab.problems(sums(1))
    lab.server.script = lambda asked: None if asked.kind else "A proof. " + "And so on. " * 30
    lab.run()
    lab.question()

    lab.ok(*LABEL)

    assert lab.server.asked[-1].text.count("A proof.") == 4
