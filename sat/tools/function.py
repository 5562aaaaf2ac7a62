"""A typed Python function as a tool."""

import asyncio
import inspect
from collections.abc import Awaitable
from functools import partial
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_json

from ledger.errors import BadInput
from sat.core.code import Code, Function, closes_over_variables, describe
from sat.core.pending import Faulted
from sat.providers.exchange import ToolDefinition
from sat.tools.background import in_thread, on_tools_loop
from sat.tools.errors import ToolError
from sat.tools.tool import ToolOutput, answer_within


class FunctionTool:
    def __init__(self, name: str, code: Code, timeout_s: float | None) -> None:
        function, self.revision = code
        self.is_reusable = not closes_over_variables(function)
        self._function, self._timeout_s = function, timeout_s
        description = inspect.getdoc(function.func if isinstance(function, partial) else function)
        if not description:
            raise BadInput(f"tools.{name}: add a docstring. It tells the model what the tool does.")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise BadInput(f"tools.{name}: a tool must return its result, and not yield it.")
        try:
            self._parameters = _parameters_of(function)
            schema = self._parameters.model_json_schema(schema_generator=_SchemaWithoutTitles)
        except Exception as error:  # annotations are the user's code, and may raise anything
            raise BadInput(
                f"tools.{name}: a model cannot be told its parameters: {describe(error)}. "
                "Give each a name and a type that JSON can hold, such as `query: str`."
            ) from None
        del schema["title"]
        self.definition = ToolDefinition(name, description, schema)

    async def call(self, arguments: str) -> ToolOutput:
        return await answer_within(self._timeout_s, self.definition.name, self._call(arguments))

    async def _call(self, arguments: str) -> ToolOutput:
        try:
            return await self._validate_and_run(arguments)
        except ToolError as error:
            return ToolOutput(str(error), is_error=True)
        except Faulted:
            raise
        except (Exception, SystemExit) as error:
            raise Faulted(
                f"The tool {self.definition.name!r} raised {describe(error)}. Mend it if need be, "
                "then run again. To send the model an error, raise sat.tools.ToolError."
            ) from None

    async def _validate_and_run(self, arguments: str) -> ToolOutput:
        try:
            given = self._parameters.model_validate_json(arguments.strip() or "{}")
        except ValidationError as error:
            faults = (": ".join([*map(str, each["loc"]), each["msg"]]) for each in error.errors())
            raise ToolError(f"Invalid arguments. {'; '.join(faults)}") from None
        values = {field.removeprefix("p_"): value for field, value in given}
        result = await in_thread(partial(self._function, **values))
        if inspect.isawaitable(result):
            result = await asyncio.wrap_future(on_tools_loop(_without_exit(result)))
        return ToolOutput(result if isinstance(result, str) else _as_json(result))


def _parameters_of(function: Function) -> type[BaseModel]:
    """Fields get a prefix, since pydantic keeps names such as `json` and `schema` for itself."""
    fields: dict[str, Any] = {}
    bound = function.keywords if isinstance(function, partial) else {}
    for name, parameter in inspect.signature(function, eval_str=True).parameters.items():
        if name in bound:
            continue
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(f"{name} is {parameter.kind.description}")
        if parameter.annotation is parameter.empty:
            raise TypeError(f"{name} has no type")
        default = ... if parameter.default is parameter.empty else parameter.default
        fields[f"p_{name}"] = Annotated[parameter.annotation, Field(alias=name)], default
    return create_model("Parameters", __config__=ConfigDict(extra="forbid"), **fields)


class _SchemaWithoutTitles(GenerateJsonSchema):
    """A title only repeats a parameter's name, and would be paid for in every request."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


async def _without_exit(result: Awaitable[object]) -> object:
    """`sys.exit` in a task would stop the loop that all tools share."""
    try:
        return await result
    except SystemExit as error:
        raise RuntimeError(f"sys.exit({error.code!r})") from None


def _as_json(value: object) -> str:
    """NumPy's values become lists and numbers, and any other unknown object becomes its text."""
    return to_json(
        value, fallback=lambda v: v.tolist() if hasattr(v, "tolist") else str(v)
    ).decode()
