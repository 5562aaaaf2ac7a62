"""Each official SDK works against the loopback batch server, and sends it what we send."""

import asyncio
import io
import json

import pytest

from sat.core.secrets import Scrubber
from sat.providers.batch import SERVICES
from sat.providers.exchange import Schema
from sat.providers.model import Model
from sat.providers.prices import batch_price
from tests.hosted import Hosted, unspooled
from tests.sat.providers.loopback import request_of

SYSTEM, QUESTION, TEXT = "Be brief.", "What is 2 + 2?", "4\u2028it is"
LABEL, ID = "sat-0", "sat-0-7"


@pytest.fixture
def hosted():
    with Hosted() as server:
        server.script, server.heard = lambda asked: TEXT, []
        server.after = lambda request: server.heard.append((request.method, request.path))
        yield server


def ours(hosted, provider, **keys):
    """The line that we send, and what we make of the answer."""

    async def scenario():
        model = Model(**hosted.member("a", provider, batch=True, **keys))
        service = SERVICES[provider](model, Scrubber([]))
        request = request_of(model, [("system", SYSTEM), ("user", QUESTION)], max_tokens=100)
        line = service.line(ID, service.encode(request).body)
        id = await service.submit(LABEL, io.BytesIO(line + b"\n"))
        (result,) = [each async for each in service.results(await service.ended(id))]
        assert await service.find(LABEL, 1, 0, ()) == id
        await service.aclose()
        reply = service.reply(result, request, temperature_dropped=False)
        assert (result.id, reply.text) == (ID, TEXT)
        return json.loads(line)

    line = asyncio.run(scenario())
    hosted.ours, hosted.heard = hosted.heard, []
    return line


def assert_same_requests(hosted):
    def routes(heard):
        return {(method, path.replace("b1", "b0")) for method, path in heard}

    first, second = hosted.jobs.values()
    assert list(unspooled(first.lines)) == list(unspooled(second.lines))
    assert (first.label, first.model) == (second.label, second.model)
    assert routes(hosted.ours) == routes(hosted.heard)


@pytest.mark.parametrize(
    ("api", "endpoint"), [("chat", "chat/completions"), ("responses", "responses")]
)
def test_openai(hosted, api, endpoint):
    import openai

    line = ours(hosted, "openai", api=api)
    assert line == {
        "custom_id": ID,
        "method": "POST",
        "url": f"/v1/{endpoint}",
        "body": line["body"],
    }

    sdk = openai.OpenAI(base_url=f"{hosted.origin}/v1", api_key="x", max_retries=0)
    file = sdk.files.create(file=("a.jsonl", json.dumps(line).encode()), purpose="batch")
    created = sdk.batches.create(
        input_file_id=file.id,
        endpoint=line["url"],
        completion_window="24h",
        metadata={"label": LABEL},
    )
    batch = openai.types.Batch.model_validate(sdk.batches.retrieve(created.id).to_dict())

    assert json.loads(sdk.files.content(batch.output_file_id).text)["custom_id"] == ID
    assert sdk.files.content(batch.error_file_id).text == ""
    assert [each.id for each in sdk.batches.list()] == ["b1", "b0"]
    assert_same_requests(hosted)


def test_anthropic(hosted):
    import anthropic

    ours(hosted, "anthropic")

    sdk = anthropic.Anthropic(base_url=hosted.origin, api_key="x", max_retries=0).messages.batches
    params = {
        **{"model": "m-a", "max_tokens": 100, "system": SYSTEM},
        "messages": [{"role": "user", "content": QUESTION}],
    }
    created = sdk.create(requests=[{"custom_id": ID, "params": params}])
    type(created).model_validate(sdk.retrieve(created.id).to_dict())
    (line,) = sdk.results(created.id)

    assert type(line).model_validate(line.to_dict()).result.message.content[0].text == TEXT
    assert [each.id for each in sdk.list()] == ["b1", "b0"]
    assert_same_requests(hosted)


def test_gemini(hosted):
    from google import genai

    ours(hosted, "gemini")

    address = {"base_url": hosted.origin, "api_version": "v1beta"}
    client = genai.Client(api_key="x", vertexai=False, http_options=address)
    config = {"system_instruction": {"parts": [{"text": SYSTEM}]}, "max_output_tokens": 100}
    request = {"contents": QUESTION, "config": config, "metadata": {"key": ID}}
    created = client.batches.create(model="m-a", src=[request], config={"display_name": LABEL})
    batch = client.batches.get(name=created.name)

    assert batch.state == "JOB_STATE_SUCCEEDED"
    assert batch.dest.inlined_responses[0].response.text == TEXT
    assert [each.display_name for each in client.batches.list()] == [LABEL, LABEL]
    assert_same_requests(hosted)


@pytest.mark.parametrize(
    ("keys", "rates"),
    [
        ({"provider": "openai", "model": "gpt-6-luna"}, (0.05, 0.25, 0.005, 0.0625)),
        ({"provider": "anthropic", "model": "claude-sonnet-5-6"}, (1, 5, 0.05, 2)),
        ({"provider": "gemini", "price": {"input": 2, "output": 8}}, (1, 4, None, None)),
    ],
)
def test_batch_prices(keys, rates):
    price = batch_price(Model(**{"name": "a", "model": "m"} | keys))

    assert (price.input, price.output, price.cached_input, price.cache_write) == rates


def test_what_conversations_share_is_marked_for_the_cache_and_what_stands_alone_is_not(hosted):
    def sent(provider, *turns, **fields):
        model = Model(**hosted.member("a", provider, model="gpt-6-luna", batch=True))
        request = request_of(model, [("user", QUESTION), *turns], **fields)
        return json.loads(SERVICES[provider](model, Scrubber([])).encode(request).body)

    later, alone = [("assistant", "4"), ("user", "Sure?")], {"schema": Schema("audit", {})}

    shared = {"shared_chars": len(QUESTION) + 3}
    assert sent("anthropic", *later, **shared)["messages"][2]["content"] == [
        {"type": "text", "text": "Su", "cache_control": {"type": "ephemeral", "ttl": "1h"}},
        {"type": "text", "text": "re?"},
    ]
    assert "cache_control" not in str(sent("anthropic", *later, **alone))
    assert sent("openai")["prompt_cache_key"] == sent("openai", *later)["prompt_cache_key"]
    assert sent("openai", **alone)["prompt_cache_options"] == {"mode": "explicit"}
