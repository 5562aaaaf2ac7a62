"""A loopback OpenAI-compatible server whose models follow a script.

The default script is a pure function of the request, so two runs of one experiment agree however
their calls are ordered. Problems read "What is A + B?", which lets it know the truth.
"""

import itertools
import json
import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PASSED = {"quote": "", "reason": "", "finding": "general advice", "passed": True}


def chance(*keys):
    """A number in [0, 1) that depends on the keys alone."""
    return int.from_bytes(sha256(repr(keys).encode()).digest()[:6]) / 2**48


def parts_of(message):
    content = message.get("content") or ""
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def text_of(message):
    return "".join(part.get("text", "") for part in parts_of(message))


@dataclass
class Asked:
    body: dict

    @property
    def model(self):
        return self.body["model"]

    @property
    def text(self):
        return "\n".join(map(text_of, self.body["messages"]))

    @property
    def last(self):
        return text_of(self.body["messages"][-1])

    @property
    def images(self):
        """The data URL of each picture."""
        parts = (part for message in self.body["messages"] for part in parts_of(message))
        return [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]

    @property
    def tools(self):
        """The names of the tools that the model may call now."""
        offered = [] if self.body.get("tool_choice") == "none" else self.body.get("tools", [])
        return [tool["function"]["name"] for tool in offered]

    @property
    def results(self):
        """What the model's tools have just returned. It is empty when a turn begins."""
        latest = itertools.takewhile(lambda m: m["role"] == "tool", self.body["messages"][::-1])
        return [text_of(message) for message in latest][::-1]

    @property
    def kind(self):
        """The name of a structured step, or None for a turn."""
        return self.body.get("response_format", {}).get("json_schema", {}).get("name")

    @property
    def schema(self):
        return self.body["response_format"]["json_schema"]["schema"]

    @property
    def truth(self):
        found = re.search(r"What is (\d+) \+ (\d+)\?", self.text)
        return int(found[1]) + int(found[2]) if found else 0

    def chance(self, *keys):
        return chance(self.model, self.text, *keys)

    def answers_after(self, heading):
        """The answer under each heading that matches, by the heading's label."""
        return dict(re.findall(rf"{heading}:\n.*?Answer: (\S+)", self.text, re.DOTALL))


@dataclass
class Status:
    code: int
    message: str = "scripted failure"


@dataclass
class Cut:
    text: str


@dataclass
class Thought:
    reasoning: str
    text: str


@dataclass
class Call:
    """A reply that calls a tool. A list is parallel calls. Text arguments go as written."""

    name: str
    arguments: dict | str


def using(tool, arguments):
    """A script in which whoever has the tool calls it once a turn, and answers with its result.

    `arguments` is a function of the request.
    """

    def script(asked):
        if asked.results:
            return f"The tool says so.\nAnswer: {asked.results[-1].strip()}"
        return Call(tool, arguments(asked)) if tool in asked.tools else None

    return script


def solve(asked, skill=0.6):
    miss = 0 if asked.chance("right") < skill else 1 + int(asked.chance("miss") * 2)
    return f"Adding carefully, attempt {asked.chance():.6f}.\nAnswer: {asked.truth + miss}"


def mutate(asked):
    offer = asked.schema["properties"]["candidates"]
    fields = offer["items"]["properties"]
    agents, parents = fields["writer"]["enum"][1:], fields["parent"]["enum"]

    def candidate(i):
        phase = {
            "participants": agents[: 2 + int(asked.chance("who", i) * 2)],
            "rounds": 1,
            "flow": "summary" if asked.chance("flow", i) < 0.2 else "local",
            "instruction": f"Check step {int(asked.chance('step', i) * 1000)}.",
            "member_instructions": [],
        }
        return {
            "diagnosis": "Nobody checked the carry.",
            "lesson": "Check.",
            "parent": parents[int(asked.chance("parent", i) * len(parents))],
            "name": "Check Steps",
            "norms": "Trust nothing.",
            "roles": [{"agent": agents[0], "text": "Doubt."}],
            "phases": [phase],
            "writer": "default",
        }

    return {"candidates": [candidate(i) for i in range(offer["maxItems"])]}


