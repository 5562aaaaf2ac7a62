"""Runs whose calls go through batch services."""

import gzip
import shutil
import sqlite3
from collections import Counter
from contextlib import closing

import pytest
from aiohttp import web

from replays import batches as batching
from replays.reuse import index
from sat.providers.batch import SERVICES
from tests.hosted import Hosted, as_chat, reply_body, spooled, unspooled
from tests.lab import sums
from tests.scripted import Call, Status

PROVIDERS = ["openai", "anthropic", "gemini"]
PRICED = {"price": {"input": 0, "output": 1000}, "max_tokens": 25}  # in a batch, $0.0125 at worst
PICTURE = "data:image/gif;base64,R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"
RUN = ("run", "experiment.toml")


@pytest.fixture
def hosted(lab, monkeypatch):
    for variable in "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY":
        monkeypatch.setenv(variable, "key-0123456789")
    monkeypatch.setattr(batching, "FIRST_WAIT_S", 0.001)
    monkeypatch.setattr(batching.submitter, "ARRIVAL_S", 0)
    with Hosted() as server:
        server.served = Counter()
        meter = server.meter

        def counting(provider, request, asked, text, batched):
            server.served[asked.model, asked.text] += 1
            return meter(provider, request, asked, text, batched)

        server.meter = counting
        yield server


def alone(lab, hosted, provider, **keys):
    """One member, whose six openings are the whole run."""
    lab.configure(team=[hosted.member("a", provider, batch=True, **PRICED | keys)])


def events(lab, kind):
    with closing(sqlite3.connect(lab.ledger)) as db:
        return db.execute("select count(*) from events where type = ?", (kind,)).fetchone()[0]


def assert_each_call_bought_once(lab, hosted, calls=6):
    assert (len(hosted.served), set(hosted.served.values())) == (calls, {1})
    assert events(lab, "ReplyReceived") == calls


def test_a_batched_run_finds_what_a_direct_one_does_in_as_many_waves_as_its_longest_chain(
    lab, hosted
):
    lab.learning(rounds=1, problems=2)
    lab.problems(sums(5))
    team = [
        hosted.member(n, provider, **PRICED) for n, provider in zip("abc", PROVIDERS, strict=True)
    ]
    lab.configure(team=team, evaluate={"methods": ["sat", "debate", "self_reflection"]})
    lab.run("name=direct")
    lab.every_member(batch=True)
    hosted.direct = 0

    lab.run()

    assert lab.findings("sums") == lab.findings("direct")
    lab.ok("replay", "sums")
    cost = {
        (row["run"], row["split"]): row
        for row in lab.sql(
            "select run, split, count(*) n, sum(cost_usd) usd from calls group by all"
        )
    }
    assert hosted.direct == cost["sums", "train"]["n"]
    assert cost["sums", "test"]["usd"] == pytest.approx(cost["direct", "test"]["usd"] / 2)
    longest = max(1 + 5, 1 + lab.value("select max(turns) from strategies") + 2)
    assert max(Counter(job.provider for job in hosted.jobs.values()).values()) <= longest


def test_no_wait_exits_3_and_the_same_command_collects_even_once_batch_is_off(lab, hosted):
    alone(lab, hosted, "openai")
    hosted.fate = lambda job: "running"

    for _ in range(2):
        assert "6 calls are outstanding" in lab.fails(3, *RUN, "--no-wait")
    assert lab.sql("select id, calls, status from batches") == [
        {"id": "b0", "calls": 6, "status": "outstanding"}
    ]
    assert lab.sql("from failures") == []
    assert lab.json("runs")[0]["unknown_cost_attempts"] == 0
    hosted.fate = lambda job: "completed"
    lab.ok(*RUN, "--no-wait", "--set=team.a.batch=false")

    assert_each_call_bought_once(lab, hosted)


OTHER = "--set=name=other"
BORROWERS = {
    "fork": ("fork", "sums", "experiment.toml", OTHER),
    "fork of a third run": ("fork", "third", "experiment.toml", OTHER),
    "reuse": (*RUN, OTHER, "--reuse"),
    "reuse, direct": (*RUN, OTHER, "--reuse", "--set=team.a.batch=false"),
    "sweep": (*RUN, OTHER, "--set=sweep.seed=[1]"),
}


