"""`task.endpoint()`: the protocol as the `openai` client speaks it, and matching requests."""

import asyncio
import base64
import io
import json
import random
from contextlib import suppress
from threading import Event

import aiohttp
import openai
import pytest
from aiohttp import web
from PIL import Image
from pydantic import BaseModel

import replays
from ledger.errors import CheckFailed
from replays.programs.calls import as_request
from replays.programs.chat import ChatCall, Rejection
from replays.programs.responses import ResponsesCall
from sat.providers.model import Model
from sat.providers.wire.requests import Encoder
from tests.hosted import Hosted
from tests.lab import sums
from tests.scripted import Call, Cut, Status, never_the_same

Image.new("RGB", (2, 2)).save(_png := io.BytesIO(), "PNG")
PNG = base64.b64encode(_png.getvalue()).decode()
PICTURE = f"data:image/png;base64,{PNG}"
ADD = {"name": "add", "parameters": {"type": "object", "properties": {"a": {"type": "integer"}}}}


class Sum(BaseModel):
    total: int


def says(content, model="a", **more):
    return {"model": model, "messages": [{"role": "user", "content": content}], **more}


class Program:
    """A method that hands its endpoint to `converse`, and keeps what that returns."""

    def __init__(self, lab, converse, problems=1):
        async def method(task):
            async with task.endpoint() as endpoint:
                self.found[task.problem.id] = await converse(endpoint, task.problem)
            return f"{self.found[task.problem.id]}\nAnswer: 1000"

        self.lab, self.found = lab, {}
        lab.problems(sums(problems))
        benchmarks = [{"name": "sums", "path": str(lab.folder / "sums.jsonl")}]
        own = {"methods": {"mine": method}, "evaluate": {"methods": ["mine"]}, "retries": 0}
        self.experiment = lab.experiment | own | {"benchmarks": benchmarks}

    def run(self):
        return replays.run(self.experiment, ledger=self.lab.ledger, quiet=True)

    def replay(self):
        self.found = {}
        return replays.replay("sums", ledger=self.lab.ledger, experiment=self.experiment)

    @property
    def requests(self):
        return [a.body for a in self.lab.server.asked if "Solve this on your own" not in a.text]


def with_client(converse, **options):
    async def connected(endpoint, problem):
        address = {"base_url": endpoint.base_url, "api_key": endpoint.api_key}
        async with openai.AsyncOpenAI(**address, **options) as client:
            return await converse(client)

    return connected


async def post(endpoint, body, path="/chat/completions", key=None, timeout_s=30):
    headers = {"authorization": f"Bearer {key or endpoint.api_key}"}
    options = {"json": body, "headers": headers, "timeout": aiohttp.ClientTimeout(timeout_s)}
    async with aiohttp.request("POST", endpoint.base_url + path, **options) as response:
        return response.status, await response.json()


async def text_of(endpoint, text, **options):
    _, reply = await post(endpoint, says(text), **options)
    return reply["choices"][0]["message"]["content"]


def script(asked):
    if asked.tools and not asked.results:
        return [Call("add", {"a": 1}), Call("add", {"a": 2})]
    return {"total": 3} if asked.kind else Cut("So") if asked.last == "Go on" else "Fine."


@pytest.mark.parametrize("stream", [False, True])
def test_chat_completions_carry_tools_pictures_schemas_and_options(lab, stream):
    async def converse(client):
        async def ask(**body):
            if not stream:
                return await client.chat.completions.parse(**body)
            usage = {"include_usage": True}
            async with client.chat.completions.stream(**body, stream_options=usage) as events:
                return await events.get_final_completion()

        content = [
            {"type": "text", "text": "Look."},
            {"type": "image_url", "image_url": {"url": PICTURE}},
        ]
        tools = [{"type": "function", "function": ADD | {"strict": True}}]
        body = says(content, "m-b", tools=tools, top_p=0.5, stop=["END"], user="me")
        first = await ask(**body)
        body["messages"].append(message := first.choices[0].message)
        for call in message.tool_calls:
            result = {"role": "tool", "tool_call_id": call.id, "content": call.function.arguments}
            body["messages"].append(result)
        last = await ask(**body, response_format=Sum, max_tokens=7, temperature=0)
        assert first.choices[0].finish_reason == "tool_calls" and last.usage.total_tokens > 0
        assert last.choices[0].message.parsed == Sum(total=3)
        return [first.to_json(warnings=False), last.to_json(warnings=False)]

    lab.every_member(max_tokens=99, temperature=0.5)
    lab.server.script, program = script, Program(lab, with_client(converse))

    assert program.run().finished
    recorded = program.found
    program.replay()

    first, last = program.requests
    assert program.found == recorded
    assert first["messages"][0]["content"][1]["image_url"]["url"] == PICTURE
    assert first["tools"][0]["function"].items() >= (ADD | {"strict": True}).items()
    settings = "model", "top_p", "stop", "max_tokens", "temperature"
    assert [first[name] for name in settings] == ["m-b", 0.5, ["END"], 99, 0.5]
    assert [last[name] for name in settings] == ["m-b", 0.5, ["END"], 7, 0]
    assert [json.loads(m["content"]) for m in last["messages"][2:]] == [{"a": 1}, {"a": 2}]
    assert last["response_format"]["json_schema"]["schema"]["required"] == ["total"]


