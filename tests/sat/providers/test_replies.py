"""Whatever a server sends becomes the right outcome, or a failed attempt."""

import json
from typing import Any

import pytest

from tests.sat.providers.loopback import (
    OK,
    Handler,
    completion,
    delta,
    error,
    events,
    hang_up,
    one_call,
    respond,
    trickle,
)

PRICE = {"input": 2, "output": 10, "cached_input": 0.5}
LONG_PROMPT = {"text": "many words " * 3000}


def test_blank_lines_before_the_json_are_skipped() -> None:
    assert one_call(respond("\n\n\r\n" + json.dumps(completion()))).reply.text == "4"


@pytest.mark.parametrize(
    ("handler", "reason"),
    [
        (respond("\n\n"), "garbled"),
        (respond("<html>Sign in</html>"), "garbled"),
        (respond('{"choices": [{"mess'), "garbled"),
        (respond("[" * 100_000), "garbled"),
        (respond([1]), "garbled"),
        (respond({"choices": []}), "garbled"),
        (respond({"choices": [{"message": {"content": {"a": 1}}}]}), "garbled"),
        (respond({"error": {"code": 502, "message": "upstream"}}), "server_error"),
        (events(delta(content="It is"), {"error": {"code": 429}}), "throttled"),
        (respond({"choices": [{"error": {"code": None}}]}), "server_error"),
        (respond(completion("It is", "insufficient_system_resource")), "server_error"),
        (events(delta(content="It is"), {"error": {"message": "lost"}}), "server_error"),
        (events(delta(content="It is")), "disconnected"),
        (hang_up, "disconnected"),
    ],
)
def test_a_200_without_a_whole_reply_is_a_billable_failure(handler: Handler, reason: str) -> None:
    story = one_call(handler, OK)

    assert story.journal.failures == [(reason, True)]
    assert [reply.text for reply in story.journal.replies] == ["4"]


@pytest.mark.parametrize(
    "endless",
    [
        trickle(b"\n", kind="application/json", forever=True),
        trickle(b": keep-alive\n\n", forever=True),
    ],
)
def test_keep_alives_do_not_extend_the_deadline(endless: Handler) -> None:
    story = one_call(endless, timeout_s=0.3, retries=0)

    assert story.journal.failures == [("timeout", True)]
    assert "raise timeout_s" in story.pending


@pytest.mark.parametrize(
    ("text", "stop_reason", "finish", "detail"),
    [
        (None, "stop", "empty", None),
        ("", "stop", "empty", None),
        (" \n", "stop", "empty", None),
        (None, "length", "length", "length"),
        ('{"passed": tr', "length", "length", "length"),
        ("{passed}", "stop", "stop", None),
        ("4", "eos", "stop", None),
        (None, "content_filter", "moderation", "content_filter"),
        ("4 4 4", "repetition", "length", "repetition"),
    ],
)
def test_an_unusable_reply_is_an_outcome_paid_for_once(
    text: str | None, stop_reason: str, finish: str, detail: str | None
) -> None:
    story = one_call(respond(completion(text, stop_reason)), price=PRICE)

    reply = story.reply
    assert (reply.text, reply.finish, reply.detail) == (text or "", finish, detail)
    assert story.spent_usd == pytest.approx(70e-6)
    assert len(story.seen) == 1


def test_a_refusal_keeps_its_words() -> None:
    body = {"choices": [{"message": {"content": None, "refusal": "I cannot."}}]}

    reply = one_call(respond(body)).reply

    assert (reply.text, reply.finish, reply.detail) == ("", "refusal", "I cannot.")


@pytest.mark.parametrize(
    ("content", "text", "reasoning"),
    [
        ("<think>3? No.</think>\n\n4", "4", "3? No."),
        ("<think>The answer is 3", "", "The answer is 3"),
        ("3? No.</think>4", "4", "3? No."),
    ],
)
def test_inline_thinking_is_not_text(content: str, text: str, reasoning: str) -> None:
    reply = one_call(respond(completion(content))).reply

    assert (reply.text, reply.reasoning) == (text, reasoning)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ([], ("", "empty", None)),
        (
            [
                {"type": "thinking", "thinking": "Hm"},
                {"type": "text", "text": "It is "},
                {"type": "hologram"},
                {"type": "text", "text": "4"},
            ],
            ("It is 4", "stop", "skipped blocks: hologram"),
        ),
    ],
)
def test_anthropic_blocks_are_joined(content: list[Any], expected: tuple[Any, ...]) -> None:
    body = {"type": "message", "content": content, "stop_reason": "end_turn"}

    reply = one_call(respond(body), provider="anthropic").reply

    assert (reply.text, reply.finish, reply.detail) == expected


