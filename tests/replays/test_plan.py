import re
import sys

import pytest

from tests.lab import sums
from tests.scripted import PASSED, Call, default_script, mutate, solve


def total(lab, *arguments):
    return lab.json("plan", "experiment.toml", *arguments)[-1]


def test_a_plan_calls_nothing_and_shows_the_first_request(lab):
    lab.every_member(price={"input": 1, "output": 4}, max_tokens=100)
    lab.configure(evaluate={"methods": ["debate", "mixture"]}, guidance="Be brief.")

    shown, planned = lab.ok("plan", "experiment.toml"), total(lab)
    assert not lab.server.asked
    assert not lab.ledger.exists()
    lab.run("concurrency=1")

    assert planned["calls"] == planned["calls_at_most"] == len(lab.server.asked) == 60
    assert planned["cost_usd_low"] < planned["cost_usd"] < planned["cost_usd_high"]
    first = lab.server.asked[0]
    assert all(message["content"] in shown for message in first.body["messages"])
    assert f"gold {first.truth}, grader math" in shown


def wasteful(asked):
    """Every structured step needs its repair, and every strategy is as long as it may be."""
    if asked.kind is None:
        return solve(asked, skill=0.85)
    if len(asked.body["messages"]) == 1:
        return "not JSON"
    if asked.kind == "audit":
        return PASSED
    if asked.kind != "mutations":
        return default_script(asked)
    proposal = mutate(asked)
    for candidate in proposal["candidates"]:
        everyone = {"participants": ["Agent 0", "Agent 1", "Agent 2"], "flow": "summary"}
        candidate["phases"] = [candidate["phases"][0] | everyone] * 9
    return proposal


@pytest.mark.parametrize(
    "options",
    [
        ["learn.selection=exhaustive", "evaluate.openings=fresh"],
        ["learn.objective=demonstrable", "judge.mode=tournament", "evaluate.stop_when_agreed=2"],
    ],
)
def test_no_stage_exceeds_its_upper_bound(lab, options):
    lab.everything()
    lab.server.script = wasteful
    options = [
        *options,
        "learn.max_phases=2",
        "learn.max_phase_rounds=1",
        "learn.rounds=1",
        "benchmarks.sums.limit=2",
    ]
    planned = lab.json("plan", "experiment.toml", *(f"--set={option}" for option in options))

    lab.run(*options)

    bounds = {(line["stage"], line["method"]): line["calls_at_most"] for line in planned}
    made = lab.sql("select stage, method, count(*) as calls from calls group by all")
    assert all(row["calls"] <= bounds[row["stage"], row["method"]] for row in made)
    assert len(lab.server.asked) > 0.7 * planned[-1]["calls_at_most"]


def test_a_plan_from_a_run_counts_what_the_fork_reuses(finished):
    planned = total(finished, "--from", "sums", "--set", "judge.mode=tournament")
    assert not finished.server.asked

    finished.fork("judge.mode=tournament")

    assert planned["reused"] == finished.value("select reused_calls from runs where run = 'fork'")
    assert total(finished, "--from", "sums")["cost_usd_high"] == 0


def test_a_plan_says_what_fits_the_budget_and_never_shows_unknown_as_zero(lab):
    lab.configure(evaluate={"methods": ["mixture"]})
    assert total(lab)["cost_usd"] is None

    lab.every_member(price={"input": 0, "output": 1000}, max_tokens=25)  # likely $0.01 a call
    assert "and 50% of the test problems" in lab.ok(
        "plan", "experiment.toml", "--set=budget_usd=0.21"
    )


def test_a_smoke_test_is_a_separate_tiny_run_of_every_model_and_schema(lab):
    lab.everything()
    lab.server.script = lambda asked: f"Answer: {asked.truth}" if asked.kind is None else None
    lab.configure(
        models=[{"name": "p", "model": "m-p", "base_url": lab.server.url}],
        demonstrability={"panel": ["p"]},
    )

    lab.ok("run", "experiment.toml", "--smoke")

    assert {a.kind for a in lab.server.asked} == {
        None,
        "mutations",
        "audit",
        "verdict",
        "preference",
    }
    assert {a.model for a in lab.server.asked} == {"m-a", "m-b", "m-c", "m-p"}
    assert len(lab.server.asked) < 60
    lab.ok("run", "experiment.toml", "--smoke")
    assert lab.column("select run from runs order by run") == ["sums-smoke", "sums-smoke-2"]
    lab.ok("replay")


