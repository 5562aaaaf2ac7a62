import random

import pytest


def test_findings_do_not_depend_on_concurrency_or_finishing_order(lab):
    lab.learning(objective="demonstrable")
    lab.run("name=serial", "concurrency=1")
    chance = random.Random(1)
    lab.server.delay = lambda asked: chance.random() / 100
    lab.run("name=jumbled", "concurrency=32")

    assert lab.findings("jumbled") == lab.findings("serial")
    assert all("replayed exactly" in lab.ok("replay", run) for run in ("serial", "jumbled"))


def test_replay_needs_no_other_file_and_no_key_and_writes_nothing(lab, monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-test-0123456789abcdefghij")
    lab.every_member(api_key_env="MY_KEY")
    lab.bank(2)
    lab.run()
    monkeypatch.delenv("MY_KEY")
    for name in ("experiment.toml", "sums.jsonl", "bank.toml"):
        (lab.folder / name).unlink()
    before = lab.ledger.read_bytes(), sorted(lab.folder.iterdir()), len(lab.server.asked)

    assert "replayed exactly" in lab.ok("replay")
    assert (lab.ledger.read_bytes(), sorted(lab.folder.iterdir()), len(lab.server.asked)) == before


@pytest.mark.parametrize("command", ["verify", "replay"])
@pytest.mark.parametrize(
    "edit",
    [
        "update texts set text = text || '!' where id = :text",
        "update texts set text = cast(x'ff' as text) where id = :text",
        "update events set payload = replace(payload, 'opening', 'judging') where seq = :seq",
        "update events set version = 4 where seq = :seq",
        "update events set outcome = 0 where seq = :seq",
    ],
)
def test_a_changed_byte_fails_and_names_the_place(finished, command, edit):
    with finished.tampering() as db:
        seq, path, text = db.execute(
            "select seq, path, json_extract(texts, '$[0]') from events "
            "where type = 'ReplyReceived' order by seq"
        ).fetchone()
        db.execute(edit, {"seq": seq, "text": text})

    assert f"altered at event {seq} ({path})" in finished.fails(1, command)


def test_a_change_is_found_in_an_event_that_replay_has_no_use_for(finished):
    with finished.tampering() as db:
        [(seq,)] = db.execute("select max(seq) from events where type = 'RequestSent'")
        db.execute("update events set payload = payload || ' ' where seq = ?", (seq,))

    assert f"altered at event {seq} " in finished.fails(1, "replay")


def test_an_altered_prompt_diverges_with_the_step_and_a_diff(finished):
    with finished.tampering(rechain=True) as db:
        db.execute("update events set payload = replace(payload, 'for mistakes', 'for blunders')")

    finished.ok("verify")
    message = finished.fails(1, "replay")

    assert "/self_reflection/round1/" in message
    assert "-Look for mistakes" in message
    assert "+Look for blunders" in message
    assert not finished.server.asked


MIXTURE = "type = 'ReplyReceived' and path like '%/mixture/%'"


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (f"delete from events where {MIXTURE}", "needs a ReplyReceived that the record lacks"),
        (
            "insert into events select run, seq - 0.5, type, version, path || '2', outcome, "
            f"payload, texts, hash from events where {MIXTURE}",
            "never came to this ReplyReceived",
        ),
        (
            "update events set payload = json_set(payload, '$.answer', '7') "
            "where type = 'AnswerGiven'",
            "its decision differs",
        ),
        (
            f"update events set payload = json_set(payload, '$.place.seat', 9) where {MIXTURE}",
            "or place differ",
        ),
        (
            "update events set payload = json_set(payload, '$.gold', '7') "
            "where type = 'ProblemAdded'",
            "Graded was recorded for other inputs",
        ),
    ],
)
def test_a_forged_chain_that_the_method_would_not_produce_fails(finished, edit, message):
    with finished.tampering(rechain=True) as db:
        db.execute(edit)

    assert message in finished.fails(1, "replay")
    assert not finished.server.asked


def test_grades_come_from_the_record_and_regrade_lists_what_would_change(lab):
    lab.server.script = lambda asked: f"Answer: {asked.truth}"
    lab.configure(evaluate={"methods": ["mixture"]})
    lab.run()
    assert lab.json("replay", "--regrade") == []
    with lab.tampering(rechain=True) as db:  # as an older, worse grader would have left it
        db.execute(
            "update events set payload = json_set(payload, '$.correct', json('false')) "
            "where path like '%p_2F3/repeat0/mixture%' and type in ('Graded', 'AnswerGiven')"
        )

    [change] = lab.json("replay", "--regrade")

    assert change["path"] == "test/sums/p%2F3/repeat0/mixture/synthesis/a"
    assert (change["recorded_correct"], change["correct"]) == (False, True)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (
            "insert into events select run, seq - 0.5, type, version, path, 0, payload, "
            "texts, hash from events where type = 'AnswerGiven'",
            "AnswerGiven event that sat did not write",
        ),
        (
            "update events set texts = json_set(texts, '$[1]', 1) where type = 'RequestSent'",
            "not the one that was answered",
        ),
    ],
)
def test_check_finds_forged_events_that_only_the_views_would_read(lab, edit, message):
    lab.run()
    with lab.tampering(rechain=True) as db:
        db.execute(edit)
    lab.ok("export", "forged.sat")

    assert message in lab.fails(1, "check", "forged.sat")