@pytest.mark.parametrize(
    ("body", "finish", "output_tokens"),
    [
        ({"promptFeedback": {"blockReason": "SAFETY"}}, "moderation", None),
        (
            {"candidates": [{"finishReason": "STOP"}], "usageMetadata": {"promptTokenCount": 9}},
            "empty",
            0,
        ),
        ({"candidates": [{"finishReason": "RECITATION"}]}, "moderation", None),
        ({"candidates": [{"content": {}, "finishReason": "MAX_TOKENS"}]}, "length", None),
    ],
)
def test_gemini_may_omit_anything(body: Any, finish: str, output_tokens: int | None) -> None:
    reply = one_call(respond(body), provider="gemini").reply

    assert (reply.text, reply.finish, reply.output_tokens) == ("", finish, output_tokens)


@pytest.mark.parametrize("usage", [None, {}, {"prompt_tokens": -1, "completion_tokens": "5"}])
def test_missing_usage_is_unknown_and_keeps_its_reservation(usage: Any) -> None:
    story = one_call(respond(completion(usage=usage)), price=PRICE, max_tokens=100)

    assert (story.reply.input_tokens, story.reply.cost_usd) == (None, None)
    assert story.spent_usd == story.journal.reservations[0]
    assert story.spent_usd > 100 * 10 / 1e6


@pytest.mark.parametrize(
    "usage",
    [
        {"completion_tokens": 50, "prompt_tokens_details": {"cached_tokens": 80}},
        {"completion_tokens": 50, "prompt_cache_hit_tokens": 80},
        {"completion_tokens": 10, "total_tokens": 150, "prompt_cache_hit_tokens": 80},
    ],
)
def test_each_token_is_priced_once(usage: dict[str, Any]) -> None:
    shared = {"prompt_tokens": 100, "completion_tokens_details": {"reasoning_tokens": 40}}

    reply = one_call(respond(completion(usage=usage | shared)), price=PRICE).reply

    assert reply.cost_usd == pytest.approx((20 * 2 + 80 * 0.5 + 50 * 10) / 1e6)


def test_the_charge_that_openrouter_states_is_the_cost() -> None:
    body = completion(usage={"prompt_tokens": 1, "completion_tokens": 1, "cost": 0.25})

    assert one_call(respond(body), provider="openrouter").reply.cost_usd == 0.25


@pytest.mark.parametrize(("named", "served_by"), [("m", None), ("m-0125", "m-0125")])
def test_a_different_model_is_noted(named: str, served_by: str | None) -> None:
    reply = one_call(respond(completion(model=named), headers={"x-request-id": "r1"})).reply

    assert (reply.served_by, reply.request_id) == (served_by, "r1")


def test_a_stream_survives_comments_crlf_and_split_characters() -> None:
    usage = {"choices": [], "usage": {"prompt_tokens": 3, "completion_tokens": 2}}
    chunks = [{"choices": []}, delta(reasoning_content="Hm"), delta("stop", content="√4"), usage]
    lines = [": hello", *(f"data: {json.dumps(c, ensure_ascii=False)}" for c in chunks)]
    stream = "\r\n\r\n".join([*lines, "data: [DONE]", ""]).encode()

    reply = one_call(trickle(*(stream[at : at + 2] for at in range(0, len(stream), 2)))).reply

    assert (reply.text, reply.reasoning, reply.output_tokens) == ("√4", "Hm", 2)


def test_nul_and_lone_surrogates_are_replaced_and_split_pairs_rejoined() -> None:
    stream = events(delta(content="a\0b\udc00c\ud83d"), delta("stop", content="\ude00"))

    assert one_call(stream).reply.text == "a\ufffdb\ufffdc😀"


@pytest.mark.parametrize(
    "endless",
    [
        trickle(b"x" * 2**20, kind="application/json", forever=True),
        trickle(b"x" * 2**20, forever=True),
        trickle(f"data: {json.dumps(delta(content='x' * 2**20))}\n\n".encode(), forever=True),
    ],
    ids=["body", "line", "events"],
)
def test_an_endless_reply_is_cut_off_as_oversized(endless: Handler) -> None:
    reply = one_call(endless).reply

    assert (reply.text, reply.finish) == ("", "oversized")


