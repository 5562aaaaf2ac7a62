import re

import pytest

from ledger.texts import Text
from sat.banks import load_bank
from sat.core.messages import Message, ToolCall, ToolResult
from sat.methods import Chat
from tests.lab import sums


def phase(*participants, **more):
    return {"participants": list(participants), "instruction": "Discuss.", **more}


@pytest.fixture
def converse(lab):
    """Runs one strategy, with every reply a unique tag such as <b2>: b's second reply."""

    def tagged(asked):
        said_before = sum(message["role"] == "assistant" for message in asked.body["messages"])
        return f"<{asked.model[-1]}{said_before + 1}>\nAnswer: 1"

    def run(*phases, methods=("sat",), openings="shared", **strategy):
        lab.problems(sums(1))
        lab.server.script = tagged
        lab.bank(
            {"name": "s", "phases": list(phases), **strategy},
            methods=list(methods),
            openings=openings,
        )
        lab.run()
        return {asked.model[-1]: asked for asked in lab.server.asked}  # each member's last request

    return run


def seen(asked):
    return " ".join(re.findall(r"<(\w\d+)>", asked.text))


def test_turns_are_sequential_and_local_phases_stay_local(converse):
    last = converse(phase(1, 0, rounds=2), phase(2, 1))

    assert seen(last["a"]) == "a1 b1 b2 a2 b3"
    assert seen(last["c"]) == "c1 b1"
    assert seen(last["b"]) == "b1 a1 b2 a2 b3 a3 c1 c2 b4"  # b speaks last, so b writes


def test_a_summary_reaches_the_whole_roster(converse, lab):
    last = converse(phase(0, 1, flow="summary"), phase(2))

    summariser = lab.value("select member from messages where kind = 'summary'")
    assert summariser in "ab"
    assert seen(last["c"]) == f"c1 {summariser}3 c2"


def test_norms_reach_everyone_but_roles_and_own_instructions_only_their_member(converse):
    steps = phase(0, 1, 2, member_instructions={"1": "Count backwards."})
    last = converse(steps, norms="Be kind.", roles={"2": "You doubt."})

    for words, readers in {
        "Be kind.": "abc",
        "Discuss.": "abc",
        "You doubt.": "c",
        "Count back": "b",
    }.items():
        assert "".join(name for name in "abc" if words in last[name].text) == readers
    assert not any("m-" in asked.text for asked in last.values())


@pytest.mark.parametrize(
    ("speakers", "writer", "expected"),
    [((2, 0, 1), {}, "a"), ((2, 1), {}, "b"), ((0, 1), {"writer": 2}, "c")],
)
def test_the_certificate_is_by_the_writer_else_the_lead_else_the_last_speaker(
    converse, lab, speakers, writer, expected
):
    converse(phase(*speakers), **writer)

    assert lab.value("select member from messages where kind = 'certificate'") == expected


def test_a_members_context_only_grows(converse, lab):
    converse(phase(0, 1, 2, rounds=2, flow="summary"), phase(1, 0))

    for model in ("m-a", "m-b"):
        requests = [asked.body["messages"] for asked in lab.server.asked if asked.model == model]
        assert len(requests) >= 4
        assert all(requests[-1][: len(earlier)] == earlier for earlier in requests)


def test_the_requests_view_rebuilds_exactly_what_was_sent(converse, lab):
    converse(phase(0, 1, 2, flow="summary"), methods=["sat", "debate", "linearized"])

    rebuilt = lab.column(
        "select list({role: role, content: text} order by position) from requests group by path"
    )

    assert sorted(map(str, rebuilt)) == sorted(str(a.body["messages"]) for a in lab.server.asked)


def test_linearized_is_the_lead_alone_in_one_context(converse, lab):
    last = converse(phase(1, 2), methods=["linearized"])

    assert seen(last["a"]) == "a1 a2 a3 a4 a5"  # three openings and two turns
    assert lab.column("select distinct member from calls where method = 'linearized'") == ["a"]


