"""A loopback OpenAI-compatible server whose replies are prose that does not repeat."""

import argparse
import asyncio
import contextlib
import json
import random
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, count, groupby, islice
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

# Public model replies, if they are kept beside the checkout. Otherwise Python's own manual serves.
GRADED = Path(__file__).resolve().parents[4] / "shared" / "data" / "graded"
MARKUP = re.compile(r"\\boxed|</?think>")  # a client would act on these
SWAPPABLE = re.compile(r"((?<![\\\w])[a-z]{2,}|[0-9])")
SSE_DELTA_CHARS = 64
TOOL_CALLS = 4
PREPARED_CHARS = 5_000_000  # made before listening, so that no client waits for text


def load_corpus() -> tuple[str, list[str]]:
    """Return the corpus's name and its distinct passages."""
    texts: list[str] = []
    for path in sorted(GRADED.glob("*.jsonl")):
        with path.open("rb") as lines:
            for line in lines:
                with contextlib.suppress(ValueError, KeyError):
                    responses = json.loads(line)["responses"].values()
                    texts += [r["text"] for r in responses if r.get("text")]
    name = "graded" if texts else "pydoc"
    texts = texts or [s for t in topics.values() for s in re.split(r"(?<=\.)\s", t)]
    return name, list(dict.fromkeys(MARKUP.sub("", text) for text in texts))


def reword(passages: list[str], rng: random.Random) -> Iterator[str]:
    """Swap words and digits for others of the same length and about as common."""
    split = [SWAPPABLE.split(passage) for passage in passages]
    counts = Counter(word for parts in split for word in parts[1::2])
    ranked = sorted(counts, key=lambda w: (w.isdigit(), len(w), -counts[w]))
    swap: dict[str, str] = {}
    for _, group in groupby(ranked, lambda w: (w.isdigit(), len(w))):
        while words := list(islice(group, 10)):
            swap.update(zip(words, rng.sample(words, len(words)), strict=True))
    for parts in split:
        parts[1::2] = [swap[word] for word in parts[1::2]]
        yield "".join(parts)


def replies(passages: list[str], chars: int) -> Iterator[str]:
    """Deal out the shuffled corpus; once it is used up, reworded copies of it.

    Plain repeats would flatter any compressor with a long window.
    """
    rng, rest = random.Random(1), ""
    rng.shuffle(passages)
    copies = chain.from_iterable(reword(passages, rng) for _ in count())
    for passage in chain(passages, copies):
        rest += passage + "\n"
        while len(rest) >= chars:
            text, rest = rest[:chars].strip(), rest[chars:]
            yield f"{text}\n\nThe answer is \\boxed{{{rng.randrange(5)}}}"


def response(status: str, body: Any, kind: str = "application/json") -> bytes:
    data = (body if isinstance(body, str) else json.dumps(body)).encode()
    head = f"HTTP/1.1 {status}\r\ncontent-type: {kind}\r\ncontent-length: {len(data)}"
    return head.encode() + b"\r\n\r\n" + data


def error(status: str) -> bytes:
    return response(status, {"error": {"message": status}})


def tool_calls(request: Any, number: int) -> list[Any]:
    """A model with a tool calls it in each of its first replies, and then answers."""
    made = sum(message["role"] == "tool" for message in request["messages"])
    if not request.get("tools") or made >= TOOL_CALLS:
        return []
    function = {"name": "look_up", "arguments": json.dumps({"crate": made, "depot": "north"})}
    return [{"id": f"call_{number}", "type": "function", "function": function}]


class Mock:
    def __init__(self, latency: float, chars: int) -> None:
        name, passages = load_corpus()
        self.latency = latency
        stream = replies(passages, chars)
        self.replies = chain(list(islice(stream, PREPARED_CHARS // chars)), stream)
        self.in_flight = 0
        self.stats: dict[str, Any] = {
            "calls": 0,
            "reply_bytes": 0,
            "request_bytes": 0,
            "peak_in_flight": 0,
            "corpus": name,
            "corpus_bytes": sum(len(p.encode()) for p in passages),
        }

    async def chat(self, body: bytes) -> bytes:
        try:
            request = json.loads(body)
            model = request["model"]
        except (ValueError, KeyError, TypeError):
            return error("400 Bad Request")
        stats = self.stats
        self.in_flight += 1
        stats["peak_in_flight"] = max(stats["peak_in_flight"], self.in_flight)
        await asyncio.sleep(self.latency)
        self.in_flight -= 1
        calls = tool_calls(request, stats["calls"])
        text = "" if calls else next(self.replies)
        stats["calls"] += 1
        stats["reply_bytes"] += len(text.encode())
        stats["request_bytes"] += len(body)

        base = {"id": f"chatcmpl-{stats['calls']}", "created": 1, "model": model}
        usage = {"prompt_tokens": len(body) // 4, "completion_tokens": len(text) // 4}
        usage["total_tokens"] = sum(usage.values())
        if not request.get("stream"):
            message = {"role": "assistant", "content": text}
            if calls:
                message["tool_calls"] = calls
            finish = "tool_calls" if calls else "stop"
            choice = {"index": 0, "message": message, "finish_reason": finish}
            base |= {"object": "chat.completion", "choices": [choice], "usage": usage}
            return response("200 OK", base)

        def event(choices: list[Any], **extra: Any) -> str:
            chunk = {**base, "object": "chat.completion.chunk", "choices": choices}
            return f"data: {json.dumps(chunk | extra)}\n\n"

        def delta(finish: str | None = None, **fields: str) -> str:
            return event([{"index": 0, "delta": fields, "finish_reason": finish}])

        events = [delta(role="assistant", content="")]
        for start in range(0, len(text), SSE_DELTA_CHARS):
            events.append(delta(content=text[start : start + SSE_DELTA_CHARS]))
        events += [delta("stop"), event([], usage=usage), "data: [DONE]\n\n"]
        return response("200 OK", "".join(events), "text/event-stream")

    async def route(self, head: bytes, body: bytes) -> bytes:
        if head.startswith(b"post /v1/chat/completions "):
            return await self.chat(body)
        if head.startswith(b"get /v1/models "):
            models = [{"id": f"m{i}", "object": "model"} for i in (1, 2, 3)]
            return response("200 OK", {"object": "list", "data": models})
        if head.startswith(b"get /stats "):
            return response("200 OK", self.stats)
        return error("404 Not Found")

    async def connection(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(EOFError, OSError):
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                if b"\ntransfer-encoding:" in head:
                    writer.write(error("411 Length Required"))
                    return
                length = re.search(rb"\ncontent-length:\s*(\d+)", head)
                body = await reader.readexactly(int(length[1]) if length else 0)
                writer.write(await self.route(head, body))
                if b"\nconnection: close" in head:
                    return


async def serve(mock: Mock, port: int) -> None:
    server = await asyncio.start_server(mock.connection, "127.0.0.1", port, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=0, help="0 picks one; printed")
    parser.add_argument("--latency", type=float, default=0.0, metavar="SECONDS")
    parser.add_argument("--chars", type=int, default=2000, help="length of a reply")
    args = parser.parse_args()
    if args.chars < 1:
        parser.error("--chars must be positive")
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(serve(Mock(args.latency, args.chars), args.port))


if __name__ == "__main__":
    main()