@pytest.mark.parametrize("command", BORROWERS.values(), ids=BORROWERS)
def test_nothing_that_borrows_buys_a_call_that_is_in_another_runs_batch(lab, hosted, command):
    alone(lab, hosted, "openai")
    lab.run("name=third", "seed=7", "team.a.batch=false")
    lab.fails(3, *RUN, "--no-wait")

    for _ in range(2):
        assert "Run 'sums' has the same calls in batches" in lab.fails(3, *command)
    lab.ok(*RUN, "--reuse")

    assert "6 reused" in lab.ok(*command)
    assert (len(hosted.jobs), hosted.direct) == (1, 6)


@pytest.mark.parametrize("change", ["seed=7", "team.a.model=other", "team.a.query.route=other"])
def test_a_run_that_asks_other_calls_does_not_wait_for_a_batch(lab, hosted, change):
    alone(lab, hosted, "openai")
    lab.fails(3, *RUN, "--no-wait")

    lab.ok(*RUN, OTHER, "--reuse", f"--set={change}")

    assert [len(job.ids) for job in hosted.jobs.values()] == [6, 6]


def test_a_borrower_buys_only_what_no_batch_holds(lab, hosted):
    alone(lab, hosted, "openai")
    lab.fails(3, *RUN, "--no-wait", "--set=benchmarks.sums.limit=4")

    assert "Run 'sums' has the same calls" in lab.fails(3, *RUN, OTHER, "--reuse")

    assert [len(job.ids) for job in hosted.jobs.values()] == [4, 2]


def test_a_borrower_takes_what_another_run_collects_meanwhile(lab, hosted, monkeypatch):
    monkeypatch.setattr(index, "LOOK_AGAIN_S", 0)
    alone(lab, hosted, "openai")
    fewer = "--set=benchmarks.sums.limit=4"
    lab.fails(3, *RUN, "--no-wait", fewer)
    collecting = []

    def fate(job):
        if job.id == "b1" and not collecting:
            collecting.append(lab.spawn(*RUN, fewer))
        return "running" if job.id == "b1" and collecting[0].poll() is None else "completed"

    hosted.fate = fate
    assert "4 reused" in lab.ok(*RUN, OTHER, "--reuse")

    collecting[0].communicate()
    assert set(hosted.served.values()) == {1}


def test_a_call_that_a_batch_left_unanswered_may_be_bought_by_another_run(lab, hosted):
    alone(lab, hosted, "openai")
    hosted.fate = lambda job: "expired" if job.id == "b0" else "completed"
    lab.fails(3, *RUN)

    assert "3 reused" in lab.ok(*RUN, OTHER, "--reuse")


def test_hiding_a_run_gives_up_a_batch_that_is_lost(lab, hosted):
    alone(lab, hosted, "openai")
    lab.fails(3, *RUN, "--no-wait")
    hosted.jobs.clear()
    assert "`sat hide` the run" in lab.fails(3, *RUN)

    lab.ok("hide", "sums")
    lab.fork()

    assert_each_call_bought_once(lab, hosted)


@pytest.mark.parametrize("flags", [[], ["--set", "budget_usd=0.02"], ["--set=budget_usd=0.02"]])
def test_a_stop_at_the_cap_asks_for_a_higher_one(lab, hosted, flags):
    alone(lab, hosted, "openai")
    lab.configure(budget_usd=0.01)

    command = lab.fails(3, *RUN, *flags).partition("To resume: sat ")[2]

    assert command.count("budget_usd") == 1
    assert "budget_usd" in lab.fails(2, *command.split())
    lab.ok(*command.replace("HIGHER_CAP", "1").split())


