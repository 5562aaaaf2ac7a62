"""Users' own code: loading it, and its revision.

A revision is a hash of a function's name, its file, and the user's own files that this imports.
Graders, methods, steps, tools and programs all have one. A ledger records it, and never the code.
"""

import ast
import inspect
import json
import linecache
import site
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from importlib import invalidate_caches
from importlib.util import cache_from_source, decode_source
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from ledger.errors import BadInput, suggest
from ledger.files import refuse_database
from ledger.texts import hash_of
from sat.core.secrets import scrub

Function = Callable[..., Any]
_OUR_PACKAGES = ("ledger", "queries", "replays", "sat")
_SCALARS = (str, int, float, type(None))
_LIBRARIES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())

# By path, the user's files as they were when they were loaded. They may have been edited since.
_loaded: dict[Path, dict[Path, str]] = {}


class Code(NamedTuple):
    function: Function
    revision: str


def locate(key: str, reference: str, folder: Path) -> tuple[Path, str]:
    """The file and the function's name in `FILE.py:FUNCTION`. With no name, `key` ends in it."""
    stem, _, function = reference.partition(".py:")
    file = folder / (f"{stem}.py" if function else reference)
    if not file.is_file():
        raise BadInput(f'{key}: {file} does not exist. Write "FILE.py:FUNCTION".')
    refuse_database(file)
    return file.resolve(), function or key.partition(".")[2]


def load(
    key: str, reference: str | Function, folder: Path, ran: dict[Path, dict[str, Any]] | None = None
) -> Code:
    """The function that a setting such as `tools.search` names, or that it holds.

    Functions that are loaded with the same `ran` share one run of their file, and so its globals.
    """
    if not isinstance(reference, str):
        return Code(reference, revision_of(reference))
    file, name = locate(key, reference, folder)
    ran = {} if ran is None else ran
    try:
        namespace = ran[file] = ran.get(file) or _execute(file)
    except (Exception, SystemExit) as error:
        raise BadInput(f"{key}: {file} failed to load: {describe(error)}. Mend it.") from None
    if not callable(namespace.get(name)):
        functions = [each for each, value in namespace.items() if inspect.isfunction(value)]
        raise BadInput(f"{key}: {file} has no function {name!r}. {suggest(name, functions)}")
    return Code(namespace[name], revision(name, _loaded[file].values()))


def describe(error: BaseException) -> str:
    """A user's exception in one short line. It is scrubbed first, or half a key could survive."""
    file = f" for {error.filename!r}" if isinstance(error, OSError) and error.filename else ""
    return f"{scrub(repr(error) + file):.300}"


def revision(name: str, contents: Iterable[str]) -> str:
    return hash_of("\n".join([name, *contents]).encode(errors="replace")).hex()[:12]


def own_sources(file: Path) -> dict[Path, str]:
    """The text of a Python file, and of each file of the user's that it imports, at any depth."""
    sources: dict[Path, str] = {}
    roots, unread = [file.parent, *_own_folders()], [file]
    while unread:
        if (path := unread.pop()) not in sources:
            sources[path] = ""
            with suppress(SyntaxError, ValueError):  # running it will give a better message
                sources[path] = decode_source(path.read_bytes())
                unread += _imported(ast.parse(sources[path]), path.parent, roots)
    return sources


def revision_of(function: Function, *, with_state: bool = True) -> str:
    """For a function that is given as an object. It may come from a notebook's cell.

    Its state is the values that it closes over, and any numbers and texts in its module that it
    names, since those may have been set at run time.
    """
    return revision("", _ingredients(function, set(), with_state))


def closes_over_variables(function: Function) -> bool:
    """Whether it carries values that neither its revision nor its arguments show."""
    inner = inspect.unwrap(function)
    if inspect.isbuiltin(function):
        return not isinstance(function.__self__, ModuleType)
    if not inspect.isfunction(inner) or inspect.ismethod(function):
        return True
    if inner.__globals__.get(inner.__name__) is function:  # defined at the top of its file
        return False
    return bool(
        inner is not function or inner.__closure__ or inner.__defaults__ or inner.__kwdefaults__
    )


def without_bytecode(sources: dict[Path, str]) -> dict[Path, str]:
    """Python would trust the bytecode of a file that was edited within a second of it."""
    for path in sources:
        with suppress(OSError):
            Path(cache_from_source(str(path))).unlink()
    return sources


