"""The shipped recording."""

import re
import shlex

import pytest

from replays.demo import BUNDLE, import_demo

DIGEST = "4e42c4d931903d03bd506f577c73271d"


def test_the_demo_replays_exactly_and_todays_graders_agree(lab):
    report = lab.ok("check", BUNDLE, "--digest", DIGEST)

    assert "replayed exactly:" in report
    assert "would change 0 grades" in report
    assert BUNDLE.stat().st_size < 2_000_000


@pytest.mark.parametrize("beside_own_run", [False, True])
def test_the_demo_can_be_repeated_and_its_commands_work_as_printed(lab, beside_own_run):
    if beside_own_run:
        lab.run()
        own = lab.ledger.read_bytes()

    first, second = lab.ok("demo"), lab.ok("demo")

    assert first == second
    commands = re.findall(r"^  sat (.*)", first, re.MULTILINE)
    assert {command.split()[0] for command in commands} >= {"why", "sql", "show", "fork", "report"}
    for command in commands:
        assert lab.ok(*shlex.split(command))
    if beside_own_run:
        assert lab.ledger.read_bytes() == own


def test_the_demos_report_sets_the_team_against_its_control(lab):
    lab.ok("report", "--ledger", BUNDLE)

    page = (lab.folder / "report.html").read_text(encoding="utf-8")
    assert "samples of the best member</a>:</b>" in page
    assert "The run has no" not in page


def test_the_demos_experiment_file_is_the_recorded_one_and_its_plan_is_close(lab):
    experiment = BUNDLE.parent / "experiment" / "experiment.toml"
    planned = lab.json("plan", experiment)[-1]
    lab.ok("demo")

    calls = lab.value("select calls from runs")
    assert DIGEST in lab.ok("run", experiment)
    assert calls <= planned["calls_at_most"]
    assert planned["calls"] == pytest.approx(calls, rel=0.25)


def test_the_tools_demo_replays_beside_the_first_and_its_commands_work_as_printed(lab):
    import_demo(lab.ledger)

    printed = lab.ok("demo", "tools")

    assert "replayed exactly" in printed and "demo.db" not in printed
    assert "granite-python alone" in printed and "granite alone" in printed
    commands = re.findall(r"^  sat (.*)", printed, re.MULTILINE)
    assert any("print(" in output for output in [lab.ok(*shlex.split(c)) for c in commands])
