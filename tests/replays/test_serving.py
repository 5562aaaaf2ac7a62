"""`sat serve`, as its own process, with the clients that users have."""

import asyncio
import json
import os
import subprocess
from collections import Counter
from contextlib import contextmanager
from threading import Event

import httpx
import openai
import pytest

import replays
from tests.lab import Lab
from tests.scripted import Server, Status

INSPECT = """
import sys
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.scorer import match
from inspect_ai.solver import generate, system_message

samples = [Sample(f"What is {n} + 30?", target=str(gold)) for n, gold in [(1, 31), (2, 32), (3, 0)]]
task = Task(samples, solver=[system_message("Be brief."), generate()], scorer=match())
[log] = eval(task, model="openai-api/team/sat", model_base_url=sys.argv[1], display="none")
print(log.status, *(sample.scores["match"].value for sample in log.samples))
"""
FAILING = """
def fail():
    raise ValueError("private")

async def in_method(task):
    fail()

async def in_step(task):
    await task.step("search", fail)
"""
PICTURE = "data:image/gif;base64,R0lGODlhAQABAIAAAAAAAP///ywAAAAAAQABAAACAUQAOw=="
TOOLS = [{"type": "function", "function": {"name": "search", "parameters": {}}}]


def says(text, model="sat", **more):
    return {"model": model, "messages": [{"role": "user", "content": text}], **more}


def right(asked):
    return None if asked.kind else f"Answer: {asked.truth}".rjust(40)


@contextmanager
def served(lab, *arguments, **variables):
    environment = os.environ | variables
    with lab.spawn("serve", "experiment.toml", "--port=0", *arguments, env=environment) as process:
        url = process.stdout.readline().strip()
        assert url, process.stderr.read()
        with openai.OpenAI(base_url=url, api_key="none", max_retries=0) as lab.client:
            lab.url = url
            yield process
        process.terminate()


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Server() as server:
        lab = Lab(tmp_path_factory.mktemp("served"), server)
        lab.bank(2, methods=["sat", "vote"])
        lab.every_member(price={"input": 0, "output": 1000}, max_tokens=10)
        lab.configure(retries=0)
        with served(lab) as process:
            yield lab
        assert process.returncode == 0


@pytest.fixture
def team(running):
    running.server.script, running.server.asked = right, []
    running.server.delay = lambda asked: 0
    return running


def post(lab, body, path="/chat/completions", **options):
    content = body if isinstance(body, bytes) else json.dumps(body)
    return httpx.post(lab.url + path, content=content, timeout=30, **options)