@pytest.mark.parametrize(("openings", "last_marked"), [("shared", "Agent 1:"), ("fresh", "Solve")])
def test_strategies_mark_one_prefix_for_the_cache(lab, hosted, openings, last_marked):
    team = [hosted.member(name, "anthropic", batch=True, **PRICED) for name in "abc"]
    lab.configure(team=team)
    lab.problems(sums(1))
    phases = ([{"participants": [0, 1], "instruction": f"Go {n}."}] for n in range(2))
    lab.bank(*({"name": f"s{n}", "phases": p} for n, p in enumerate(phases)), openings=openings)

    lab.run()

    [marked] = {
        block["text"]
        for job in hosted.jobs.values()
        for _, request in unspooled(job.lines)
        for message in request["messages"]
        if request["model"] == "m-a" and isinstance(message["content"], list)
        for block in message["content"]
        if "cache_control" in block
    }
    assert last_marked in marked
    assert "Go" not in marked


def test_with_flex_too_the_test_set_is_batched_and_learning_goes_by_flex(lab, hosted):
    lab.learning(rounds=1, problems=2)
    lab.configure(team=[hosted.member(name, "openai", **PRICED) for name in "abc"])
    lab.run("name=standard")
    lab.every_member(batch=True, flex=True)

    lab.run()

    costs = lab.column("select sum(cost_usd) from calls group by run, split order by run, split")
    assert costs[2:] == pytest.approx([usd / 2 for usd in costs[:2]])
    lines = [line for job in hosted.jobs.values() for _, line in unspooled(job.lines)]
    assert lines and not any("service_tier" in line for line in lines)


def test_flex_may_change_on_resume_and_is_no_part_of_a_models_identity(lab, hosted):
    alone(lab, hosted, "openai")
    lab.every_member(batch=False, flex=True)
    hosted.script = lambda asked: Status(429) if asked.truth == 1000 else None
    assert "flex = false" in lab.fails(3, *RUN, "--set=retries=0")
    hosted.script = lambda asked: None

    lab.run("team.a.flex=false")

    assert "6 reused" in lab.ok(*RUN, OTHER, "--reuse")
    assert set(hosted.served.values()) == {1}
    lab.ok("replay", "sums")


def test_a_smoke_test_is_direct(lab, hosted):
    alone(lab, hosted, "anthropic")

    lab.ok(*RUN, "--smoke")

    assert hosted.direct and not hosted.jobs


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_crash_before_or_after_any_request_loses_nothing_and_sends_nothing_twice(
    lab, hosted, provider
):
    """What is on disk and at the provider at each moment is put back, and the run is resumed."""
    alone(lab, hosted, provider)
    for number in range(3):  # other people's, of the same size
        hosted.create(provider, "theirs", "m", [(f"t{number}-{n}", None) for n in range(6)])
        theirs = hosted.jobs[f"b{number}"]
        theirs.state, theirs.results = "failed", spooled([{"custom_id": "theirs"}])
    moments = []

    def freeze(request):
        copy = lab.folder / f"moment{len(moments)}"
        with closing(sqlite3.connect(lab.ledger)) as db, closing(sqlite3.connect(copy)) as out:
            db.backup(out)
        moments.append((copy, dict(hosted.jobs)))

    hosted.before = hosted.after = freeze
    lab.run()
    hosted.before = hosted.after = lambda request: None

    assert len(moments) >= 4
    for copy, hosted.jobs in moments:
        for file in lab.folder.glob("sat.db-*"):
            file.unlink()
        shutil.copy(copy, lab.ledger)
        lab.run()
        assert (len(hosted.jobs), events(lab, "ReplyReceived")) == (4, 6)


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_submission_that_gets_no_answer_is_looked_for(lab, hosted, provider, moment):
    alone(lab, hosted, provider)
    faults = [web.Response(status=502)]
    creates = lambda request: request.method == "POST" and "batch" in request.path  # noqa: E731
    setattr(hosted, moment, lambda request: faults.pop() if faults and creates(request) else None)

    lab.run()

    assert (faults, len(hosted.jobs)) == ([], 1)
    assert_each_call_bought_once(lab, hosted)


