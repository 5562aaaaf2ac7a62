"""OpenAI's Responses API, as a server speaks it. A request is first put in Chat's terms."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import orjson

from replays.programs.chat import ChatCall, Json, Rejection, Stamp, finish_reason, unsupported
from sat.providers.exchange import Reply

StoredItems = dict[str, list[Any]]  # what the id of a response or of an item stands for

_CUT_SHORT = {"length": "max_output_tokens", "content_filter": "content_filter"}


class ResponsesCall(ChatCall):
    """Its reply is added to `stored`, so that later requests can refer to it by id."""

    id_prefix = "resp_"

    def __init__(self, body: Json, stored: StoredItems) -> None:
        self._given, self._stored, self._sequence = body, stored, count()
        self._items = list(self._input_items())
        system = [{"role": "system", "content": text}] if (text := body.get("instructions")) else []
        super().__init__(dict(_as_parameters(body), messages=_as_messages(system + self._items)))

    def whole(self, stamp: Stamp, reply: Reply, **further: Any) -> Json:
        output = list(_output_items(stamp.id, reply))
        self._stored[stamp.id] = self._items + output
        self._stored.update({item["id"]: [item] for item in output})
        reason = _CUT_SHORT.get(finish_reason(reply))
        return self._begun(stamp) | {
            "status": "incomplete" if reason else "completed",
            "incomplete_details": reason and {"reason": reason},
            "output": output,
            "usage": _usage(reply),
            **further,
        }

    def stream_start(self, stamp: Stamp) -> bytes:
        kinds = "response.created", "response.in_progress"
        return b"".join(self._event(kind, response=self._begun(stamp)) for kind in kinds)

    def stream_end(self, stamp: Stamp, reply: Reply, **further: Any) -> bytes:
        response = self.whole(stamp, reply, **further)
        events = [
            self._event(f"response.{kind}", output_index=index, **fields)
            for index, item in enumerate(response["output"])
            for kind, fields in _item_events(item)
        ]
        return b"".join(events) + self._event(f"response.{response['status']}", response=response)

    def stream_error(self, rejection: Rejection) -> bytes:
        """The documented fields are at the top, and OpenAI's clients raise on a nested `error`."""
        return self._event("error", **rejection.error, error=rejection.error)

    def _event(self, kind: str, **fields: Any) -> bytes:
        data = orjson.dumps(fields | {"type": kind, "sequence_number": next(self._sequence)})
        return b"event: %b\ndata: %b\n\n" % (kind.encode(), data)

    def _begun(self, stamp: Stamp) -> Json:
        echoed = {"tools": [], "tool_choice": "auto", "parallel_tool_calls": True, "metadata": {}}
        echoed |= dict.fromkeys(["model", "instructions", "temperature", "top_p", "text"])
        return {
            **{"id": stamp.id, "object": "response", "created_at": stamp.created, "output": []},
            **{"status": "in_progress", "error": None, "incomplete_details": None},
            **{name: self._given.get(name, default) for name, default in echoed.items()},
        }

    def _input_items(self) -> Iterator[Any]:
        if id := self._given.get("previous_response_id"):
            yield from self._recall(id, "previous_response_id")
        given = self._given.get("input") or []
        for item in given if isinstance(given, list) else [{"role": "user", "content": given}]:
            is_reference = isinstance(item, dict) and item.get("type") == "item_reference"
            yield from self._recall(item.get("id"), "input") if is_reference else [item]

    def _recall(self, id: object, param: str) -> list[Any]:
        if not isinstance(id, str) or id not in self._stored:
            message = f"This server holds nothing with the id {id!r:.80}. Send the whole input."
            raise Rejection(message, param, code="previous_response_not_found")
        return self._stored[id]