def test_the_openai_client_gets_an_answer_that_replays_and_is_explained(team):
    reply = team.client.chat.completions.create(**says("What is 19 + 23?", temperature=0.3))

    assert [model.id for model in team.client.models.list()] == ["sat", "vote", "a", "b", "c"]
    assert reply.choices[0].message.content.strip() == "Answer: 42"
    assert reply.choices[0].finish_reason == "stop"
    assert reply.usage.prompt_tokens == sum(len(asked.text) // 4 for asked in team.server.asked)
    assert reply.usage.completion_tokens == 7 * 10
    assert (reply.sat["answer"], reply.sat["cost_usd"]) == ("42", pytest.approx(0.07))
    openai.types.chat.ChatCompletion.model_validate(reply.to_dict())
    assert replays.replay(reply.sat["run"], ledger=team.ledger).calls >= 7
    assert "Every certificate with an answer agreed" in team.ok("why", "--problem", reply.id)


def test_a_conversation_is_streamed_with_its_usage(team):
    messages = [
        {"role": "developer", "content": "Be brief."},
        {"role": "user", "content": "Hello."},
        {"role": "assistant", "content": "Good day."},
        {"role": "user", "content": [{"type": "text", "text": "What is 2 + 3?"}]},
    ]
    options = {"model": "vote", "stream_options": {"include_usage": True}}

    with team.client.chat.completions.stream(messages=messages, **options) as stream:
        reply = stream.get_final_completion()

    assert reply.choices[0].message.content.strip() == "Answer: 5"
    assert reply.usage.completion_tokens == 30
    assert len(team.server.asked) == 3
    for system, *earlier, last in (asked.body["messages"] for asked in team.server.asked):
        assert system["content"].endswith("Be brief.") and earlier == messages[1:3]
        assert last["content"].startswith("What is 2 + 3?")


def test_responses_are_answered_whole_or_streamed_with_their_pictures(team):
    text = {"type": "input_text", "text": "What is 4 + 3?"}
    content = [text, {"type": "input_image", "image_url": PICTURE}]
    request = {"model": "vote", "input": [{"role": "user", "content": content}]}

    whole = team.client.responses.create(**request)
    with team.client.responses.stream(**request) as stream:
        streamed = stream.get_final_response()

    assert [reply.output_text.strip() for reply in (whole, streamed)] == ["Answer: 7"] * 2
    assert (whole.sat["answer"], whole.usage.output_tokens) == ("7", 30)
    openai.types.responses.Response.model_validate(whole.to_dict())
    assert [asked.images for asked in team.server.asked] == [[PICTURE]] * 3


@pytest.mark.parametrize("choice", ["auto", "none", openai.omit])
def test_a_chat_apps_tools_are_ignored_and_one_member_writes_its_titles(team, choice):
    question = says(f"What is 9 + 9? Call tools: {choice}.", "b", tools=TOOLS, tool_choice=choice)

    reply = team.client.chat.completions.create(**question)

    assert reply.choices[0].message.content.strip() == "Answer: 18"
    assert [(asked.model, asked.tools) for asked in team.server.asked] == [("m-b", [])]


def test_a_client_never_gets_the_text_of_an_exception(lab):
    lab.write("own.py", FAILING)
    methods = {name: f"own.py:{name}" for name in ("in_method", "in_step")}
    lab.configure(methods=methods, evaluate={"methods": list(methods)})

    with served(lab) as process:
        replies = [post(lab, says("Hi", method)) for method in methods]
        process.terminate()
        log = process.stderr.read()

    assert [reply.status_code for reply in replies] == [500, 503]
    assert not any("private" in reply.text for reply in replies)
    assert log.count("ValueError('private')") >= 2


def test_inspect_evaluates_the_team_as_a_model(team, inspect_python):
    command = [inspect_python, "-c", INSPECT, team.url]
    variables = {"TEAM_API_KEY": "none", "XDG_DATA_HOME": str(team.folder)}

    printed = subprocess.check_output(command, cwd=team.folder, env=os.environ | variables)

    assert printed.split() == [b"success", b"C", b"C", b"I"]


def test_a_stream_is_kept_alive_and_whoever_hangs_up_pays_once(team):
    released, question = Event(), says("What is 5 + 6?")
    team.server.delay = lambda asked: released.wait(30) * 0
    url = f"{team.url}/chat/completions"

    with httpx.stream("POST", url, json=question | {"stream": True}, timeout=30) as stream:
        assert next(line for line in stream.iter_lines() if line.startswith(":"))
    with pytest.raises(httpx.ReadTimeout):
        httpx.post(url, json=question, timeout=httpx.Timeout(30, read=0.05))
    released.set()
    replies = [post(team, question).json() for _ in range(2)]

    assert [reply["sat"]["answer"] for reply in replies] == ["11", "11"]
    assert len(team.server.asked) == 7


def test_an_outage_is_an_error_and_the_server_outlives_it(team):
    team.server.script = lambda asked: Status(401) if asked.model == "m-b" else right(asked)
    for stream in (False, True):
        with pytest.raises(openai.APIError, match="log has the cause"):
            list(team.client.chat.completions.create(**says("What is 7 + 7?", stream=stream)))
    team.server.script, team.server.asked = right, []

    assert post(team, says("What is 7 + 7?")).json()["sat"]["answer"] == "14"
    assert len(team.server.asked) == 7 - 2


def test_solve_works_beside_a_server_and_buys_none_of_its_replies_again(team):
    served_reply = post(team, says("What is 8 + 8?")).json()

    [solved] = team.json("solve", "What is 8 + 8?", "--experiment=experiment.toml")
    [other] = team.json("solve", "What is 8 + 9?", "--experiment=experiment.toml")

    assert (solved["id"], other["answer"]) == (served_reply["id"], "17")
    assert len(team.server.asked) == 2 * 7


IMAGE = [{"type": "image_url", "image_url": {"url": "data:,"}}]
CUT_SHORT = [{"type": "image_url", "image_url": {"url": PICTURE[:50]}}]
REFUSED = {
    "not JSON": (b"{", 400, "Invalid JSON"),
    "not UTF-8": (b'{"model": "\xff"}', 400, "Invalid JSON"),
    "nested": (b"[" * 100_000, 400, "Invalid JSON"),
    "a list": ([], 400, "object"),
    "no messages": ({"model": "sat", "messages": []}, 400, "messages"),
    "a number": (says(7), 400, "messages.0.content"),
    "blank": (says(" "), 400, "must end with"),
    "a NUL": (says("a\0b"), 400, "not text"),
    "half a pair": (says("\ud800"), 400, "Invalid JSON"),
    "too long": (says("x" * 1_100_000), 400, "1 MB"),
    "far too long": (b" " * 53_000_000, 413, "50 MB"),
    "no picture": (says(IMAGE), 400, "image_url"),
    "half a picture": (says(CUT_SHORT), 400, "is broken"),
    "a tool required": (says("Hi", tools=TOOLS, tool_choice="required"), 400, "your tools"),
    "a tool's turn": ({"model": "sat", "messages": [{"role": "tool"}]}, 400, "tool's result"),
    "choices": (says("Hi", n=2), 400, "several choices"),
    "a schema": (says("Hi", response_format={"type": "json_object"}), 400, "structured"),
    "another model": (says("Hi", model="voto"), 404, "vote"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_bad_request_gets_an_error_in_openais_style_and_costs_nothing(team, case):
    body, status, words = REFUSED[case]

    response = post(team, body)

    assert response.status_code == status
    assert words in openai.types.ErrorObject(**response.json()["error"]).message
    assert not team.server.asked


def test_other_apis_pages_and_hosts_are_turned_away(team):
    assert "/v1/chat/completions" in post(team, {}, "/embeddings").json()["error"]["message"]
    for headers in ({"origin": "https://example.com"}, {"host": "example.com"}):
        assert post(team, says("Hi"), headers=headers).status_code == 403


def test_beyond_loopback_it_needs_a_key(lab, monkeypatch):
    monkeypatch.delenv("SAT_SERVE_KEY", raising=False)
    lab.learning()  # with no bank yet, it could not listen even if the key went unchecked

    assert "SAT_SERVE_KEY" in lab.fails(2, "serve", "experiment.toml", "--host=0.0.0.0")
    assert "needs a bank" in lab.fails(2, "serve", "experiment.toml")


def test_the_cap_holds_under_200_questions_a_kill_and_a_restart(lab):
    lab.every_member(price={"input": 0, "output": 1000}, max_tokens=10)  # a cent a call
    lab.configure(budget_usd=1.505)

    async def crowd(key):
        async def status(number):
            try:
                await client.chat.completions.create(**says(f"What is {number} + 1?", "vote"))
            except openai.APIError as error:
                return error.code or "dropped"
            return "answered"

        async with openai.AsyncOpenAI(base_url=lab.url, api_key=key, max_retries=0) as client:
            return await asyncio.gather(*map(status, range(200)))

    with served(lab) as process:
        lab.server.script = lambda a: process.kill() if len(lab.server.asked) > 60 else right(a)
        before = asyncio.run(crowd("none"))
    lab.server.script = right
    with served(lab, SAT_SERVE_KEY="secret"):
        with pytest.raises(openai.AuthenticationError):
            lab.client.models.list()
        after = asyncio.run(crowd("secret"))
        refusal = post(lab, says("Hi", "vote", stream=True), headers={"authorization": "B secret"})
        assert "`sat serve` holds" in lab.fails(2, "solve", "Hi", "--experiment=experiment.toml")

    assert "dropped" in before
    assert all(
        now == "answered" for was, now in zip(before, after, strict=True) if was == "answered"
    )
    assert set(after) == {"answered", "insufficient_quota"}
    assert Counter(after)["answered"] >= 30  # of 50, less what was in flight or half done
    assert len(lab.server.asked) <= 150
    assert refusal.status_code == 429 or "insufficient_quota" in refusal.text
    lab.ok("verify", "--all")
    lab.ok("replay")


def test_a_question_that_the_cap_refuses_in_part_is_over_quota(lab):
    lab.every_member(price={"input": 0, "output": 1000}, max_tokens=10)  # a cent a call
    dear, *cheap = lab.experiment["team"]
    lab.configure(team=[dear | {"max_tokens": 1000}, *cheap], budget_usd=0.5)
    lab.server.script = right

    with served(lab):
        refusal = post(lab, says("What is 1 + 1?", "vote"))

    assert len(lab.server.asked) == 2  # money was spent after the dear call was refused
    assert (refusal.status_code, refusal.json()["error"]["code"]) == (429, "insufficient_quota")