def verdict(asked, choice=None):
    """By default, a judge that knows the truth."""
    answers = asked.answers_after(r"Candidate (C\d+)")
    labels = asked.schema["properties"]["choice"]["enum"]
    right = [label for label in labels if answers.get(label) == str(asked.truth)]
    reviews = {
        label: {"check": "Added again.", "defects": [] if label in right else ["bad sum"]}
        for label in labels
    }
    return {"reviews": reviews, "reason": "It adds up.", "choice": choice or (right or labels)[0]}


def prefer(asked):
    right = asked.answers_after("Solution ([AB])").get("B") == str(asked.truth)
    return {"reason": "It adds up.", "choice": "B" if right else "A"}


def audit(asked):
    passed = asked.chance() < 0.85
    return {
        "quote": "",
        "finding": "general advice" if passed else "leak",
        "reason": "Nothing leaks." if passed else "It names the sum.",
        "passed": passed,
    }


def label(asked):
    """Yes where any turn was wrong, citing the first such."""
    wrong = re.search(r"\[Turn (\d+):.*\(wrong\)\]", asked.text)
    first, second, *_ = asked.schema["properties"]["label"]["enum"]
    turn = int(wrong[1]) if wrong else 1
    return {"reason": "I read it.", "turn": turn, "label": first if wrong else second}


def grade(asked):
    return {"reason": "I read it.", "correct": f"Answer: {asked.truth}" in asked.text}


def default_script(asked):
    steps = {"mutations": mutate, "audit": audit, "verdict": verdict, "preference": prefer}
    steps |= {"label": label, "grade": grade}
    return steps.get(asked.kind, solve)(asked)


def never_the_same():
    """A script like the default, but whose every reply is a fresh draw, as a real model's is."""
    draws = itertools.count()

    def script(asked):
        if asked.kind:
            return default_script(asked)
        number = next(draws)
        miss = 0 if chance(number) < 0.6 else 1 + int(chance(number, "miss") * 2)
        return f"Attempt {number}.\nAnswer: {asked.truth + miss}"

    return script


class Server(ThreadingHTTPServer):
    """Set `script` to a function of the request. Where that returns None, the default answers."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script = default_script
        self.delay = lambda asked: 0
        self.serves = {}  # the model that answers, where it is not the one asked for
        self.asked = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        with suppress(ConnectionError):  # tests kill their clients
            raise

    def of_kind(self, kind):
        return [asked for asked in self.asked if asked.kind == kind]

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        raw = self.rfile.read(length := int(self.headers["content-length"]))
        if len(raw) < length:
            return
        asked = Asked(json.loads(raw))
        self.server.asked.append(asked)
        time.sleep(self.server.delay(asked))
        reply = self.server.script(asked)
        code, body = wire(default_script(asked) if reply is None else reply, asked)
        if asked.model in self.server.serves:
            body["model"] = self.server.serves[asked.model]
        data = json.dumps(body).encode()
        head = f"HTTP/1.1 {code} X\r\ncontent-type: application/json\r\ncontent-length: {len(data)}"
        self.wfile.write(f"{head}\r\n\r\n".encode() + data)

    def log_message(self, *_):
        pass


def wire(reply, asked):
    if isinstance(reply, Status):
        return reply.code, {"error": {"message": reply.message}}
    if isinstance(reply, Call):
        reply = [reply]
    if isinstance(reply, list) and reply and isinstance(reply[0], Call):
        calls = [wire_call(call, asked.chance(n)) for n, call in enumerate(reply)]
        finish, text = "tool_calls", json.dumps(calls)
        message = {"role": "assistant", "content": None, "tool_calls": calls}
    else:
        finish = "length" if isinstance(reply, Cut) else "stop"
        text = as_text(reply.text if isinstance(reply, Cut | Thought) else reply)
        message = {"role": "assistant", "content": text}
    if isinstance(reply, Thought):
        message["reasoning_content"] = reply.reasoning
    return 200, {
        "model": asked.model,
        "choices": [{"message": message, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": len(asked.text) // 4,
            "completion_tokens": max(1, len(text) // 4),
        },
    }


def wire_call(call, draw):
    function = {"name": call.name, "arguments": as_text(call.arguments)}
    return {"id": f"call_{int(draw * 2**32):08x}", "type": "function", "function": function}


def as_text(value):
    return value if isinstance(value, str) else json.dumps(value)