def test_homogeneous_copies_of_the_lead_draw_their_own_openings(converse, lab):
    converse(phase(1, 2), methods=["homogeneous"])

    query = "select member, count(*) as n from messages where method = 'homogeneous' group by all"
    assert lab.sql(query) == [{"member": "a", "n": 6}]


@pytest.mark.parametrize("method", ["linearized", "homogeneous"])
@pytest.mark.parametrize(("openings", "drawn"), [("shared", 3), ("fresh", 6)])
def test_a_one_model_baselines_strategies_start_from_its_own_openings(lab, method, openings, drawn):
    """The team opens with 1, the lead's stand-ins with 2, and every later turn says 3."""
    answers = iter([1] * 3 + [2] * drawn)
    is_opening = lambda asked: "The team now confers" not in asked.text  # noqa: E731
    lab.server.script = lambda asked: f"Answer: {next(answers) if is_opening(asked) else 3}"
    lab.problems(sums(1))
    lab.bank(2, methods=[method], openings=openings)

    lab.run()

    assert sum(map(is_opening, lab.server.asked)) == 3 + drawn
    assert lab.sql("select strategy, turns, openings from conversations order by all") == [
        {"strategy": name, "turns": 5, "openings": 3} for name in ("s0", "s1")
    ]
    assert lab.column("select from_answer from flips") == ["2", "2"]
    shown = lab.json("show", "p/0", "--method", method, "--strategy", "s1")
    assert [turn["answer"] for turn in shown] == [*"11122233"]


@pytest.mark.parametrize(("openings", "drawn"), [("shared", 3), ("fresh", 9)])
def test_fresh_openings_are_drawn_per_conversation(converse, lab, openings, drawn):
    converse(phase(0), methods=["sat", "initial", "vote"], openings=openings)

    assert lab.value("select count(*) from messages where kind = 'opening'") == drawn


def test_the_baselines_make_the_calls_that_define_them(finished):
    costs = {row["method"]: row["calls"] / 6 for row in finished.sql("from costs")}
    sampled = finished.column(
        "select distinct payload->>'temperature' from events "
        "where type = 'RequestSent' and path like '%self_consistency%'"
    )
    soloists = finished.column("select distinct member from calls where method like 'self_%'")

    expected = {
        "vote": 3,
        "debate": 9,
        "initial": 9,
        "mixture": 4,
        "self_consistency": 10,
        "self_reflection": 6,
    }
    assert costs.items() >= expected.items()
    assert sampled == ["0.5"]
    assert soloists == finished.column("select best_member from oracle")


def test_debate_rounds_are_simultaneous(converse):
    last = converse(phase(0), methods=["debate"])

    assert seen(last["c"]) == "c1 a1 b1 c2 a2 b2"


@pytest.mark.parametrize(
    ("name", "phases", "turns", "summaries"), [("math", 23, 68, 0), ("knowledge", 38, 112, 1)]
)
def test_the_published_banks_have_the_papers_shape(tmp_path, name, phases, turns, summaries):
    strategies = load_bank(name, tmp_path, 3).strategies
    every_phase = [phase for strategy in strategies for phase in strategy.phases]

    assert (len(strategies), len(every_phase)) == (10, phases)
    assert sum(len(phase.participants) * phase.rounds for phase in every_phase) == turns
    assert sum(phase.flow == "summary" for phase in every_phase) == summaries


def test_the_shared_prefix_of_an_opening_with_tools_ends_where_a_cache_can_mark_it():
    opening = [
        Message("user", (Text("Add."),)),
        Message("assistant", (Text("I will use the tool."), ToolCall("1", "add", "{}"))),
        Message("tool", (ToolResult("1", "add", "3"),)),
        Message("assistant", (Text("Answer: 3"),)),
    ]
    chat = Chat(task=None, sheet=None, agent=None, messages=opening)

    chat.mark_shared_prefix()

    assert chat.shared_chars == len("Add."), "no provider's cache marks an assistant's message"