@pytest.mark.parametrize(
    ("provider", "fate", "kept"),
    [
        ("openai", "expired", 3),
        ("openai", "failed", 0),
        ("anthropic", "cancelled", 3),
        ("anthropic", "partial", 3),
        ("gemini", "cancelled", 3),
        ("gemini", "failed", 0),
    ],
)
def test_what_a_batch_leaves_unanswered_is_pending(lab, hosted, provider, fate, kept):
    alone(lab, hosted, provider)
    hosted.fate = lambda job: fate

    assert "left calls of a batch unanswered" in lab.fails(3, *RUN)
    assert events(lab, "ReplyReceived") == kept
    hosted.fate = lambda job: "completed"
    lab.run()

    assert_each_call_bought_once(lab, hosted)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_lines_error_is_judged_as_a_direct_calls_would_be(lab, hosted, provider):
    alone(lab, hosted, provider)
    errors = {1000: Status(400, "prompt is too long"), 1008: Status(500, "key-0123456789")}
    hosted.script = lambda asked: errors.get(asked.truth)

    assert "reports a server error (HTTP 500: [redacted])" in lab.fails(3, *RUN)

    assert Counter(lab.column("select finish from calls")) == {"stop": 4, "context_overflow": 1}


@pytest.mark.parametrize(
    ("provider", "status"), [("openai", 429), ("gemini", 429), ("anthropic", 413)]
)
def test_a_full_queue_takes_a_wave_in_parts(lab, hosted, provider, status):
    alone(lab, hosted, provider)

    def refusal(job):
        queued = sum(len(each.ids) for each in hosted.jobs.values() if each.state == "running")
        return status if queued + len(job.ids) > 2 else None

    hosted.refusal = refusal
    lab.run()

    assert_each_call_bought_once(lab, hosted)


def test_a_queue_that_takes_nothing_leaves_the_calls_pending(lab, hosted):
    alone(lab, hosted, "gemini")
    hosted.refusal = lambda job: 429

    assert "is throttling calls" in lab.fails(3, *RUN)


@pytest.mark.parametrize(("limit", "value"), [("most_lines", 3), ("most_bytes", 1400)])
def test_a_wave_over_the_size_limit_is_split(lab, hosted, monkeypatch, limit, value):
    alone(lab, hosted, "anthropic")
    monkeypatch.setattr(SERVICES["anthropic"], limit, value)

    lab.run()

    assert [len(job.ids) for job in hosted.jobs.values()] == [3, 3]


def test_the_cap_holds_with_batches_outstanding_across_restarts(lab, hosted):
    alone(lab, hosted, "openai")
    lab.problems(sums(20))
    lab.configure(budget_usd=0.06)
    hosted.script = lambda asked: "Answer: 1".rjust(100, ".")  # as long as max_tokens allows
    hosted.fate = lambda job: "running"
    for _ in range(2):
        lab.fails(3, *RUN, "--no-wait")
    assert [len(job.ids) for job in hosted.jobs.values()] == [4]

    hosted.fate = lambda job: "completed"
    assert "cannot cover another call" in lab.fails(3, *RUN)

    assert_each_call_bought_once(lab, hosted, 4)


def test_a_cap_buys_whole_problems(lab, hosted):
    lab.problems(sums(40))
    team = [hosted.member(name, "openai", batch=True, **PRICED) for name in "abc"]
    lab.configure(team=team, evaluate={"methods": ["debate"]}, budget_usd=1)

    lab.fails(3, *RUN)

    calls, usd = lab.sql("select calls, cost_usd from runs")[0].values()
    assert 0.9 < usd <= 1
    assert 9 * lab.value("select n from accuracy where method = 'debate'") >= 0.8 * calls


@pytest.mark.parametrize("flags", [[], ["--no-wait"]])
def test_a_sweeps_cells_share_their_waves_and_buy_no_reply_twice(lab, hosted, flags):
    lab.problems(sums(2))
    a, b, c = (hosted.member(name, "openai", batch=True, **PRICED) for name in "abc")
    lab.configure(team=[a, b], models=[c], sweep={"team": [["a", "b"], ["a", "c"]]})

    codes = [lab.sat(*RUN, *flags).code for _ in range(2)]

    assert codes == [3 if flags else 0, 0]
    assert (len(hosted.served), set(hosted.served.values()), len(hosted.jobs)) == (6, {1}, 3)


@pytest.mark.parametrize("values", [[True, False], [False, True]])
def test_a_sweep_over_batch_buys_each_reply_once(lab, hosted, values):
    alone(lab, hosted, "openai")
    lab.configure(sweep={"team.a.batch": values})

    lab.run()

    assert (len(hosted.served), set(hosted.served.values())) == (6, {1})


