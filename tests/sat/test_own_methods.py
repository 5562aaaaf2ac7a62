import re
from pathlib import Path

import pytest

from replays.engine import history

DOCS = (Path(__file__).parents[2] / "docs" / "python.md").read_text(encoding="utf-8")
[EXAMPLE] = re.findall(r"```python\n(# critic.py.*?)```", DOCS, re.DOTALL)


@pytest.fixture
def critic(lab):
    lab.write("critic.py", EXAMPLE)
    lab.configure(methods={"critic": "critic.py:critic"}, evaluate={"methods": ["critic"]})
    return lab


def test_the_documented_method_gets_budgets_resume_replay_forks_views_and_the_report(critic):
    critic.every_member(price={"input": 0, "output": 1000}, max_tokens=100)
    critic.fails(3, "run", "experiment.toml", "--set=budget_usd=0.4")
    critic.run()

    assert len(EXAMPLE.splitlines()) < 30
    assert critic.value("select calls from runs") == len(critic.server.asked)
    assert critic.value("select n from accuracy where method = 'critic'") == 6
    assert critic.value("select pool_size from coverage") == 3
    assert "replayed exactly" in critic.ok("replay", "--method", "critic=critic.py")
    assert critic.fork("judge.mode=vote", flags=["--offline"]) == []
    critic.ok("report")
    assert "critic" in (critic.folder / "report.html").read_text(encoding="utf-8")


def test_a_recording_never_causes_code_to_load(critic):
    critic.run()
    critic.ok("export", "run.sat")
    critic.write("critic.py", "open('loaded', 'w').close()")

    assert "--method critic=" in critic.fails(2, "replay")
    assert "--method critic=" in critic.fails(2, "check", "run.sat")
    assert "critic" in critic.ok("results")
    assert "Left out" in critic.ok("extract", "--out", "files")
    critic.ok("fork", "sums", "files/experiment.toml", "--offline")
    assert not (critic.folder / "loaded").exists()


def test_a_method_of_ones_own_is_given_nothing_from_an_altered_run(critic, monkeypatch):
    monkeypatch.setattr(history, "PAGE", 1)  # so that replay reads no further than it must
    critic.run()
    critic.write("critic.py", "async def critic(task):\n    open('ran', 'w').close()")
    with critic.tampering() as db:
        db.execute("update events set payload = '{ }' where type = 'RunFinished'")

    assert "was altered" in critic.fails(1, "replay", "--method", "critic=critic.py")
    assert not (critic.folder / "ran").exists()


def test_changed_code_cannot_pass_off_old_replies_as_its_own(critic):
    critic.run()
    critic.write("critic.py", EXAMPLE.replace("weakest", "strongest"))

    assert "strongest" in critic.fails(1, "replay", "--method", "critic=critic.py")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            "await task.solve(task.lead, 'x'); return await task.solve(task.lead, 'x')",
            "no other step",
        ),
        ("return 7", "must return text"),
        ("return {}['oops']", 'critic.py", line 2'),
        ("return (", "failed to load"),
    ],
)
def test_a_faulty_method_is_explained_and_loses_no_reply(critic, body, message):
    critic.write("critic.py", f"async def critic(task):\n    {body}")

    assert message in critic.fails(2, "run", "experiment.toml")
    if critic.server.asked:
        assert critic.value("select calls from runs") == len(critic.server.asked)
