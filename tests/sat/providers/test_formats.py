"""Requests and replies, held against the types in each provider's official SDK."""

import asyncio
import importlib
import json
from collections.abc import Iterator
from functools import cache
from typing import Any

import pytest
from pydantic import ConfigDict, TypeAdapter

from sat.providers.exchange import Reply, Schema
from tests.sat.providers.loopback import (
    OK,
    Seen,
    Server,
    events,
    model_at,
    one_call,
    respond,
    rigged,
)

SCHEMA = {
    "type": "object",
    "properties": {
        "why": {"type": "array", "items": {"type": "string", "maxLength": 80}, "maxItems": 3},
        "passed": {"type": "boolean"},
    },
    "required": ["why", "passed"],
    "additionalProperties": False,
}
MESSAGES = [("system", "Be brief."), ("user", "1?"), ("assistant", "1"), ("user", "2 + 2?")]
STRUCTURED = {"messages": MESSAGES, "schema": Schema("audit", SCHEMA), "temperature": 0.5}
CHAT_USAGE = {
    "prompt_tokens": 100,
    "completion_tokens": 50,
    "total_tokens": 150,
    "prompt_tokens_details": {"cached_tokens": 80},
    "completion_tokens_details": {"reasoning_tokens": 40},
}
CHAT = {"id": "c", "created": 1, "model": "m", "system_fingerprint": "fp", "usage": CHAT_USAGE}


def sdk(path: str) -> Any:
    """Two SDKs pin older libraries than this project does, so they may be absent."""
    module, _, name = path.rpartition(".")
    return getattr(importlib.import_module(module), name)


@cache
def adapter_for(type_path):
    return TypeAdapter(list[sdk(type_path)], config=ConfigDict(arbitrary_types_allowed=True))


def assert_conforms(type_path: str, value: Any) -> None:
    """Validation drops the fields that a TypedDict lacks, so all must come back."""

    def plain(node: Any) -> Any:
        if isinstance(node, dict):
            return {key: plain(inner) for key, inner in node.items()}
        return [plain(inner) for inner in node] if isinstance(node, list | Iterator) else node

    assert plain(adapter_for(type_path).validate_python([value])) == [value]


def sent(provider: str | None, request: dict[str, Any] = STRUCTURED, **keys: Any) -> Seen:
    keys = {"max_tokens": 100} | keys
    return one_call(OK, request=request, retries=0, provider=provider, **keys).seen[0]


def counts(reply: Reply) -> tuple[int | None, ...]:
    return reply.input_tokens, reply.cached_tokens, reply.output_tokens, reply.reasoning_tokens


def test_any_server_gets_the_standard_form_and_nothing_unasked() -> None:
    assert sent(None, {}, max_tokens=None).body == {
        "model": "m",
        "messages": [{"role": "user", "content": "2 + 2?"}],
    }
    body = sent(None).body
    assert json.dumps(body["response_format"]["json_schema"]["schema"]) == json.dumps(SCHEMA)
    assert (body["max_tokens"], body["temperature"]) == (100, 0.5)


@pytest.mark.parametrize(
    ("provider", "package", "limit", "form"),
    [
        (None, "openai", "max_tokens", "json_schema"),
        ("openai", "openai", "max_completion_tokens", "json_schema"),
        ("deepseek", "openai", "max_tokens", "json_object"),
        ("together", "together", "max_tokens", "json_schema"),
    ],
)
def test_chat_requests(provider: str | None, package: str, limit: str, form: str) -> None:
    body = sent(provider).body

    params = f"{package}.types.chat.completion_create_params.CompletionCreateParamsNonStreaming"
    assert_conforms(params, body)
    assert (body[limit], body["response_format"]["type"]) == (100, form)


def test_a_long_reply_is_streamed_with_its_usage() -> None:
    body = sent("deepseek", max_tokens=30_000).body

    assert_conforms(
        "openai.types.chat.completion_create_params.CompletionCreateParamsStreaming", body
    )
    assert body["stream_options"] == {"include_usage": True}


def test_openrouter_request() -> None:
    body = sent("openrouter", max_tokens=30_000).body

    parsed = sdk("openrouter.components.ChatRequest").model_validate(body)

    assert parsed.model_dump(by_alias=True, exclude_unset=True) == body
    assert parsed.plugins[0].enabled is False