@pytest.mark.parametrize("stream", [False, True])
def test_responses_carry_tools_pictures_schemas_and_earlier_responses(lab, stream):
    async def converse(client):
        async def ask(**body):
            if not stream:
                return await client.responses.parse(model="a", **body)
            async with client.responses.stream(model="a", **body) as events:
                return await events.get_final_response()

        content = [{"type": "input_image", "image_url": PICTURE, "detail": "auto"}]
        tools = [{"type": "function", "strict": False, **ADD}]
        first = await ask(
            instructions="Be brief.",
            input=[{"role": "user", "content": content}],
            tools=tools,
            tool_choice={"type": "function", "name": "add"},
            reasoning={"effort": "low"},
        )
        results = [
            {"type": "function_call_output", "call_id": call.call_id, "output": call.arguments}
            for call in first.output
        ]
        last = await ask(previous_response_id=first.id, input=results, tools=tools, text_format=Sum)
        assert last.output_parsed == Sum(total=3)
        events = await client.responses.create(model="a", input="Go on", stream=True)
        *_, cut = events = [event async for event in events]
        for event in events:
            type(event).model_validate(event.to_dict())
        assert cut.response.incomplete_details.reason == "max_output_tokens"
        return [first.to_json(warnings=False), last.to_json(warnings=False)]

    lab.server.script, program = script, Program(lab, with_client(converse))

    assert program.run().finished
    recorded = program.found
    program.replay()

    first, last, _ = program.requests
    assert program.found == recorded
    assert first["messages"][0] == {"role": "system", "content": "Be brief."}
    assert first["tool_choice"] == {"type": "function", "function": {"name": "add"}}
    assert first["reasoning_effort"] == "low"
    assert [m["role"] for m in last["messages"]] == ["user", "assistant", "tool", "tool"]
    assert last["messages"][0]["content"][0]["image_url"]["url"] == PICTURE


SIGNED = {
    "anthropic": {
        "content": [
            {"type": "thinking", "thinking": "Add.", "signature": "SIGNED"},
            {"type": "tool_use", "id": "toolu_1", "name": "add", "input": {"a": 1}},
        ],
        "stop_reason": "tool_use",
    },
    "gemini": {
        "candidates": [
            {
                "content": {
                    "role": "model",
                    "parts": [
                        {
                            "functionCall": {"name": "add", "args": {"a": 1}},
                            "thoughtSignature": "SIGNED",
                        }
                    ],
                },
                "finishReason": "STOP",
            }
        ]
    },
}


@pytest.mark.parametrize("provider", SIGNED)
def test_another_protocol_gets_its_signed_reasoning_back_with_tools_and_pictures(
    lab, provider, monkeypatch
):
    class Signing(Hosted):
        async def route(self, request):
            if "add" not in (body := await request.text()) or "Solve this" in body:
                return await super().route(request)
            bodies.append(body)
            return web.json_response(SIGNED[provider])

    async def converse(client):
        picture = [{"type": "image_url", "image_url": {"url": PICTURE}}]
        body = says(picture, tools=[{"type": "function", "function": ADD}])
        [call] = (await client.chat.completions.create(**body)).choices[0].message.tool_calls
        body["messages"].append({"role": "assistant", "tool_calls": [call.to_dict()]})
        body["messages"].append({"role": "tool", "tool_call_id": call.id, "content": "RESULT"})
        await client.chat.completions.create(**body)
        with pytest.raises(openai.BadRequestError, match="logit_bias"):
            await client.chat.completions.create(**body, logit_bias={"1": 1})
        return json.loads(call.function.arguments)

    monkeypatch.setenv(f"{provider.upper()}_API_KEY", "key-0123456789")
    bodies = []
    with Signing() as hosted:
        lab.configure(team=[hosted.member("a", provider, max_tokens=100)])
        program = Program(lab, with_client(converse))
        assert program.run().finished
    program.replay()

    assert program.found == {"p/0": {"a": 1}}
    assert [[word in body for word in (PNG, "SIGNED", "RESULT")] for body in bodies] == [
        [True, False, False],
        [True, True, True],
    ]


def picture(**fields):
    return says([{"type": "image_url", "image_url": fields}])


