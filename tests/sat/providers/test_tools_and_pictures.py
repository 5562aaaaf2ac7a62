"""Tools, pictures and further parameters in each wire format, held against the SDKs' types."""

import base64
import json
import random

import pytest
from pydantic import TypeAdapter

from ledger.texts import Text
from sat.core.messages import Image, Message, ProviderTurn, ToolCall, ToolResult
from sat.providers.exchange import ToolDefinition
from sat.providers.model import Model
from sat.providers.wire.requests import Encoder, unsupported
from tests.sat.providers.loopback import (
    OK,
    completion,
    error,
    events,
    one_call,
    request_of,
    respond,
)
from tests.sat.providers.test_formats import assert_conforms, sdk

WIRES = {
    "chat": {"provider": "openai", "model": "gpt-6-luna"},
    "responses": {"provider": "openai", "model": "gpt-6-luna", "api": "responses"},
    "anthropic": {"provider": "anthropic"},
    "gemini": {"provider": "gemini"},
    "ollama": {"provider": "ollama"},
}
PARAMS = {
    "chat": "openai.types.chat.completion_create_params.CompletionCreateParams",
    "responses": "openai.types.responses.response_create_params.ResponseCreateParams",
    "anthropic": "anthropic.types.message_create_params.MessageCreateParams",
}
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer", "minimum": 0}}}
TOOLS = [ToolDefinition("twice", "Double it.", SCHEMA), ToolDefinition("now", "", {}, strict=True)]
PICTURE = Image(b"\x89PNG" + bytes(200))
LONG = 10**30 + 1  # a float would round it
ARGUMENTS = [{"n": LONG}, {}]
QUESTION = Message("user", (Text("Twice this?"), PICTURE, Text("\n\n"), PICTURE, Text("Go.")))
ASKING = {"messages": [QUESTION], "tools": TOOLS}


def request_for(wire, messages=(("user", "Hi"),), keys=(), **fields):
    model = Model(**{"name": "a", "model": "m"} | WIRES[wire] | dict(keys))
    return request_of(model, messages, **fields)


def body_of(wire, *arguments, **fields):
    """The request as it is sent, once it has been checked against the provider's SDK."""
    request = request_for(wire, *arguments, **fields)
    body = json.loads(Encoder(request.model, None).encode(request, stream=False).body)
    if wire == "gemini":
        for content in body["contents"]:
            sdk("google.genai.types.Content").model_validate_json(json.dumps(content))
        settings = {key: body[key] for key in ("tools", "toolConfig") if key in body}
        config = settings | body["generationConfig"]
        sdk("google.genai.types.GenerateContentConfig").model_validate(config)
    elif wire in PARAMS:
        assert_conforms(f"{PARAMS[wire]}NonStreaming", body)
    return body


def chat_replies():
    signed = {"extra_content": {"google": {"thought_signature": "c2ln"}}}
    first = {"id": "a", "type": "function", "function": {"name": "twice", "arguments": ""}}
    second = {"id": "b", "type": "function", "function": {"name": "now", "arguments": ""}}
    filled = first | {"function": {"name": "twice", "arguments": json.dumps(ARGUMENTS[0])}}
    said = {"role": "assistant", "content": "Well.", "reasoning_content": "Hm"}
    base = {"id": "c", "created": 1, "model": "m"}
    message = said | {"tool_calls": [filled | signed, second]}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls"}
    whole = base | {"object": "chat.completion", "choices": [choice]}
    pieces = [
        first | signed | {"index": 0},
        {"index": 0, "function": {"arguments": '{"n": '}},
        second | {"index": 1},
        {"index": 0, "function": {"arguments": f"{LONG}}}"}},
    ]
    choices = [{"delta": d} for d in (said, *({"tool_calls": [piece]} for piece in pieces))]
    stream = [
        base | {"object": "chat.completion.chunk", "choices": [{"index": 0} | choice]}
        for choice in [*choices, {"delta": {}, "finish_reason": "tool_calls"}]
    ]
    sdk("openai.types.chat.ChatCompletion").model_validate(whole)
    for chunk in stream:
        sdk("openai.types.chat.ChatCompletionChunk").model_validate(chunk)
    return whole, stream


