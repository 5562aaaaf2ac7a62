"""A loopback server that speaks OpenAI's, Anthropic's and Gemini's APIs, batches included.

Its models follow `script`, as in `scripted.py`. A batch runs when it is first looked at.
"""

import asyncio
import json
import socket
import tempfile
import threading
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime

from aiohttp import web

from tests.scripted import Asked, Call, Status, default_script

PAGE = 2  # small, so that listings need paging
SIGNATURE = "c2lnbmVk"
PATHS = {"openai": "/v1", "anthropic": "/v1", "gemini": "/v1beta"}


@dataclass
class Job:
    id: str
    provider: str
    label: str | None
    model: str | None
    ids: list[str]
    lines: object  # a file of [id, request]
    created: float = field(default_factory=time.time)
    state: str = "running"
    results: object = None  # a file in the provider's format


def as_chat(provider, model, body):
    """Any provider's request, in the shape that scripts read."""
    if provider == "gemini":
        system = (
            [{"role": "system", **body["systemInstruction"]}] if "systemInstruction" in body else []
        )
        turns = [*system, *body["contents"]]
        messages = [{"role": t["role"], "content": t["parts"]} for t in turns]
        schema = body["generationConfig"].get("responseJsonSchema")
    elif provider == "anthropic":
        system = [{"role": "system", "content": body["system"]}] if "system" in body else []
        messages = [*system, *body["messages"]]
        schema = body.get("output_config", {}).get("format", {}).get("schema")
    else:
        messages = body.get("messages") or body["input"]
        named = body.get("response_format", {}).get("json_schema")
        schema = (named or body.get("text", {}).get("format", {})).get("schema")
    chat = {"model": model or body["model"], "messages": [m for x in messages for m in plain(x)]}
    if tools := body.get("tools"):
        declared = tools[0].get("functionDeclarations", tools)
        chat["tools"] = [{"function": tool.get("function", tool)} for tool in declared]
        choice = json.dumps(body.get("tool_choice") or body.get("toolConfig"))
        chat["tool_choice"] = "none" if "none" in choice.lower() else "auto"
    if schema:
        signs = {"candidates": "mutations", "passed": "audit", "reviews": "verdict"}
        name = next((signs[key] for key in signs if key in schema["properties"]), "preference")
        chat["response_format"] = {"json_schema": {"name": name, "schema": schema}}
    return Asked(chat)


def plain(message):
    """Chat messages, with the text, pictures and tool results of any provider's message."""
    if "role" not in message:  # an item of the Responses API
        is_result = "output" in message
        return [{"role": "tool" if is_result else "assistant", "content": message.get("output")}]
    role, content = message["role"].replace("model", "assistant"), message["content"] or ""
    if isinstance(content, str):
        return [{"role": role, "content": content}]
    results, pictures = [], []
    for part in content:
        match part:
            case {"type": "tool_result", "content": result}:
                results.append(result)
            case {"functionResponse": {"response": response}}:
                results += response.values()
            case {"image_url": {"url": url}} | {"image_url": url}:
                pictures.append(url)
            case {"source": {"media_type": kind, "data": data}}:
                pictures.append(f"data:{kind};base64,{data}")
            case {"inlineData": {"mimeType": kind, "data": data}}:
                pictures.append(f"data:{kind};base64,{data}")
    said = text = "".join(part.get("text", "") for part in content)
    if pictures:
        shown = [{"type": "image_url", "image_url": {"url": url}} for url in pictures]
        said = [{"type": "text", "text": text}, *shown]
    return [{"role": "tool", "content": r} for r in results] or [{"role": role, "content": said}]


def with_calls(body, calls):
    """Any provider's reply, changed to one that calls tools after reasoning which it signs."""
    numbered = [(f"c{n}", call.name, call.arguments) for n, call in enumerate(calls)]
    if "candidates" in body:
        parts = [{"functionCall": {"name": name, "args": args}} for _, name, args in numbered]
        parts[0]["thoughtSignature"] = SIGNATURE
        body["candidates"][0]["content"]["parts"] = parts
    elif "content" in body:
        body["stop_reason"] = "tool_use"
        body["content"] = [{"type": "thinking", "thinking": "Hm", "signature": SIGNATURE}] + [
            {"type": "tool_use", "id": id, "name": name, "input": args}
            for id, name, args in numbered
        ]
    elif "output" in body:
        reasoning = {"type": "reasoning", "id": "r", "summary": [], "encrypted_content": SIGNATURE}
        body["output"] = [reasoning] + [
            {"type": "function_call", "call_id": id, "name": name, "arguments": json.dumps(args)}
            for id, name, args in numbered
        ]
    else:
        written = [
            {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(x)}}
            for id, name, x in numbered
        ]
        message = {"content": None, "reasoning_content": SIGNATURE, "tool_calls": written}
        body["choices"] = [{"message": message, "finish_reason": "tool_calls"}]
    return body