def test_a_plan_takes_lengths_from_the_smoke_test_or_from_a_pilot(lab):
    lab.every_member(price={"input": 1, "output": 4})
    lab.bank(4)
    lab.problems(sums(20))
    guessed = total(lab)
    lab.ok("run", "experiment.toml", "--smoke")
    smoked = total(lab)
    lab.run("name=pilot", "benchmarks.sums.limit=4")
    piloted = total(lab, "--like", "pilot")
    early = total(lab, "--like", "pilot", "--set=evaluate.stop_when_ahead=1")
    lab.run()

    real = lab.value("select cost_usd from runs where run = 'sums'")
    assert guessed["cost_usd"] > 10 * smoked["cost_usd"]
    assert piloted["cost_usd_low"] < real < piloted["cost_usd_high"] < 2 * piloted["cost_usd_low"]
    assert early["calls"] == pytest.approx(piloted["calls"] - 20 * 3 * 2 * 0.6, abs=1)
    others = (f"--set=team.{name}.model=other" for name in "abc")
    assert "says nothing" in lab.fails(2, "plan", "experiment.toml", "--like=pilot", *others)


@pytest.mark.parametrize("best", "ab")
def test_the_range_covers_the_cheapest_and_the_dearest_member_until_one_is_chosen(lab, best):
    rates = zip(lab.experiment["team"], (1, 10, 1), strict=True)
    lab.configure(
        team=[member | {"price": {"input": rate, "output": rate}} for member, rate in rates],
        evaluate={"methods": ["self_consistency"], "samples": 7},
    )
    lab.problems(sums(12))
    lab.server.script = lambda asked: f"Answer: {asked.truth}"
    lab.run("name=pilot", "benchmarks.sums.limit=4", "seed=2")
    piloted = total(lab, "--like=pilot")

    lab.server.script = lambda asked: f"Answer: {asked.truth + (asked.model != f'm-{best}')}"
    lab.run("name=openings", "evaluate.methods=[]")
    opened = total(lab, "--like=pilot", "--reuse")
    lab.ok("run", "experiment.toml", "--reuse")

    whole = lab.value("select sum(price_usd) from calls where run = 'sums'")
    rest = lab.value("select cost_usd from runs where run = 'sums'")
    assert piloted["calls"] == 12 * (3 + 7)
    assert piloted["cost_usd_low"] < whole < piloted["cost_usd_high"]
    assert opened["cost_usd_low"] < rest < opened["cost_usd_high"] < 2 * opened["cost_usd_low"]


def test_a_bank_learned_on_few_problems_is_not_taken_for_the_one_to_come(lab):
    lab.learning(rounds=1)
    lab.server.script = lambda asked: (
        PASSED if asked.kind == "audit" else None if asked.kind else f"Answer: {asked.truth}"
    )
    lab.run("name=pilot", "learn.problems=2", "learn.bank_size=1")
    picked = lab.value("select turns from bank join strategies using (run, strategy)")
    assert lab.value("select avg(turns) from strategies where strategy != 'initial'") > picked

    lines = lab.json("plan", "experiment.toml", "--like=pilot", "--set=learn.bank_size=6")

    [calls] = (x["calls"] for x in lines if (x["stage"], x["method"]) == ("deployment", "sat"))
    assert calls > 1.1 * 6 * 6 * (picked + 1)  # six problems, and six strategies like that one


def test_a_plan_offers_cheaper_settings_that_work_and_says_what_it_could_detect(lab):
    lab.every_member(provider="openai", price={"input": 1, "output": 4})
    lab.problems(sums(80))

    shown = lab.ok("plan", "experiment.toml")

    flags = re.search(r"The same procedure costs .*\n(.*)", shown)[1].split()
    assert total(lab, *flags)["cost_usd"] == pytest.approx(total(lab)["cost_usd"] / 2)
    assert "about 14 points" in shown  # 2.8 * sqrt(0.2 / 80)


