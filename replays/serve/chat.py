"""Between a client's request and a team's question, and between its answer and a reply."""

from ledger.errors import BadInput
from replays.programs.chat import ChatCall, Json, Rejection, unsupported
from replays.serve.answers import Answer
from sat.core.messages import ToolCall
from sat.problems.pictures import BadPicture, checked_picture
from sat.problems.problem import Problem
from sat.providers.exchange import Reply
from sat.questions import question_from

# Each asks for a reply of another shape. Other parameters, such as `temperature`, are ignored,
# since the experiment sets each member's.
REFUSED = {
    "n": "several choices",
    "response_format": "structured output",
    "logprobs": "log probabilities",
    "modalities": "any output but text",
}


def as_question(call: ChatCall, *, is_open: bool) -> Problem:
    """Tools are ignored unless one is required, since some chat apps offer them in every chat."""
    for name in sorted(REFUSED.keys() & call.parameters.keys()):
        raise unsupported(REFUSED[name], name)
    for name in ("tool_choice", "function_call"):
        match call.parameters.get(name):
            case None | "none" | "auto" | {"mode": "auto"} | {"allowed_tools": {"mode": "auto"}}:
                continue
        raise unsupported("requiring a call to your tools", name)
    if any(isinstance(part, ToolCall) for message in call.messages for part in message.parts):
        raise unsupported("a conversation that holds calls to your tools", "messages")
    try:
        for image in (image for message in call.messages for image in message.images):
            checked_picture(image, "A picture")
        return question_from(call.messages, is_open=is_open)
    except (BadInput, BadPicture) as error:
        raise Rejection(str(error), "messages") from None


def as_reply(answer: Answer) -> Reply:
    """Its usage adds up all the team's calls."""
    return Reply(
        answer.text or "",
        answer.finish or "stop",
        input_tokens=answer.input_tokens,
        cached_tokens=answer.cached_tokens,
        output_tokens=answer.output_tokens,
        reasoning_tokens=answer.reasoning_tokens,
    )


def particulars(answer: Answer) -> Json:
    row = {column: value for column, value in answer.row.items() if column != "text"}
    return row | {"run": answer.name, "calls": answer.calls}