def _execute(file: Path) -> dict[str, Any]:
    """Python remembers imported modules, so those that may have been edited are forgotten first."""
    if str(file.parent) not in sys.path:  # for imports inside its functions
        sys.path.append(str(file.parent))
    sources = without_bytecode(own_sources(file))
    now = {path: own_sources(path) for path in sources}
    names = {path.parent.name if path.stem == "__init__" else path.stem for path in sources}
    for name, module in list(sys.modules.items()):
        if name.rpartition(".")[2] in names:
            path = Path(getattr(module, "__file__", None) or "").resolve()
            if (path in now or path in _loaded) and _loaded.get(path) != now.get(path):
                del sys.modules[name]
    invalidate_caches()
    _loaded.update(now)
    module = sys.modules[f"__sat_{file.stem}__"] = ModuleType(f"__sat_{file.stem}__")
    module.__file__ = str(file)
    sys.path.insert(0, str(file.parent))
    try:
        exec(compile(file.read_bytes(), file, "exec"), vars(module))
    finally:
        sys.path.remove(str(file.parent))
    return vars(module)


def _own_folders() -> list[Path]:
    folders = (Path(entry).resolve() for entry in sys.path)
    return [folder for folder in folders if not _is_installed(folder)]


@cache
def _is_installed(path: Path) -> bool:
    return any(path.is_relative_to(Path(library).resolve()) for library in _LIBRARIES)


def _imported(tree: ast.AST, folder: Path, roots: list[Path]) -> Iterator[Path]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names, places = [alias.name for alias in node.names], roots
        elif isinstance(node, ast.ImportFrom):
            names = [f"{node.module or ''}.{alias.name}".strip(".") for alias in node.names]
            places = [[folder, *folder.parents][node.level - 1]] if node.level else roots
        else:
            continue
        for name in names:
            if name.partition(".")[0] not in _OUR_PACKAGES:
                yield from next(filter(None, (_files(name, place) for place in places)), ())


def _files(module: str, root: Path) -> list[Path]:
    """Importing a module also runs the packages above it."""
    parts = module.split(".")
    stems = (root.joinpath(*parts[:depth]) for depth in range(1, len(parts) + 1))
    files = (file for stem in stems for file in (stem / "__init__.py", Path(f"{stem}.py")))
    return [file.resolve() for file in files if file.is_file()]


def _ingredients(value: Any, seen: set[int], with_state: bool) -> Iterator[str]:
    """Texts that change whenever the value would behave differently."""
    held: list[Any] = []
    if not isinstance(value, _SCALARS) and id(value) in seen:
        return
    seen.add(id(value))
    if isinstance(value, partial):
        held = [value.func, *([*value.args, value.keywords] if with_state else [])]
    elif inspect.ismethod(value):
        held = [value.__func__, *([value.__self__] if with_state else [])]
    elif inspect.isfunction(function := inspect.unwrap(value)):
        code, file = function.__code__, Path(function.__code__.co_filename)
        yield function.__qualname__
        if function.__name__ == "<lambda>":
            yield str([*code.co_positions()])
        names = sorted(set(_names(code)) & function.__globals__.keys())
        held = [function.__globals__[name] for name in names]
        if file.is_file() and function.__module__ != "__main__":
            yield from _sources_as_loaded(file.resolve())
            held = [each for each in held if with_state and isinstance(each, _SCALARS)]
        else:  # a cell has no file, so it stands for all that its function names
            yield "".join(linecache.getlines(code.co_filename)) or _bytecode(code)
        if with_state:
            held += *inspect.getclosurevars(function).nonlocals.values(), function.__defaults__
    elif isinstance(value, ModuleType):
        if value.__name__.partition(".")[0] not in _OUR_PACKAGES and hasattr(value, "__file__"):
            yield from _sources_as_loaded(Path(value.__file__ or "").resolve())
    elif isinstance(value, type) and is_users(value.__module__):
        held = list(vars(value).values())
    else:
        yield _plain_value(value)
        if is_users(type(value).__module__):
            held = [type(value), *(getattr(value, "__dict__", {}).values() if with_state else ())]
    for each in held:
        yield from _ingredients(each, seen, with_state)


def is_users(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None)
    is_ours = module.partition(".")[0] in _OUR_PACKAGES
    return module == "__main__" or bool(file and not is_ours and not _is_installed(Path(file)))


def _sources_as_loaded(file: Path) -> Iterable[str]:
    if _is_installed(file) or file.suffix != ".py":
        return [file.name]
    return (_loaded.get(file) or _loaded.setdefault(file, own_sources(file))).values()


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _bytecode(code: CodeType) -> str:
    """For a function that was typed at a prompt which keeps no source."""
    constants = (_bytecode(c) if isinstance(c, CodeType) else repr(c) for c in code.co_consts)
    return " ".join([code.co_code.hex(), *code.co_names, *constants])


def _plain_value(value: object) -> str:
    """Data counts by its value. Any other object, such as a client, counts by its name or type."""

    def stand_in(each: object) -> object:
        if isinstance(each, set | frozenset):
            return sorted(map(repr, each))
        return getattr(each, "pattern", getattr(each, "__qualname__", type(each).__qualname__))

    try:
        return json.dumps(value, default=stand_in, skipkeys=True)
    except ValueError:  # it contains itself
        return type(value).__qualname__