def test_a_plan_offers_flex_to_the_models_that_have_it_and_prices_learning_by_it(lab):
    lab.learning()
    lab.every_member(provider="openai", model="gpt-6-luna")

    offered = [
        re.search(r"The same procedure costs .*\n(.*)", lab.ok("plan", "experiment.toml", *more))[1]
        for more in ([], ["--set=team.c.model=gpt-6.2-sol"])
    ]

    assert re.findall(r"team\.(\S+)=true", offered[1]) == ["a.flex", "b.flex", "c.batch"]
    cheaper = total(lab, *offered[0].split())
    assert cheaper["cost_usd"] == pytest.approx(total(lab)["cost_usd"] / 2)


def test_the_range_ends_where_max_tokens_does(lab):
    lab.every_member(price={"input": 0, "output": 100}, max_tokens=100)

    assert total(lab)["cost_usd_high"] == pytest.approx(18 * 100 * 100 / 1e6)


OWN = """
from pathlib import Path

def look(text):
    Path("ran").touch()
    return text

async def mine(task):
    found = await task.step("look", look, "FIRST")
    return await task.chat(task.agents[1]).say("answer", task.statement, found)
"""
TOOL = """
from pathlib import Path

def look(word: str) -> str:
    'Look a word up.'
    Path("ran").touch()
    return "FIRST " * 200
"""


def test_a_users_method_is_estimated_from_a_pilot_or_said_to_be_left_out(lab):
    lab.write("own.py", OWN)
    lab.every_member(price={"input": 1, "output": 4})
    lab.configure(methods={"mine": "own.py:mine"}, evaluate={"methods": ["mine"]})
    assert "mine is your own, so its cost is unknown" in lab.ok("plan", "experiment.toml")
    lab.run("name=pilot", "benchmarks.sums.limit=2")

    planned = total(lab, "--like=pilot")
    lab.run()

    real = lab.value("select cost_usd from runs where run = 'sums'")
    assert (planned["calls"], planned["calls_at_most"]) == (6 * (3 + 1), None)
    assert planned["cost_usd"] == pytest.approx(real, rel=0.05)


def test_a_dry_run_runs_no_step_and_names_the_code_that_changed(lab):
    lab.write("own.py", OWN)
    lab.configure(methods={"mine": "own.py:mine"}, evaluate={"methods": ["mine"]})
    lab.run()
    (lab.folder / "ran").unlink()
    assert total(lab, "--from=sums")["reused"] == 24

    lab.write("own.py", OWN.replace("FIRST", "SECOND"))

    assert "revision of methods.mine" in lab.ok("plan", "experiment.toml", "--from=sums")
    assert not (lab.folder / "ran").exists()


def test_tool_calls_are_bounded_then_measured_and_never_run_by_a_plan(lab):
    lab.write("tools.py", TOOL)
    lab.every_member(price={"input": 1, "output": 4})
    first, *others = lab.experiment["team"]
    lab.configure(
        team=[first | {"tools": ["look"], "max_tool_calls": 4}, *others],
        tools={"look": "tools.py:look"},
        evaluate={"methods": ["debate"]},
    )
    lab.server.script = lambda asked: Call("look", {"word": "sum"}) if asked.tools else None
    openings, *_ = lab.json("plan", "experiment.toml")
    lab.run("name=pilot", "benchmarks.sums.limit=2")

    planned = total(lab, "--like=pilot")
    lab.run()
    (lab.folder / "ran").unlink()
    lab.write("tools.py", TOOL.replace("FIRST", "SECOND"))
    shown = lab.ok("plan", "experiment.toml", "--from=sums")

    real = lab.value("select cost_usd from runs where run = 'sums'")
    assert (openings["calls"], openings["calls_at_most"]) == (6 * (3 + 2), 6 * (5 + 2))
    assert planned["calls"] == 6 * 3 * (5 + 2) <= planned["calls_at_most"]
    assert planned["cost_usd"] == pytest.approx(real, rel=0.05)
    assert "[tool look]\nLook a word up." in shown
    assert "revision of tools.look" in shown
    assert not (lab.folder / "ran").exists()


@pytest.mark.parametrize("flag", ["--reuse", "--from=sums"])
@pytest.mark.parametrize("setting", ["seed=2", "team.b.temperature=0.3", "team.b.headers.route=x"])
def test_a_plan_names_the_setting_that_keeps_a_reply_from_being_borrowed(finished, flag, setting):
    shown = finished.ok("plan", "experiment.toml", flag, f"--set={setting}")

    named = re.findall(r"^  (\S+): .* → ", shown, re.MULTILINE)
    assert named == [setting.partition("=")[0]]