def test_a_reasoning_model_is_sent_no_temperature() -> None:
    story = one_call(OK, request=STRUCTURED, provider="openai", model="o3-mini")

    assert "temperature" not in story.seen[0].body
    assert story.reply.temperature_dropped


@pytest.mark.parametrize(
    ("provider", "whole", "chunk"),
    [
        ("openai", "openai.types.chat.ChatCompletion", "openai.types.chat.ChatCompletionChunk"),
        ("openrouter", "openrouter.components.ChatResult", "openrouter.components.ChatStreamChunk"),
        (
            "together",
            "together.types.chat.ChatCompletion",
            "together.types.chat.ChatCompletionChunk",
        ),
    ],
)
def test_chat_replies(provider: str, whole: str, chunk: str) -> None:
    message, choice = {"role": "assistant", "content": "4"}, {"index": 0, "finish_reason": "stop"}
    body = CHAT | {"object": "chat.completion", "choices": [choice | {"message": message}]}
    event = CHAT | {"object": "chat.completion.chunk", "choices": [choice | {"delta": message}]}
    sdk(whole).model_validate(body | {"prompt": []})
    sdk(chunk).model_validate(event)

    for handler in respond(body), events(event):
        reply = one_call(handler, provider=provider).reply
        assert (reply.text, reply.finish, counts(reply)) == ("4", "stop", (100, 80, 50, 40))


@pytest.mark.parametrize(
    ("provider", "keys", "params", "mark"),
    [
        (
            "openai",
            {},
            "openai.types.chat.completion_create_params.CompletionCreateParams",
            "prompt_cache_breakpoint",
        ),
        (
            "openai",
            {"api": "responses"},
            "openai.types.responses.response_create_params.ResponseCreateParams",
            "prompt_cache_breakpoint",
        ),
        (
            "anthropic",
            {},
            "anthropic.types.message_create_params.MessageCreateParams",
            "cache_control",
        ),
    ],
)
def test_a_last_turn_reads_the_cache_and_writes_nothing_new(
    provider: str, keys: dict[str, str], params: str, mark: str
) -> None:
    turns = [("user", "Ours. Mine."), ("assistant", "4"), ("user", "Sure?")]
    request = {"messages": turns, "shared_chars": 5, "last": True}

    body = sent(provider, request, model="gpt-6-luna", **keys).body

    assert_conforms(f"{params}{'' if body.get('stream') else 'Non'}Streaming", body)
    first, _, last = (message["content"] for message in body.get("messages") or body["input"])
    assert [block["text"] for block in first if mark in block] == ["Ours.", " Mine."]
    assert last == "Sure?"
    assert "cache_control" not in body
    assert provider == "anthropic" or body["prompt_cache_options"] == {"mode": "explicit"}


def test_anthropic_requests() -> None:
    structured = sent("anthropic", extra={"output_config": {"effort": "low"}})
    turn = sent("anthropic", {"messages": MESSAGES}, max_tokens=None)

    params = "anthropic.types.message_create_params.MessageCreateParams"
    assert_conforms(f"{params}NonStreaming", structured.body)
    assert_conforms(f"{params}Streaming", turn.body)
    assert (turn.target, turn.body["system"]) == ("/v1/messages", "Be brief.")
    assert turn.headers["authorization"] == "Bearer anthropic-key-0123456789"
    assert turn.body["cache_control"] == {"type": "ephemeral"}
    assert structured.body["output_config"]["format"]["schema"]["properties"]["why"] == {
        "type": "array",
        "items": {"type": "string", "description": "At most 80 characters."},
        "description": "At most 3 items.",
    }
    assert "output_config" not in sent("anthropic", model="claude-sonnet-4-20250514").body