@pytest.mark.parametrize(
    ("handler", "finish"),
    [
        (error(400, code="context_length_exceeded"), "context_overflow"),
        (error(400, "prompt is too long: 9 tokens > 8 maximum"), "context_overflow"),
        (error(400, "exceeds the maximum number of tokens allowed"), "context_overflow"),
        (error(400, type="exceed_context_size_error"), "context_overflow"),
        (respond({"message": "maximum context length is 8"}, 400), "context_overflow"),
        (
            respond({"error": "the input length exceeds the context length"}, 400),
            "context_overflow",
        ),
        (error(403, metadata={"flagged_input": "…"}), "moderation"),
    ],
)
def test_a_prompt_turned_away_is_an_outcome_that_costs_nothing(
    handler: Handler, finish: str
) -> None:
    story = one_call(handler, price=PRICE, max_tokens=100)

    assert (story.reply.finish, story.spent_usd, len(story.seen)) == (finish, 0, 1)


@pytest.mark.parametrize(
    "words",
    [
        "'max_tokens' is too large: 16000. This model's maximum context length is 8192 tokens",
        "maximum context length is 8192 tokens (50 in the messages, 16000 in the completion)",
    ],
)
def test_max_tokens_beyond_the_window_is_never_scored(words: str) -> None:
    assert "16000" in one_call(error(400, words)).pending


@pytest.mark.parametrize(("counted", "finish"), [(4096, "context_overflow"), (6010, "stop")])
def test_fewer_tokens_than_words_means_a_shortened_prompt(counted: int, finish: str) -> None:
    body = completion(usage={"prompt_tokens": counted, "completion_tokens": 1})

    assert one_call(respond(body), request=LONG_PROMPT).reply.finish == finish


@pytest.mark.parametrize(
    ("check", "text", "finish"),
    [
        (error(400, "the input length exceeds the context length"), "", "context_overflow"),
        (respond({"done": True}), "4", "stop"),
        (error(404), "4", "stop"),
    ],
)
def test_ollama_behind_a_bare_url_is_asked_whether_the_prompt_fits(
    check: Handler, text: str, finish: str
) -> None:
    story = one_call(
        respond(completion(system_fingerprint="fp_ollama")), check, request=LONG_PROMPT
    )

    assert (story.reply.text, story.reply.finish) == (text, finish)
    assert [seen.target for seen in story.seen] == ["/v1/chat/completions", "/api/chat"]
    assert story.seen[1].body["truncate"] is False


@pytest.mark.parametrize("counts", [(0, 0), (0, 5), (10, 0)])
def test_a_count_of_zero_beside_a_reply_is_unknown_and_keeps_the_reservation(counts):
    usage = dict(zip(["prompt_tokens", "completion_tokens"], counts, strict=True))

    story = one_call(respond(completion("Long " * 99, usage=usage)), price=PRICE, max_tokens=500)

    assert (story.reply.input_tokens, story.reply.output_tokens) == tuple(n or None for n in counts)
    assert story.reply.cost_usd is None
    assert story.spent_usd == story.journal.reservations[0] > 0.005


@pytest.mark.parametrize(
    "blocked",
    [
        {"code": "bio_policy", "message": "No."},
        {"code": "cyber_policy", "message": "No."},
        {"code": "invalid_prompt", "message": "We've limited access to this content for safety."},
    ],
)
def test_a_safety_block_is_an_outcome(blocked):
    failed = {"type": "response.failed", "response": {"status": "failed", "error": blocked}}
    for handler, api in [
        (error(400, **blocked), "chat"),
        (events(delta(content="It"), {"error": blocked}), "chat"),
        (events({"type": "error", **blocked}), "responses"),
        (events(failed), "responses"),
    ]:
        story = one_call(handler, api=api)
        assert (story.reply.finish, story.journal.failures) == ("moderation", [])


@pytest.mark.parametrize("reason", ["reasoning_deadline_exceeded", "max_messages"])
def test_a_response_that_reached_a_limit_is_cut_off(reason):
    body = {"status": "incomplete", "incomplete_details": {"reason": reason}, "output": []}

    assert one_call(respond(body), api="responses").reply.finish == "length"


def test_geminis_escalation_filter_is_moderation():
    body = {"candidates": [{"finishReason": "ESCALATION"}]}

    assert one_call(respond(body), provider="gemini").reply.finish == "moderation"


@pytest.mark.parametrize(("max_tokens", "finish"), [(100, "stop"), (5, "length")])
def test_a_whole_stream_needs_no_finish_reason(max_tokens, finish):
    data = [json.dumps(delta(content="4")), json.dumps(completion() | {"choices": []}), "[DONE]"]

    story = one_call(trickle(*(f"data: {x}\n\n".encode() for x in data)), max_tokens=max_tokens)

    assert (story.reply.text, story.reply.finish, len(story.seen)) == ("4", finish, 1)