def test_a_plan_says_that_a_hidden_run_lends_nothing(finished):
    assert "cannot borrow" not in finished.ok("plan", "experiment.toml", "--reuse")
    finished.ok("hide", "sums")

    assert "That run is hidden" in finished.ok("plan", "experiment.toml", "--reuse")


def test_a_starting_bank_is_tried_on_every_training_problem(lab):
    lab.bank(2)
    lab.learning(rounds=0)
    lab.run("name=first", "learn.start_from=bank.toml")

    def learning(*flags):
        lines = lab.json("plan", "experiment.toml", *flags)
        return sum(line["calls"] for line in lines if line["stage"] == "learning")

    made = lab.value("select count(*) from calls where stage = 'learning'")
    assert learning("--set=learn.start_from=bank.toml") == made == learning() + 4 * 2 * 2
    lab.ledger.rename(lab.folder / "other.db")
    assert learning("--set=learn.start_from=first", "--ledger=other.db") == made


def test_skipping_lowers_the_likely_calls_of_sat_alone_and_no_bound(lab):
    lab.bank(3, methods=["sat", "homogeneous"])

    usual, skipping = (
        {
            x["method"]: x
            for x in lab.json("plan", "experiment.toml", *flags)
            if x["stage"] == "deployment"
        }
        for flags in ([], ["--set=evaluate.skip_when_unanimous=true"])
    )

    assert (usual["sat"]["calls"], skipping["sat"]["calls"]) == (36, 18)
    assert skipping["sat"]["calls_at_most"] == 36
    assert skipping["homogeneous"] == usual["homogeneous"]


def test_learning_in_batches_is_priced_at_half_and_its_waves_are_counted(lab):
    lab.learning(rounds=0)
    lab.configure(evaluate={"methods": ["debate"]})
    lab.every_member(provider="openai", price={"input": 1, "output": 4})
    direct = total(lab)["cost_usd"]
    lab.every_member(batch=True)

    assert total(lab)["cost_usd"] > 0.6 * direct
    assert total(lab, "--set=learn.batch=true")["cost_usd"] == pytest.approx(direct / 2)
    assert "about 3 waves" in lab.ok("plan", "experiment.toml")
    assert "7 of them in learning" in lab.ok("plan", "experiment.toml", "--set=learn.batch=true")


AGENT = """
import os, pathlib, sys
import httpx

pathlib.Path("ran").touch()
reply = httpx.post(
    os.environ["OPENAI_BASE_URL"] + "/chat/completions",
    headers={"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]},
    json={"model": "a", "messages": [{"role": "user", "content": sys.stdin.read()}]},
)
print(reply.json()["choices"][0]["message"]["content"])
"""
PICTURE = "data:image/gif;base64,R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"


def test_a_program_is_estimated_from_a_pilot_and_never_started_by_a_plan(lab):
    lab.write("agent.py", AGENT)
    command = {"command": [sys.executable, "agent.py"]}
    lab.configure(methods={"mine": command}, evaluate={"methods": ["mine"]})
    lab.run("name=pilot", "benchmarks.sums.limit=1")
    (lab.folder / "ran").unlink()

    _, mine, _ = lab.json("plan", "experiment.toml", "--from=pilot")

    assert (mine["method"], mine["calls"], mine["reused"]) == ("mine", 6, 0)
    assert not (lab.folder / "ran").exists()


def test_pictures_instructions_and_earlier_turns_are_counted_and_shown(lab):
    def plan(**columns):
        lab.problems([{"answer": 2, **columns}])
        return total(lab)["input_tokens"] / 3

    asked = {"role": "user", "content": "What is 1 + 1?"}
    earlier = [{"role": role, "content": role[0] * 300} for role in ("system", "user", "assistant")]
    plain = plan(problem=asked["content"])

    assert plan(problem=asked["content"], image=PICTURE) == plain + 1500
    assert plan(messages=[*earlier, asked]) == plain + 300
    shown = lab.ok("plan", "experiment.toml")
    lab.run()
    messages = lab.server.asked[0].body["messages"]
    assert "\n".join(f"[{each['role']}]\n{each['content']}" for each in messages) in shown