def reply_body(provider, request, model, text, tokens):
    """`tokens` counts fresh input, cache reads, cache writes and output."""
    fresh, read, written, output = tokens
    prompt = fresh + read + written
    details = {"cached_tokens": read, "cache_write_tokens": written}
    if provider == "gemini":
        candidate = {"content": {"parts": [{"text": text}]}, "finishReason": "STOP"}
        usage = {"promptTokenCount": prompt, "cachedContentTokenCount": read}
        return {
            "candidates": [candidate],
            "usageMetadata": usage | {"candidatesTokenCount": output},
        }
    if provider == "anthropic":
        usage = {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
        return {
            **{"id": "m", "type": "message", "role": "assistant", "model": model},
            **{"content": [{"type": "text", "text": text}], "stop_reason": "end_turn"},
            "usage": usage | {"input_tokens": fresh, "output_tokens": output},
        }
    served = {"model": model, "service_tier": request.get("service_tier", "default")}
    if "input" in request:
        message = {"type": "message", "content": [{"type": "output_text", "text": text}]}
        usage = {"input_tokens": prompt, "output_tokens": output, "input_tokens_details": details}
        return served | {"status": "completed", "output": [message], "usage": usage}
    usage = {"prompt_tokens": prompt, "completion_tokens": output, "prompt_tokens_details": details}
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    return served | {"choices": [choice], "usage": usage}


def result_line(provider, id, status, body):
    """A status of None means that the line was never run."""
    if provider == "openai":
        response = status and {"status_code": status, "request_id": "r", "body": body}
        error = None if status else {"code": "batch_expired", "message": "Expired."}
        return {"id": "r", "custom_id": id, "response": response, "error": error}
    if provider == "gemini":
        error = {"code": 3 if status == 400 else 13, **body["error"]} if status != 200 else None
        return {"metadata": {"key": id}, **({"error": error} if error else {"response": body})}
    if status in (None, 200):
        result = {"type": "succeeded", "message": body} if status else {"type": "expired"}
    else:
        error = {"type": "invalid_request_error" if status == 400 else "api_error", **body["error"]}
        result = {"type": "errored", "error": {"type": "error", "error": error}}
    return {"custom_id": id, "result": result}


def spooled(values):
    file = tempfile.SpooledTemporaryFile(2**16)  # noqa: SIM115
    file.writelines(json.dumps(value).encode() + b"\n" for value in values)
    return file


def unspooled(file):
    file.seek(0)
    return map(json.loads, file)


class Hosted:
    def __init__(self):
        self.script = default_script
        self.meter = lambda provider, request, asked, text, batched: (
            (len(asked.text) // 4, 0, 0, max(1, len(text) // 4))
        )
        self.fate = lambda job: "completed"  # or running, failed, expired, cancelled or partial
        self.refusal = lambda job: None  # a status with which to turn a batch away
        self.before = self.after = lambda request: None  # may return a response in its place
        self.jobs, self.files, self.direct = {}, {}, 0

    def member(self, name, provider, **keys):
        url = self.origin + PATHS.get(provider, "/v1")
        return {"name": name, "model": f"m-{name}", "provider": provider, "base_url": url} | keys

    def answer(self, provider, model, request, batched):
        asked = as_chat(provider, model, request)
        reply = self.script(asked)
        if isinstance(reply, Status):
            return reply.code, {"error": {"message": reply.message}}
        reply = default_script(asked) if reply is None else reply
        if asked.results and SIGNATURE not in json.dumps(request):
            return 400, {"error": {"message": "The signed reasoning was not sent back."}}
        reply = [reply] if isinstance(reply, Call) else reply
        text = reply if isinstance(reply, str) else json.dumps(reply, default=vars)
        tokens = self.meter(provider, request, asked, text, batched)
        body = reply_body(provider, request, asked.model, text, tokens)
        calls_tools = isinstance(reply, list) and reply and isinstance(reply[0], Call)
        return 200, with_calls(body, reply) if calls_tools else body

    def create(self, provider, label, model, lines):
        file = spooled(lines)
        ids = [id for id, _ in unspooled(file)]
        job = Job(f"b{len(self.jobs)}", provider, label, model, ids, file)
        status = self.refusal(job)
        if status and (provider, status) != ("openai", 429):
            return web.json_response({"error": {"message": "Not now."}}, status=status)
        if status:  # OpenAI accepts it, and then fails it
            job.state = "crowded"
        self.jobs[job.id] = job
        return web.json_response(self.describe(job))

    def advance(self, job):
        """Results come last first. A batch that ends badly has run only every other line."""
        if job.state == "running":
            job.state = self.fate(job)
            if job.state not in ("running", "failed"):
                job.results = spooled(reversed(list(self.results(job))))
        return job

    def results(self, job):
        for number, (id, request) in enumerate(unspooled(job.lines)):
            if job.state == "completed" or number % 2:
                yield result_line(
                    job.provider, id, *self.answer(job.provider, job.model, request, True)
                )
            elif job.state != "partial" and job.provider != "gemini":
                yield result_line(job.provider, id, None, None)

    def describe(self, job):
        state = {"partial": "completed", "crowded": "failed"}.get(job.state, job.state)
        created = datetime.fromtimestamp(job.created, UTC).isoformat()
        if job.provider == "gemini":
            name = "BATCH_STATE_" + state.replace("completed", "succeeded").upper()
            metadata = {"displayName": job.label, "state": name, "createTime": created}
            if job.results:
                lines = {"inlinedResponses": list(unspooled(job.results))}
                metadata["output"] = {"inlinedResponses": lines}
            return {"name": f"batches/{job.id}", "metadata": metadata}
        if job.provider == "anthropic":
            counts = dict.fromkeys(["processing", "succeeded", "errored", "canceled", "expired"], 0)
            running, url = state == "running", f"{self.origin}/v1/messages/batches/{job.id}/results"
            return {
                **{"id": job.id, "type": "message_batch"},
                **{"created_at": created, "expires_at": created},
                "processing_status": "in_progress" if running else "ended",
                "request_counts": counts | {"processing" if running else "succeeded": len(job.ids)},
                "results_url": None if running else url,
            }
        code = "token_limit_exceeded" if job.state == "crowded" else "invalid_request"
        return {
            **{"id": job.id, "object": "batch", "created_at": int(job.created)},
            **{
                "endpoint": "/v1/chat/completions",
                "input_file_id": "f",
                "completion_window": "24h",
            },
            "status": state.replace("running", "in_progress"),
            "metadata": {"label": job.label},
            "errors": {"data": [{"code": code, "message": "No."}]} if state == "failed" else None,
            "output_file_id": job.results and f"out-{job.id}",
            "error_file_id": job.results and f"err-{job.id}",
        }

    def page(self, provider, after):
        jobs = [job for job in reversed(self.jobs.values()) if job.provider == provider]
        start = [job.id for job in jobs].index(after) + 1 if after else 0
        page, more = jobs[start : start + PAGE], len(jobs) > start + PAGE
        listed = [self.describe(self.advance(job)) for job in page]
        last = page[-1].id if page else None
        if provider == "gemini":
            return {"operations": listed} | ({"nextPageToken": last} if more else {})
        return {"object": "list", "data": listed, "has_more": more, "last_id": last}

    async def route(self, request):
        query, path = request.query, request.path.replace(":", "/").split("/")[2:]
        match request.method, *path:
            case "POST", "files":
                form, id = await request.post(), f"f{len(self.files)}"
                assert form["purpose"] == "batch" and form["file"].filename.endswith(".jsonl")
                self.files[id] = spooled(map(json.loads, form["file"].file))
                return {"id": id, "object": "file", "purpose": "batch"}
            case "POST", "batches":
                body = await request.json()
                lines = (
                    (x["custom_id"], x["body"])
                    for x in unspooled(self.files[body["input_file_id"]])
                )
                return self.create("openai", body["metadata"]["label"], None, lines)
            case "POST", "messages", "batches":
                lines = [(x["custom_id"], x["params"]) for x in (await request.json())["requests"]]
                return self.create("anthropic", None, None, lines)
            case "POST", "models", model, "batchGenerateContent":
                batch = (await request.json())["batch"]
                inline = batch["inputConfig"]["requests"]["requests"]
                lines = [(x["metadata"]["key"], x["request"]) for x in inline]
                return self.create("gemini", batch["displayName"], model, lines)
            case "POST", *_:
                provider = {"messages": "anthropic", "models": "gemini"}.get(path[0], "openai")
                model = path[1] if provider == "gemini" else None
                self.direct += 1
                status, body = self.answer(provider, model, await request.json(), False)
                return web.json_response(body, status=status)
            case "GET", "batches":
                provider = "gemini" if "beta" in request.path else "openai"
                return self.page(provider, query.get("after") or query.get("pageToken"))
            case "GET", "messages", "batches":
                return self.page("anthropic", query.get("after_id"))
            case "GET", "messages", "batches", id, "results":
                return lines_of(unspooled(self.jobs[id].results or spooled([])))
            case "GET", "files", file, "content":
                kind, _, id = file.partition("-")
                return lines_of(
                    line
                    for line in unspooled(self.jobs[id].results)
                    if (kind == "out") == ((line["response"] or {}).get("status_code") == 200)
                )
            case "GET", *_, id if id in self.jobs:
                return self.describe(self.advance(self.jobs[id]))
        return web.json_response({"error": {"message": "Not found."}}, status=404)

    async def handle(self, request):
        if (response := self.before(request)) is None:
            response = await self.route(request)
        response = web.json_response(response) if isinstance(response, dict) else response
        instead = self.after(request)
        return response if instead is None else instead

    def __enter__(self):
        listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        self.origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        app = web.Application(client_max_size=2**29)
        app.router.add_route("*", "/{path:.*}", self.handle)
        self.loop, self.runner = asyncio.new_event_loop(), web.AppRunner(app, access_log=None)
        self.loop.run_until_complete(self.runner.setup())
        self.loop.run_until_complete(web.SockSite(self.runner, listener).start())
        threading.Thread(target=self.loop.run_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self.runner.cleanup(), self.loop).result()
        self.loop.call_soon_threadsafe(self.loop.stop)


def lines_of(values):
    return web.Response(
        text="".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)
    )