def _as_parameters(body: Json) -> Iterator[tuple[str, Any]]:
    """What has no counterpart in Chat Completions keeps its name, and can be refused by it."""
    for name, value in body.items():
        match name, value:
            case "input" | "instructions" | "previous_response_id", _:
                pass
            case ("truncation", "disabled") | ("background", False):
                pass
            case "include", list() if "message.output_text.logprobs" not in value:
                pass  # the rest concern hosted tools, and reasoning that is kept here anyway
            case "max_output_tokens", _:
                yield "max_tokens", value
            case "tools", list():
                yield name, [_nested(tool) for tool in value]
            case "tool_choice", _:
                yield name, _nested(value)
            case "text" | "reasoning", dict():
                known = {"format": "response_format", "verbosity": "verbosity"}
                known["effort"] = "reasoning_effort"
                for key in sorted(value.keys() - {"summary", "generate_summary"}):
                    yield known.get(key, f"{name}.{key}"), _nested(value[key])
            case _:
                yield name, value


def _nested(value: Any) -> Any:
    """Chat Completions keeps the fields of a function or a schema one level deeper."""
    match value:
        case {"type": "function" | "json_schema" as kind, **fields}:
            return {"type": kind, kind: fields}
    return value


def _as_messages(items: list[Any]) -> list[Json]:
    messages: list[Json] = []
    for item in items:
        match item:
            case {"type": "function_call", "call_id": id}:
                if not messages or messages[-1]["role"] != "assistant":
                    messages.append({"role": "assistant"})
                messages[-1].setdefault("tool_calls", []).append({"id": id, "function": item})
            case {"type": "function_call_output", "call_id": id, "output": said}:
                messages.append({"role": "tool", "tool_call_id": id, "content": _as_content(said)})
            case {"role": role, "content": said}:
                messages.append({"role": role, "content": _as_content(said)})
            case _:
                raise unsupported(f"the input item {item!r:.80}", "input")
    return messages


def _as_content(content: Any) -> Any:
    match content:
        case list():
            return [_as_content(part) for part in content]
        case {"type": "input_text" | "output_text"}:
            return content | {"type": "text"}
        case {"type": "input_image", "image_url": url}:
            return {"type": "image_url", "image_url": {"url": url, "detail": content.get("detail")}}
    return content


def _output_items(id: str, reply: Reply) -> Iterator[Json]:
    id = id.removeprefix(ResponsesCall.id_prefix)
    if reply.text or not reply.tool_calls:
        content = [{"type": "output_text", "text": reply.text, "annotations": [], "logprobs": []}]
        message = {"type": "message", "id": f"msg_{id}", "role": "assistant", "content": content}
        yield message | {"status": "completed"}
    for index, call in enumerate(reply.tool_calls):
        item = {"type": "function_call", "id": f"fc_{id}_{index}", "status": "completed"}
        yield item | {"call_id": call.id, "name": call.name, "arguments": call.arguments}


def _item_events(item: Json) -> Iterator[tuple[str, Json]]:
    begun, at = item | {"status": "in_progress"}, {"item_id": item["id"]}
    if item["type"] == "message":
        [part], at = item["content"], at | {"content_index": 0}
        yield "output_item.added", {"item": begun | {"content": []}}
        yield "content_part.added", at | {"part": part | {"text": ""}}
        yield "output_text.delta", at | {"delta": part["text"], "logprobs": []}
        yield "output_text.done", at | {"text": part["text"], "logprobs": []}
        yield "content_part.done", at | {"part": part}
    else:
        name, arguments = item["name"], item["arguments"]
        yield "output_item.added", {"item": begun | {"arguments": ""}}
        yield "function_call_arguments.delta", at | {"delta": arguments}
        yield "function_call_arguments.done", at | {"name": name, "arguments": arguments}
    yield "output_item.done", {"item": item}


def _usage(reply: Reply) -> Json:
    read, written = reply.input_tokens or 0, reply.output_tokens or 0
    return {
        "input_tokens": read,
        "output_tokens": written,
        "total_tokens": read + written,
        "input_tokens_details": {
            "cached_tokens": reply.cached_tokens or 0,
            "cache_write_tokens": reply.cache_write_tokens or 0,
        },
        "output_tokens_details": {"reasoning_tokens": reply.reasoning_tokens or 0},
    }