def test_learning_through_batches_gives_the_same_bank(lab, hosted):
    lab.learning(rounds=1, problems=2)
    lab.problems(sums(3))
    team = [hosted.member(n, each, **PRICED) for n, each in zip("abc", PROVIDERS, strict=True)]
    lab.configure(team=team, budget_usd=100)
    lab.run("name=direct")
    lab.every_member(batch=True)
    hosted.direct = 0
    hosted.served.clear()

    lab.run("learn.batch=true")

    assert hosted.direct == 0
    assert lab.findings("sums") == lab.findings("direct")
    direct, batched = lab.sql(
        "select count(*) n, sum(cost_usd) usd from calls group by run order by run"
    )
    assert (batched["n"], hosted.served.total()) == (direct["n"], direct["n"])
    assert batched["usd"] == pytest.approx(direct["usd"] / 2)


def test_tools_and_pictures_work_through_every_batch_service(lab, hosted):
    lab.write("tools.py", 'def twice(n: int) -> int:\n    "Double it."\n    return 2 * n\n')
    lab.problems([row | {"image": PICTURE} for row in sums(2)])
    keys = {"batch": True, "tools": ["twice"], **PRICED}
    team = [hosted.member(n, each, **keys) for n, each in zip("abc", PROVIDERS, strict=True)]
    team.append(hosted.member("d", "openai", api="responses", **keys))
    lab.configure(team=team, tools={"twice": "tools.py:twice"})

    def script(asked):
        if asked.images != [PICTURE]:
            return "Answer: 0"
        if not asked.results:
            return [Call("twice", {"n": asked.truth}), Call("twice", {"n": 1})]
        return f"Answer: {int(asked.results[0]) // int(asked.results[1])}"

    hosted.script = script
    lab.run()

    assert hosted.direct == 0
    assert set(lab.column("select accuracy from accuracy")) == {1}
    assert lab.value("select count(*) from tool_calls") == 2 * 4 * 2
    lab.ok("replay", "sums")


@pytest.mark.parametrize(
    ("kind", "advice"),
    [
        ("not_found_error", "was not found"),
        ("billing_error", "has no credit"),
        ("permission_error", "Check ANTHROPIC_API_KEY"),
        ("authentication_error", "Check ANTHROPIC_API_KEY"),
    ],
)
def test_an_anthropic_lines_error_keeps_its_kind(lab, hosted, kind, advice):
    alone(lab, hosted, "anthropic")
    hosted.answer = lambda *_: (500, {"error": {"type": kind, "message": "No."}})

    assert advice in lab.fails(3, *RUN)


def test_a_compressed_error_is_read(lab, hosted):
    alone(lab, hosted, "openai")
    body = gzip.compress(b'{"error": {"code": "insufficient_quota", "message": "Pay up."}}')
    headers = {"content-encoding": "gzip"}
    hosted.before = lambda request: web.Response(status=429, body=body, headers=headers)

    assert "has no credit or quota left (HTTP 429: Pay up.)" in lab.fails(3, *RUN)


def test_a_reply_that_gemini_gives_in_parts_is_continued(lab, hosted):
    def in_parts(provider, model, request, batched):
        truth = as_chat(provider, model, request).truth
        text = f"wer: {truth}" if request.get("continuationToken") == "t" else "Ans"
        body = reply_body(provider, request, model, text, (10, 0, 0, 4))
        if text == "Ans":
            body["candidates"][0] |= {"finishReason": "CONTINUATION", "continuationToken": "t"}
        return 200, body

    alone(lab, hosted, "gemini")
    hosted.answer = in_parts
    faults = [web.Response(status=503)]
    hosted.before = lambda r: faults.pop() if faults and ":generate" in r.path else None

    lab.run()

    assert (faults, len(hosted.jobs), hosted.direct) == ([], 1, 6)
    assert set(lab.column("select accuracy from accuracy")) == {1}
    # Four tokens in the batch at half price, and four more at the full price.
    assert lab.column("select cost_usd from calls") == pytest.approx([0.002 + 0.004] * 6)