def responses_replies():
    text = {"type": "output_text", "text": "Well.", "annotations": []}
    message = {"type": "message", "id": "m", "role": "assistant", "status": "completed"}
    output = [
        {"type": "reasoning", "id": "r", "summary": [], "encrypted_content": "c2ln"},
        message | {"content": [text], "phase": "commentary"},
        *(
            {"type": "function_call", "call_id": id, "name": tool.name, "arguments": json.dumps(x)}
            for id, tool, x in zip("ab", TOOLS, ARGUMENTS, strict=True)
        ),
    ]
    whole = {"id": "r", "object": "response", "created_at": 1, "model": "m", "output": output}
    whole |= {
        "status": "completed",
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
    }
    last = {"type": "response.completed", "response": whole, "sequence_number": 1}
    sdk("openai.types.responses.ResponseCompletedEvent").model_validate(last)
    return whole, [last]


def anthropic_replies():
    content = [
        {"type": "thinking", "thinking": "Hm", "signature": "c2ln"},
        {"type": "redacted_thinking", "data": "x"},
        {"type": "text", "text": "Well."},
        {"type": "tool_use", "id": "a", "name": "twice", "input": ARGUMENTS[0]},
        {"type": "tool_use", "id": "b", "name": "now", "input": {}},
    ]
    usage = {"input_tokens": 5, "output_tokens": 5}
    base = {"id": "i", "type": "message", "role": "assistant", "model": "m", "usage": usage}
    whole = base | {"content": content, "stop_reason": "tool_use"}
    deltas = [
        [
            ("thinking", "thinking", "H"),
            ("thinking", "thinking", "m"),
            ("signature",) * 2 + ("c2ln",),
        ],
        [],
        [("text", "text", "Well.")],
        [("input_json", "partial_json", piece) for piece in ("", '{"n": ', f"{LONG}}}")],
        [("input_json", "partial_json", "")],
    ]
    blanks = {"thinking": "", "signature": "", "text": "", "input": {}}
    stream = [{"type": "message_start", "message": base | {"content": []}}]
    for index, (block, pieces) in enumerate(zip(content, deltas, strict=True)):
        begun = {key: blanks.get(key, value) for key, value in block.items()}
        stream.append({"type": "content_block_start", "index": index, "content_block": begun})
        for kind, field, piece in pieces:
            delta = {"type": f"{kind}_delta", field: piece}
            stream.append({"type": "content_block_delta", "index": index, "delta": delta})
    stream.append({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": usage})
    sdk("anthropic.types.Message").model_validate(whole)
    TypeAdapter(list[sdk("anthropic.types.RawMessageStreamEvent")]).validate_python(stream)
    return whole, stream


def gemini_replies():
    parts = [
        {"text": "Well."},
        {"functionCall": {"name": "twice", "args": ARGUMENTS[0]}, "thoughtSignature": "c2ln"},
        {"functionCall": {"name": "now"}},
    ]
    whole = {"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]}
    stream = [{"candidates": [{"content": {"parts": [part]}}]} for part in parts]
    stream.append({"candidates": [{"content": {"parts": [{"text": ""}]}, "finishReason": "STOP"}]})
    for each in whole, *stream:
        sdk("google.genai.types.GenerateContentResponse").model_validate(each)
    return whole, stream


def ollama_replies():
    functions = [{"name": t.name, "arguments": x} for t, x in zip(TOOLS, ARGUMENTS, strict=True)]
    message = {"content": "Well.", "tool_calls": [{"function": each} for each in functions]}
    whole = {"message": message, "done": True, "done_reason": "stop"}
    return whole, [whole]


REPLIES = {
    "chat": chat_replies,
    "responses": responses_replies,
    "anthropic": anthropic_replies,
    "gemini": gemini_replies,
    "ollama": ollama_replies,
}


def history(calls, turn=None):
    said = Message("assistant", (Text("Well."), *calls, *filter(None, [turn])))
    results = [
        ToolResult(call.id, call.name, f"result {n}", n == 1) for n, call in enumerate(calls)
    ]
    return [("system", "Be brief."), QUESTION, said, *(Message("tool", (r,)) for r in results)]


@pytest.mark.parametrize("wire", WIRES)
def test_parallel_calls_and_signed_reasoning_go_there_and_back(wire):
    whole, stream = REPLIES[wire]()

    for handler in respond(whole), events(*stream):
        reply = one_call(handler, request=ASKING, **WIRES[wire]).reply

        assert (reply.text, reply.finish) == ("Well.", "stop")
        calls = [(call.name, json.loads(call.arguments)) for call in reply.tool_calls]
        assert calls == [("twice", {"n": LONG}), ("now", {})]
        assert len({call.id for call in reply.tool_calls}) == 2
        messages = history(reply.tool_calls, reply.provider_turn)
        request = request_for(wire, messages, tools=TOOLS, shared_chars=14)
        sent = Encoder(request.model, None).encode(request, stream=False).body.decode()
        assert sent.count(str(LONG)) == sent.count("result 0") == sent.count("result 1") == 1
        assert sent.count(base64.b64encode(PICTURE).decode()) == 2
        assert sent.count("c2ln") == (wire != "ollama")
        if wire != "chat":  # whose signed fields are other providers' additions to OpenAI's types
            body = body_of(wire, messages, tools=TOOLS, shared_chars=14)
        if wire == "anthropic":
            assert body["messages"][1]["content"] == whole["content"]
        if wire == "responses":
            assert body["input"][2:-2] == whole["output"]
        if wire == "gemini":
            _, said, results = body["contents"]
            assert said["parts"] == whole["candidates"][0]["content"]["parts"]
            assert [part["functionResponse"] for part in results["parts"]] == [
                {"name": "twice", "response": {"output": "result 0"}},
                {"name": "now", "response": {"error": "result 1"}},
            ]


@pytest.mark.parametrize("wire", WIRES)
def test_a_request_without_tools_keeps_no_signed_turn(wire):
    assert one_call(respond(REPLIES[wire]()[0]), **WIRES[wire]).reply.provider_turn is None


@pytest.mark.parametrize("wire", WIRES)
def test_another_providers_history_with_malformed_arguments_can_be_sent(wire):
    calls = [ToolCall("functions.twice:0", "twice", '{"n": 1'), ToolCall("b", "now", "[\n]")]

    body = body_of(wire, history(calls, ProviderTurn("other", '["c2ln"]')), tools=TOOLS)

    sent = json.dumps(body)
    assert (sent.count("malformed_arguments"), sent.count("c2ln")) == (2, 0)
    assert sent.count("skip_thought_signature_validator") == (wire == "gemini")
    assert sent.count("functions_twice_0") == 2 * (wire == "anthropic")


def calling(*calls, finish="tool_calls", **fields):
    message = {"content": None, "tool_calls": list(calls), **fields}
    return completion() | {"choices": [{"message": message, "finish_reason": finish}]}


def test_calls_without_ids_get_ids_that_depend_on_the_reply_alone():
    def ids(arguments):
        call = {"function": {"name": "twice", "arguments": arguments}}
        reply = one_call(respond(calling(call, call)), request=ASKING).reply
        return {call.id for call in reply.tool_calls}

    assert ids({"n": 1}) == ids({"n": 1})
    assert len(ids({"n": 1}) | ids({"n": 2})) == 4


def test_a_reply_that_is_cut_off_calls_nothing():
    call = {"id": "a", "function": {"name": "twice", "arguments": '{"n'}}
    body = calling(call, finish="length", reasoning_content="Hm")

    reply = one_call(respond(body), request=ASKING).reply

    assert (reply.finish, reply.tool_calls, reply.provider_turn) == ("length", (), None)


def test_keys_are_taken_out_of_calls_and_signed_turns():
    key = "deepseek-key-0123456789"
    call = {"id": key, "function": {"name": key, "arguments": f'{{"n": "{key}\ud800"}}'}}
    body = calling(call, reasoning_content=key)

    reply = one_call(respond(body), request=ASKING, provider="deepseek").reply

    stored = reply.tool_calls[0].stored + reply.provider_turn.stored
    assert (stored.count("[redacted]"), stored.count(key)) == (7, 0)


def test_openrouters_streamed_reasoning_is_joined_with_its_signature():
    detail = {"type": "reasoning.text", "index": 0}
    pieces = [{"text": "H"}, {"text": "m"}, {"signature": "c2ln"}]
    stream = [{"choices": [{"delta": {"reasoning_details": [detail | x]}}]} for x in pieces]

    reply = one_call(events(*stream, completion()), request=ASKING, provider="openrouter").reply

    details = json.loads(reply.provider_turn.content)["reasoning_details"]
    assert details == [detail | {"text": "Hm", "signature": "c2ln"}]


@pytest.mark.parametrize("wire", WIRES)
def test_any_order_of_roles_and_blank_texts_is_sent_whole(wire):
    draw = random.Random(1)
    for _ in range(8):
        roles = draw.choices(["system", "user", "assistant"], k=draw.randint(1, 6))
        texts = [draw.choice(["", " \n", "$%&*+#"[n]]) for n in range(len(roles))]
        keys = {"system_role": draw.random() < 0.7}

        body = body_of(wire, list(zip(roles, texts, strict=True)), keys, last=draw.random() < 0.5)

        turns = body.get("messages") or body.get("input") or body["contents"]
        sent = json.dumps([body.get("system"), body.get("systemInstruction"), turns])
        places = [sent.index(text) for text in texts if text.strip()]
        assert places == sorted(places)
        if wire in ("anthropic", "gemini") or not keys["system_role"]:
            assert '"system"' not in sent
        if wire in ("anthropic", "gemini"):
            assert '""' not in sent and '" \\n"' not in sent


def test_without_a_system_role_its_text_begins_the_first_user_message():
    request = {"messages": [("system", "Be brief."), ("user", "2 + 2?")]}

    story = one_call(OK, request=request, system_role=False)

    assert story.seen[0].body["messages"] == [{"role": "user", "content": "Be brief.\n\n2 + 2?"}]


OPTIONS = [
    ("tool_choice", "none", ""),
    ("tool_choice", "required", "ollama"),
    ("tool_choice", {"type": "function", "function": {"name": "now"}}, "ollama"),
    ("parallel_tool_calls", False, "gemini ollama"),
    ("top_p", 0.5, "anthropic"),
    ("stop", "END", "responses"),
    ("seed", 7, "responses anthropic"),
    ("presence_penalty", 0.5, "responses anthropic"),
    ("logit_bias", {"1": 5}, "responses anthropic gemini ollama"),
    ("reasoning_effort", "low", ""),
    ("reasoning_effort", "none", ""),
    ("response_format", {"type": "json_object"}, "anthropic"),
    (
        "response_format",
        {"type": "json_schema", "json_schema": {"name": "s", "schema": SCHEMA}},
        "",
    ),
    ("n", 2, " ".join(WIRES)),
]


@pytest.mark.parametrize("wire", WIRES)
def test_each_parameter_changes_the_request_or_is_refused(wire):
    without = body_of(wire, tools=TOOLS)
    for name, value, refusing in OPTIONS:
        refusal = unsupported(request_for(wire, tools=TOOLS, options={name: value}))
        if wire in refusing.split():
            assert name in refusal
        else:
            assert refusal is None
            assert body_of(wire, tools=TOOLS, options={name: value}) != without
    neutral = {"top_p": 1, "frequency_penalty": 0, "tool_choice": "auto"}
    assert unsupported(request_for(wire, tools=TOOLS, options=neutral)) is None


def test_anthropics_strict_tools_have_their_bounds_in_words():
    (tool,) = body_of("anthropic", tools=[ToolDefinition("t", "", SCHEMA, strict=True)])["tools"]

    assert tool["input_schema"] == {
        "type": "object",
        "properties": {"n": {"type": "integer", "description": "minimum: 0."}},
        "additionalProperties": False,
    }


@pytest.mark.parametrize("size", [100, 700_000])
def test_a_picture_reserves_its_most_tokens_whatever_its_size(size):
    messages = [Message("user", (Image(b"\x89PNG" + bytes(size)), Text("What is it?")))]
    body = completion(usage={"prompt_tokens": 1100, "completion_tokens": 5})
    priced = {"price": {"input": 1, "output": 0}, "max_tokens": 10}

    story = one_call(respond(body), request={"messages": messages}, **priced)

    assert story.journal.reservations == [pytest.approx(0.0504, abs=0.0001)]
    assert story.reply.finish == "stop"


@pytest.mark.parametrize(
    ("status", "message", "advice"),
    [
        (400, "Invalid content type. image_url is only supported by certain models.", "pictures"),
        (400, "unknown variant `image_url`, expected `text`", "pictures"),
        (400, "m is not a multimodal model", "pictures"),
        (404, "No endpoints found that support image input", "pictures"),
        (
            500,
            "image input is not supported - hint: you may need to provide the mmproj",
            "pictures",
        ),
        (400, "m does not support tools", "remove `tools`"),
        (400, '"auto" tool choice requires --enable-auto-tool-choice', "remove `tools`"),
        (500, "tools param requires --jinja flag", "remove `tools`"),
        (400, "System role not supported", "system_role = false"),
        (500, "System role not supported", "system_role = false"),
        (400, "Developer instruction is not enabled for models/gemma", "system_role = false"),
    ],
)
def test_what_a_model_cannot_do_at_all_stops_its_calls_and_says_why(status, message, advice):
    story = one_call(error(status, message), request=ASKING)

    assert advice in story.pending
    assert (len(story.seen), story.notices) == (1, [story.pending])
