import re
import shlex

import pytest

from replays.plan.ranges import Possibility, likely_range
from tests.lab import sums
from tests.scripted import PASSED, default_script, mutate, solve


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
    assert early["calls"] < piloted["calls"] - 100
    others = (f"--set=team.{name}.model=other" for name in "abc")
    assert "says nothing" in lab.fails(2, "plan", "experiment.toml", "--like=pilot", *others)


def test_the_openings_settle_a_range_that_turns_on_which_member_is_best(lab):
    rates = zip(lab.experiment["team"], (1, 10, 1), strict=True)
    lab.configure(
        team=[member | {"price": {"input": rate, "output": rate}} for member, rate in rates],
        evaluate={"methods": ["self_consistency"]},
    )
    lab.problems(sums(20))
    lab.server.script = lambda asked: f"Answer: {asked.truth}"
    lab.run("name=pilot", "benchmarks.sums.limit=3")
    piloted, shown = total(lab, "--like=pilot"), lab.ok("plan", "experiment.toml", "--like=pilot")

    flags = shlex.split(re.search(r"buy the openings .*\n(.*)", shown)[1])
    lab.ok("run", "experiment.toml", *flags)
    opened = total(lab, "--like=pilot", "--reuse")
    lab.ok("run", "experiment.toml", "--reuse")

    rest = lab.value("select cost_usd from runs where run = 'sums'")
    assert piloted["cost_usd_high"] > 4 * piloted["cost_usd_low"]
    assert opened["cost_usd_low"] < rest < opened["cost_usd_high"] < 2 * opened["cost_usd_low"]


def test_openings_that_the_run_will_reuse_settle_the_lead_wherever_the_pilot_had_them(lab):
    rates = zip(lab.experiment["team"], (1, 10, 1), strict=True)
    lab.configure(team=[each | {"price": {"input": rate, "output": rate}} for each, rate in rates])
    lab.learning(rounds=0)
    lab.problems(sums(40))
    lab.configure(evaluate={"methods": ["homogeneous"]})
    lab.server.script = lambda asked: f"Answer: {asked.truth + asked.truth % 16}"  # all get half
    lab.run("name=pilot", "learn.problems=2", "benchmarks.sums.limit=4")

    same, redrawn = total(lab, "--like=pilot"), total(lab, "--like=pilot", "--set=seed=7")
    assert "by --reuse" in lab.ok("plan", "experiment.toml", "--like=pilot")
    lab.ok("run", "experiment.toml", "--reuse")

    real = lab.value("select sum(price_usd) from calls where run = 'sums'")
    assert same["cost_usd_low"] < real < same["cost_usd_high"] < 3 * same["cost_usd_low"]
    assert redrawn["cost_usd_high"] > 5 * redrawn["cost_usd_low"]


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


@pytest.mark.parametrize(("chance", "high"), [(0.05, 1), (0.2, 10)])
def test_a_range_leaves_out_only_what_is_unlikely(chance, high):
    possibilities = [Possibility(1 - chance, 1, 0, 99), Possibility(chance, 10, 0, 99)]

    mean = 1 + 9 * chance
    assert likely_range(possibilities) == pytest.approx((mean, 1, max(high, mean)))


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


def test_a_run_with_a_method_of_ones_own_can_serve_as_a_pilot(lab):
    lab.write("own.py", "async def first(task):\n    return task.openings[0]\n")
    lab.configure(methods={"first": "own.py:first"}, evaluate={"methods": ["first"]})
    lab.run()

    assert total(lab, "--like", "sums")["calls"] == 18


def test_the_range_ends_where_max_tokens_does(lab):
    lab.every_member(price={"input": 0, "output": 100}, max_tokens=100)

    assert total(lab)["cost_usd_high"] == pytest.approx(18 * 100 * 100 / 1e6)
