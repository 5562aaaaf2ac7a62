"""The viewer's addresses: writing one, and handing one's parameters to a function."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import urlencode

from ledger.errors import BadInput


class Redirect(NamedTuple):
    address: str


def address(page: str, /, **parameters: object) -> str:
    query = urlencode({key: value for key, value in parameters.items() if value is not None})
    return f"/{page}?{query}" if query else f"/{page}"


def call(route: Callable[..., Any], subject: object, parameters: dict[str, str]) -> Any:
    try:
        inspect.signature(route).bind(subject, **parameters)
    except TypeError as error:
        raise BadInput(f"The address is not as it should be: {error}.") from None
    return route(subject, **parameters)