REFUSED = [
    ("/chat/completions", says("Hi", "gpt-4o"), 404, "m-a"),
    ("/chat/completions", says("Hi", n=2), 400, "'n'"),
    ("/chat/completions", says("Hi", logprobs=True), 400, "logprobs"),
    ("/chat/completions", says("Hi", best_of=9), 400, "best_of"),
    ("/chat/completions", says("Hi", max_tokens=0), 400, "max_tokens"),
    ("/chat/completions", says("Hi", tools=[{"type": "custom"}]), 400, "custom"),
    ("/chat/completions", says([{"type": "input_audio"}]), 400, "input_audio"),
    ("/chat/completions", picture(url="https://example.com/a.png"), 400, "data URL"),
    ("/chat/completions", picture(url="data:image/png;base64,AAAA"), 400, "PNG"),
    ("/chat/completions", picture(url=PICTURE, detail="low"), 400, "detail"),
    ("/chat/completions", {"model": "a", "messages": [{"role": "tool"}]}, 400, "must follow"),
    ("/responses", {"model": "a", "input": "Hi", "truncation": "auto"}, 400, "truncation"),
    ("/responses", {"model": "a", "input": "Hi", "tools": [{"type": "mcp"}]}, 400, "mcp"),
    ("/responses", {"model": "a", "input": "Hi", "previous_response_id": "r"}, 400, "nothing"),
    ("/responses", {"model": "a", "input": [7]}, 400, "input item"),
    ("/embeddings", {}, 404, "/v1/responses"),
]


def test_what_cannot_be_passed_on_is_refused_aloud_and_costs_nothing(lab, capsys):
    async def converse(endpoint, problem):
        return [await post(endpoint, body, path) for path, body, *_ in REFUSED]

    (program := Program(lab, converse)).run()

    for (*_, status, words), (given, body) in zip(REFUSED, program.found["p/0"], strict=True):
        assert given == status and words in openai.types.ErrorObject(**body["error"]).message
    assert not program.requests
    assert "no model 'gpt-4o'" in capsys.readouterr().err


def test_a_token_works_only_in_its_own_conversation_while_that_is_open(lab):
    endpoints, both_open = [], asyncio.Barrier(2)

    async def converse(endpoint, problem):
        endpoints.append(endpoint)
        await both_open.wait()
        [other] = (each for each in endpoints if each is not endpoint)
        return [
            (await post(endpoint, says("Hi"), key=key))[0] for key in (other.api_key, "x", None)
        ]

    (program := Program(lab, converse, problems=2)).run()

    assert list(program.found.values()) == [[401, 401, 200]] * 2
    assert endpoints[0].base_url.startswith("http://127.0.0.1:")
    with pytest.raises(aiohttp.ClientConnectionError):
        asyncio.run(post(endpoints[0], says("Hi")))


def test_parallel_requests_replay_in_any_order_and_equal_ones_keep_their_own_replies(lab):
    order = random.Random(0)

    async def converse(endpoint, problem):
        async def branch(number):
            await asyncio.sleep(order.random() / 200)
            return await text_of(endpoint, await text_of(endpoint, f"Branch {number}"))

        different = await asyncio.gather(*map(branch, range(3)))
        return [*different, await text_of(endpoint, "Again"), await text_of(endpoint, "Again")]

    lab.server.script, program = never_the_same(), Program(lab, converse, problems=8)
    program.run()
    recorded = program.found

    assert len({reply for replies in recorded.values() for reply in replies}) == 8 * 5
    for _ in range(3):
        program.replay()
        assert program.found == recorded
    assert len(program.requests) == 8 * 8


def test_a_divergence_surfaces_even_if_the_method_swallows_the_error(lab):
    top_p = 0.5

    async def converse(endpoint, problem):
        await post(endpoint, says("Something else"))
        await post(endpoint, says("Hi", top_p=top_p))

    (program := Program(lab, converse)).run()
    top_p = 0.9

    with pytest.raises(CheckFailed, match=r'options: \{"top_p":0.5\} → \{"top_p":0.9\}'):
        program.replay()


def test_a_client_that_gives_up_and_retries_pays_once(lab):
    released = Event()

    async def converse(endpoint, problem):
        for _ in range(2):
            with suppress(TimeoutError):
                return await text_of(endpoint, "Slow", timeout_s=30 if released.is_set() else 0.1)
            await asyncio.sleep(0.05)
        released.set()
        return await text_of(endpoint, "Slow")

    lab.server.delay = lambda asked: asked.last == "Slow" and released.wait(30) * 0
    lab.server.script, program = never_the_same(), Program(lab, converse)
    program.run()
    recorded = program.found
    program.replay()

    assert len(program.requests) == 1 and program.found == recorded


