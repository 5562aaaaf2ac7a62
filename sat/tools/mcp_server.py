"""The tools of an MCP server, over stdio or HTTP. This needs the optional `mcp` package."""

import asyncio
import json
import logging
import math
import os
import re
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple, TextIO, cast

import httpx2
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client
from pydantic_core import from_json

from ledger.errors import BadInput
from sat.core.code import describe, revision
from sat.core.commands import command_revision
from sat.core.pending import Faulted
from sat.core.secrets import scrub
from sat.experiment.spec import Experiment
from sat.providers.exchange import ToolDefinition
from sat.providers.model import Model
from sat.tools.settings import McpServer
from sat.tools.tool import ToolOutput, answer_within
from sat.tools.variables import without_model_keys

_START_S = 120  # npx and uvx may first have to download the server

# Otherwise the package prints tracebacks for faults that are reported here in a sentence.
logging.getLogger("mcp").addHandler(logging.NullHandler())


class McpConnection(NamedTuple):
    client: Client
    portal: BlockingPortal  # to the thread whose event loop the client lives on
    offered: list[types.Tool]
    revision: str
    resources: ExitStack


# The cells of a sweep are open together, and share one process of each server.
_connections: dict[tuple[str, Path], McpConnection] = {}
_users: Counter[tuple[str, Path]] = Counter()


class McpTool:
    is_reusable = True

    def __init__(self, connection: McpConnection, offered: types.Tool, timeout_s: float) -> None:
        self._connection, self._name, self._timeout_s = connection, offered.name, timeout_s
        name = re.sub(r"[./]", "_", offered.name)  # MCP allows these, and providers do not
        self.definition = ToolDefinition(name, offered.description or name, offered.input_schema)
        self.revision = revision(connection.revision, [json.dumps(asdict(self.definition))])

    async def call(self, arguments: str) -> ToolOutput:
        try:
            given = from_json(arguments.strip() or "{}", allow_inf_nan=False)
        except ValueError:
            given = None
        if not isinstance(given, dict):
            return ToolOutput("Invalid arguments. They must be a JSON object.", is_error=True)
        call = asyncio.wrap_future(self._connection.portal.start_task_soon(self._call, given))
        return await answer_within(self._timeout_s, self.definition.name, call)

    async def _call(self, arguments: dict[str, object]) -> ToolOutput:
        try:
            # `call` keeps the time, so the client's limit for starting up is lifted.
            result = await self._connection.client.call_tool(self._name, arguments, math.inf)
        except Exception as error:
            if isinstance(error, MCPError) and error.code == types.INVALID_PARAMS:
                return ToolOutput(error.message, is_error=True)
            raise Faulted(
                f"The MCP server of the tool {self.definition.name!r} failed: {_cause(error)}. "
                "Check the server, then start sat again."
            ) from None
        text = "\n".join(map(_as_text, result.content))
        if not text and result.structured_content is not None:
            text = json.dumps(result.structured_content, ensure_ascii=False)
        return ToolOutput(text, bool(result.is_error))


@contextmanager
def open_server(
    key: str, server: McpServer, experiment: Experiment, folder: Path
) -> Iterator[list[McpTool]]:
    """The server's tools. A server that this starts is stopped when the block ends."""
    which = server.model_dump_json(), folder.resolve()
    if which not in _connections:
        _connections[which] = _open(key, server, folder, [*experiment.all_models.values()])
    connection = _connections[which]
    _users[which] += 1
    try:
        yield [McpTool(connection, tool, experiment.tool_timeout_s) for tool in connection.offered]
    finally:
        _users[which] -= 1
        if not _users[which]:
            _connections.pop(which).resources.close()


def _open(key: str, server: McpServer, folder: Path, models: list[Model]) -> McpConnection:
    if unset := [variable for variable in server.headers_env.values() if not os.getenv(variable)]:
        raise BadInput(f"{key}.headers_env: {unset[0]} is not set. Set it, or put it in .env.")
    with ExitStack() as stack:
        stderr = stack.enter_context(TemporaryFile("a+", encoding="utf-8", errors="replace"))
        portal = stack.enter_context(start_blocking_portal())
        try:
            connecting = _connect(server, folder, models, cast(TextIO, stderr))
            client, offered = stack.enter_context(portal.wrap_async_context_manager(connecting))
        except Exception as error:
            stderr.seek(0)
            said = " ".join(scrub(stderr.read()).split())[-300:]
            raise BadInput(
                f"{key}: the MCP server did not answer: {_cause(error)}. Check its command or "
                f"address.{f' It printed: {said}' if said else ''}"
            ) from None
        if not offered:
            raise BadInput(f"{key}: the MCP server has no tools. Remove it from the members.")
        code = server.mcp if isinstance(server.mcp, str) else command_revision(server.mcp, folder)
        return McpConnection(client, portal, offered, code, stack.pop_all())


@asynccontextmanager
async def _connect(
    server: McpServer, folder: Path, models: list[Model], stderr: TextIO
) -> AsyncIterator[tuple[Client, list[types.Tool]]]:
    async with AsyncExitStack() as stack:
        if isinstance(server.mcp, str):
            headers = {name: os.environ[each].strip() for name, each in server.headers_env.items()}
            http = httpx2.AsyncClient(headers=headers, timeout=None)  # tool_timeout_s limits calls
            await stack.enter_async_context(http)
            transport = streamable_http_client(
                server.mcp, http_client=http, keep_open_on_network_error=True
            )
        else:
            command, *arguments = server.mcp
            variables = without_model_keys(models)
            started = StdioServerParameters(
                command=command, args=arguments, env=variables, cwd=folder
            )
            transport = stdio_client(started, stderr)
        client = await stack.enter_async_context(Client(transport, read_timeout_seconds=_START_S))
        pages = [await client.list_tools()]
        while cursor := pages[-1].next_cursor:
            pages.append(await client.list_tools(cursor=cursor))
        # Sorted, so that requests to models do not depend on the server's order.
        yield client, sorted((tool for page in pages for tool in page.tools), key=lambda t: t.name)


def _as_text(block: types.ContentBlock) -> str:
    if isinstance(block, types.ResourceLink):
        return f"{block.name}: {block.uri}"
    content = block.resource if isinstance(block, types.EmbeddedResource) else block
    return getattr(content, "text", f"[{block.type} left out: a tool can return only text]")


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return scrub.brief(str(error).rstrip(".")) or describe(error)