def test_anthropic_replies() -> None:
    usage = {"input_tokens": 5, "cache_read_input_tokens": 80, "cache_creation_input_tokens": 15}
    final = {"output_tokens": 50, "output_tokens_details": {"thinking_tokens": 40}}
    thinking = {"type": "thinking", "thinking": "Hm", "signature": "s"}
    base = {"id": "i", "type": "message", "role": "assistant", "model": "m", "content": []}
    content = [thinking, {"type": "text", "text": "4"}]
    body = base | {"content": content, "stop_reason": "end_turn", "usage": usage | final}
    stream = [
        {"type": "message_start", "message": base | {"usage": usage | {"output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": thinking},
        {"type": "content_block_delta", "index": 1, "delta": {"type": "text_delta", "text": "4"}},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "end_turn"},
            "usage": final | {"input_tokens": None},
        },
        {"type": "message_stop"},
    ]
    sdk("anthropic.types.Message").model_validate(body)
    for event in stream:
        TypeAdapter(sdk("anthropic.types.RawMessageStreamEvent")).validate_python(event)

    for handler in respond(body), events({"type": "ping"}, {"type": "novelty"}, *stream):
        reply = one_call(handler, provider="anthropic").reply
        assert (reply.text, reply.reasoning, counts(reply)) == ("4", "Hm", (100, 80, 50, 40))
        assert reply.cache_write_tokens == 15


def test_gemini_request() -> None:
    seen = sent("gemini", extra={"generationConfig": {"thinkingConfig": {"thinkingBudget": 0}}})

    assert seen.target == "/v1/models/m:generateContent"
    assert seen.headers["x-goog-api-key"] == "gemini-key-0123456789"
    assert [turn["role"] for turn in seen.body["contents"]] == ["user", "model", "user"]
    assert sent("gemini", max_tokens=None).target == "/v1/models/m:streamGenerateContent?alt=sse"
    config = sdk("google.genai.types.GenerationConfig").model_validate(
        seen.body["generationConfig"]
    )
    assert (config.max_output_tokens, config.thinking_config.thinking_budget) == (100, 0)
    for content in seen.body["systemInstruction"], *seen.body["contents"]:
        sdk("google.genai.types.Content").model_validate(content)


def test_gemini_replies() -> None:
    usage = {
        "promptTokenCount": 100,
        "cachedContentTokenCount": 80,
        "candidatesTokenCount": 10,
        "thoughtsTokenCount": 40,
    }
    first = {"candidates": [{"content": {"parts": [{"text": "Hm", "thought": True}]}}]}
    candidate = {"content": {"parts": [{"text": "4"}]}, "finishReason": "STOP"}
    last = {"candidates": [candidate], "usageMetadata": usage}

    reply = one_call(events(first, last), provider="gemini").reply

    assert (reply.text, reply.reasoning, counts(reply)) == ("4", "Hm", (100, 80, 50, 40))
    for event in first, last:
        sdk("google.genai.types.GenerateContentResponse").model_validate(event)


def test_ollama_is_told_never_to_shorten_a_prompt() -> None:
    body = {"message": {"content": "4"}, "done": True, "prompt_eval_count": 9, "eval_count": 2}

    story = one_call(respond(body), request=STRUCTURED, provider="ollama", context_tokens=8192)

    (seen,) = story.seen
    assert (seen.target, seen.body["truncate"], seen.body["shift"]) == ("/api/chat", False, False)
    assert seen.body["options"] == {"temperature": 0.5, "num_ctx": 8192}
    assert seen.body["format"] == SCHEMA
    assert (story.reply.text, story.reply.input_tokens, story.reply.cost_usd) == ("4", 9, 0)


def test_openrouter_may_choose_no_upstream_that_ignores_the_schema_or_passes_the_cap() -> None:
    async def scenario() -> Seen:
        async with Server(OK) as server:
            keys = {"price": {"input": 0.25, "output": 1}, "extra": {"provider": {"zdr": True}}}
            model = model_at(server, provider="openrouter", max_tokens=100, **keys)
            async with rigged(model, budget_usd=1) as rig:
                await rig.call(**STRUCTURED)
        return server.seen[0]

    body = asyncio.run(scenario()).body

    limit = {"prompt": "0.25", "completion": "1.0"}
    assert body["provider"] == {"require_parameters": True, "max_price": limit, "zdr": True}
    parsed = sdk("openrouter.components.ChatRequest").model_validate(body)
    assert parsed.model_dump(by_alias=True, exclude_unset=True) == body
