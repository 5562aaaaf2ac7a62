"""One answer's conversations in Inspect AI's shapes: what was said, and the calls behind it."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import islice

import orjson

from ledger.runs import Run
from ledger.texts import hash_of
from queries.store.reader import Record
from sat.core.messages import Image, Part, ToolCall, ToolResult, read_part

STOP_REASONS = {
    "stop": "stop",
    "length": "max_tokens",
    "context_overflow": "model_length",
    "refusal": "content_filter",
    "moderation": "content_filter",
}


def id_of(*names: object) -> str:
    return hash_of(repr(names).encode()).hex()


def usage_of(call: Record) -> dict[str, int]:
    """Inspect leaves cached tokens out of the input."""
    read, cached, written = (call[f"{k}_tokens"] or 0 for k in ("input", "cached", "output"))
    return {
        "input_tokens": read - cached,
        "input_tokens_cache_read": cached,
        "output_tokens": written,
        "total_tokens": read + written,
    }


class InspectSample:
    """It starts with the problem as it was asked, and its turns are added in reading order."""

    def __init__(self, run: Run, statement: str, context: Sequence[Record]) -> None:
        """`context` is the problem's rows of the view `problem_messages`."""
        self._run, self._digest = run, run.digest
        self._sent: dict[tuple[object, ...], list[Record]] = {}
        self.events: list[Record] = []
        self.attachments: dict[str, str] = {}
        self.outputs: dict[str, Record] = {}  # by the path of a reply

        asked = [(row["role"], self._parts(row["part_ids"])) for row in context]
        pictures = asked.pop()[1] if context and context[-1]["kind"] == "pictures" else []
        self.messages = [{"role": role, "content": _content(parts)} for role, parts in asked]
        self.messages.append({"role": "user", "content": _content([*pictures, statement])})
        self.input = list(self.messages) if context else statement

    def add_output(self, output: Record) -> None:
        """What a program printed, or the plain text that a method returned."""
        text, about = str(self._run.text(output["text_id"])), {"path": output["path"]}
        message = {"role": "assistant", "content": text, "metadata": about | {"kind": "output"}}
        self.messages.append(message)
        choice = {"message": message, "stop_reason": "stop"}
        self.outputs[output["path"]] = {"model": output["method"], "choices": [choice]}

    def add_call(self, call: Record, results: Sequence[Record]) -> None:
        """One call to a model, and the results of the tools that its reply called."""
        about = {key: call[key] for key in ("path", "member", "strategy", "kind", "edited")}
        content = [{"type": "text", "text": str(self._run.text(call["text_id"]))}]
        if call["reasoning_id"] and (reasoning := self._run.text(call["reasoning_id"])):
            content.insert(0, {"type": "reasoning", "reasoning": str(reasoning)})
        made = [ToolCall(**orjson.loads(str(self._run.text(id)))) for id in call["call_ids"]]
        reply = {
            "role": "assistant",
            "content": content,
            "tool_calls": list(map(_tool_call, made)) or None,
            "model": call["model"],
            "metadata": about,
        }
        stop_reason = "tool_calls" if made else STOP_REASONS.get(call["finish"], "unknown")
        self.messages.append(reply)
        self.outputs[call["path"]] = {
            "model": call["model"],
            "choices": [{"message": reply, "stop_reason": stop_reason}],
            "usage": usage_of(call),
            "time": call["latency_ms"] / 1000,
        }
        when = {"timestamp": datetime.fromtimestamp(call["at"], UTC), "working_start": 0}
        event = {
            "event": "model",
            "uuid": id_of(self._digest, call["path"]),
            "model": call["model"],
            "role": call["member"],
            **self._request(call),
            "config": {},
            "output": self.outputs[call["path"]],
            "metadata": about,
        }
        self.events.append(event | when)
        for tool_call, row in zip(made, results, strict=False):  # a program's have no results
            text = str(self._run.text(row["result_id"]))
            message = _tool_message(ToolResult(tool_call.id, tool_call.name, text, row["is_error"]))
            self.messages.append(message)
            event = {"event": "tool", "uuid": id_of(self._digest, row["seq"]), "result": text}
            self.events.append(event | _tool_call(tool_call) | {"error": message["error"]} | when)

    def _request(self, call: Record) -> Record:
        parts = iter(zip(call["text_ids"], call["part_kinds"], strict=True))
        messages = []
        for role, size in call["messages"]:
            key = (role, *(some := list(islice(parts, int(size)))))
            if key not in self._sent:
                read = [read_part(kind, self._run.content(id)) for id, kind in some]
                self._sent[key] = list(self._messages(role, read))
            messages += self._sent[key]
        # Inspect's own type for parameters takes only part of JSON Schema, so they go in `options`.
        offered = (orjson.loads(str(self._run.text(id))) for id, _ in islice(parts, call["tools"]))
        tools = [
            {"name": tool.pop("name"), "description": tool.pop("description"), "options": tool}
            for tool in offered
        ]
        return {"input": messages, "tools": tools, "tool_choice": "auto" if tools else "none"}

    def _messages(self, role: str, parts: Sequence[Part]) -> Iterator[Record]:
        """Inspect has a message for each result of a tool."""
        yield from (_tool_message(part) for part in parts if isinstance(part, ToolResult))
        if role == "tool":
            return
        content = _content(parts)
        if isinstance(content, str):
            content = self._attached(content)
        else:
            content = [x | {x["type"]: self._attached(x[x["type"]])} for x in content]
        calls = [_tool_call(part) for part in parts if isinstance(part, ToolCall)]
        yield {"role": role, "content": content} | ({"tool_calls": calls} if calls else {})

    def _attached(self, value: str) -> str:
        """A text or picture that many calls send is stored in the sample once."""
        key = hash_of(value.encode()).hex()
        self.attachments[key] = value
        return f"attachment://{key}"

    def _parts(self, ids: Sequence[int]) -> list[Part]:
        return [read_part(None, self._run.content(id)) for id in ids]


def _content(parts: Sequence[Part | str]) -> str | list[Record]:
    if not any(isinstance(part, Image) for part in parts):
        return "".join([part for part in parts if isinstance(part, str)])
    return [
        {"type": "image", "image": f"data:{part.media_type};base64,{b64encode(part).decode()}"}
        if isinstance(part, Image)
        else {"type": "text", "text": str(part)}
        for part in parts
        if isinstance(part, Image | str)
    ]


def _tool_call(call: ToolCall) -> Record:
    try:
        arguments = orjson.loads(call.arguments or "{}")
    except orjson.JSONDecodeError:
        arguments = None
    named = {"id": call.id, "function": call.name}
    if isinstance(arguments, dict):
        return named | {"arguments": arguments}
    return named | {"arguments": {}, "parse_error": f"Not a JSON object: {call.arguments}"}


def _tool_message(result: ToolResult) -> Record:
    return {
        "role": "tool",
        "content": result.text,
        "tool_call_id": result.id,
        "function": result.name,
        "error": {"type": "unknown", "message": result.text} if result.is_error else None,
    }