def test_a_call_that_the_method_abandons_still_lands(lab):
    sent = Event()

    async def converse(endpoint, problem):
        waiting = asyncio.create_task(text_of(endpoint, "Slow"))
        await asyncio.to_thread(sent.wait, 30)
        waiting.cancel()

    lab.server.delay = lambda asked: asked.last == "Slow" and (sent.set() or 0.2)

    assert Program(lab, converse).run().calls == 3 + 1


def test_an_answer_is_not_scored_if_its_program_gave_up_while_we_held_its_call(lab):
    sent = Event()

    async def converse(endpoint, problem):
        slow = asyncio.create_task(text_of(endpoint, "Slow"))
        await asyncio.to_thread(sent.wait, 30)
        with suppress(TimeoutError):
            await text_of(endpoint, "Queued", timeout_s=patience_s)
        await slow

    lab.configure(concurrency=1)
    lab.server.delay = lambda asked: asked.last == "Slow" and (sent.set() or 3)
    program, patience_s = Program(lab, converse), 0.5

    assert "gave up on a call" in program.run().stopped_because[0]
    patience_s = 30
    assert program.run().finished and len(program.requests) == 2


def test_after_an_outage_nothing_is_retried_bought_or_scored(lab):
    async def converse(client):
        for text in ("First", "Second", "Plan B"):
            with suppress(openai.APIStatusError):
                await client.chat.completions.create(**says(text, "b" if "B" in text else "a"))

    lab.server.script = lambda asked: Status(500) if asked.last == "Second" else None
    program = Program(lab, with_client(converse, max_retries=5))

    assert not program.run().finished
    lab.server.script = lambda asked: None
    assert program.run().finished

    sent = [body["messages"][0]["content"] for body in program.requests]
    assert sent == ["First", "Second", "Second", "Plan B"]


def test_requests_that_are_sent_together_go_in_one_batch(lab, monkeypatch):
    async def converse(endpoint, problem):
        drafts = await asyncio.gather(*(text_of(endpoint, f"Draft {n}") for n in range(3)))
        return await text_of(endpoint, "".join(drafts))

    monkeypatch.setenv("OPENAI_API_KEY", "key-0123456789")
    with Hosted() as hosted:
        lab.configure(team=[hosted.member("a", "openai", max_tokens=100, batch=True)])
        assert Program(lab, converse).run().finished

    assert [len(job.ids) for job in hosted.jobs.values()] == [1, 3, 1]  # the first is the opening
    assert hosted.direct == 0


def spoiled(value, draw):
    """A copy in which one value, at any depth, is replaced by some other JSON."""
    if not isinstance(value, dict | list) or not value or draw.random() < 0.15:
        return draw.choice([None, True, 7, -1.5, "", "text", [], [7], [{}], {}, {"type": []}])
    key = draw.choice(list(value) if isinstance(value, dict) else range(len(value)))
    copy = value.copy()
    copy[key] = spoiled(value[key], draw)
    return copy


@pytest.mark.parametrize("provider", ["openai", "anthropic", "gemini", "ollama"])
def test_a_malformed_request_is_either_refused_or_fit_to_send(provider):
    call, schema = {"name": "add", "arguments": "{}"}, {"name": "s", "schema": ADD["parameters"]}
    chat = says([{"type": "text", "text": "Hi"}], stop=["x"], top_p=0.5, parallel_tool_calls=False)
    chat["messages"].append({"role": "assistant", "tool_calls": [{"id": "1", "function": call}]})
    chat["messages"].append({"role": "tool", "tool_call_id": "1", "content": "2"})
    chat["tools"] = [{"type": "function", "function": ADD}]
    chat["tool_choice"] = {"type": "function", "function": {"name": "add"}}
    chat["response_format"] = {"type": "json_schema", "json_schema": schema}
    items = [{"role": "user", "content": [{"type": "input_image", "image_url": PICTURE}]}]
    items.append({"type": "function_call", "call_id": "1", **call})
    items.append({"type": "function_call_output", "call_id": "1", "output": "2"})
    responses = {"model": "a", "input": items, "tools": [{"type": "function", **ADD}]}
    responses |= {"text": {"format": {"type": "json_schema", **schema}}, "instructions": "Go."}
    responses |= {"reasoning": {"effort": "low"}, "include": []}
    model, draw, sent = Model(name="a", model="m", provider=provider), random.Random(0), 0

    for read, body in [(ChatCall, chat), (lambda b: ResponsesCall(b, {}), responses)] * 400:
        name = draw.choice(list(body))
        with suppress(Rejection):
            given = read(body | {name: spoiled(body[name], draw)})
            Encoder(model, None).encode(as_request(given, model, given.messages), stream=False)
            sent += 1

    assert 0 < sent < 800
