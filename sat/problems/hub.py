"""Finds which files of a Hugging Face dataset hold one config's split, as `datasets` would."""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

from ledger.errors import BadInput, suggest
from ledger.files import replacing
from sat.files import cache_folder
from sat.problems.columns import listed
from sat.problems.datasets import HUB_PREFIX, Dataset
from sat.problems.downloads import fetch, hub_errors
from sat.problems.rows import is_readable, suffix_of
from sat.problems.spec import Benchmark

Splits = dict[str, list[str]]

_CONVERTED = "refs/convert/parquet"  # where the Hub keeps its own copy, as CONFIG/SPLIT/*.parquet
_SPLIT_NAMES = {
    "train": "train|training",
    "validation": "validation|valid|val|dev",
    "test": "test|testing|eval|evaluation",
}
_FORMATS = (".csv", ".json", ".jsonl", ".arrow", ".parquet")  # of two as common, the later is read
_NOT_DATA = re.compile(
    r"(?:^|/)(?:\.|__\w*/|dataset_(?:infos?|dict)\.json|state\.json|config\.json)|\.txt$"
)


def fetch_split(benchmark: Benchmark, notify: Callable[[str], None]) -> list[Path]:
    """The choice of files is cached with them, so a later run needs no network."""
    repository = (benchmark.dataset or "").removeprefix(HUB_PREFIX)
    name = quote(f"{benchmark.config or ''} {benchmark.split or ''}", safe="")
    listing = cache_folder("datasets") / repository / f"split-{name}.json"
    if known := listing.is_file():
        revision, split, files = json.loads(listing.read_bytes())
    else:
        revision, configs = "main", _configs(repository, "main")
        if not configs:
            revision, configs = _CONVERTED, _configs(repository, _CONVERTED)
        splits = configs[_choose(repository, "config", benchmark.config, configs, "default")]
        split = _choose(repository, "split", benchmark.split, splits, "test")
        files = _of_one_format(splits[split])
    dataset = Dataset(repository, "", "auto", revision=revision)
    paths = [fetch(dataset, file, notify) for file in files]
    if not known:
        with replacing(listing) as draft:
            draft.write_text(json.dumps([revision, split, files]))
    notify(f"{benchmark.name}: the {split} split of {repository}, from {listed(files)}.")
    if revision == _CONVERTED and "/partial-" in files[0]:
        notify(
            f"Warning: Hugging Face has converted only the first part of that split, so "
            f"{benchmark.name} lacks its later rows. For all of them, export it and give a `path`."
        )
    return paths


def _choose(repository: str, key: str, wanted: str | None, names: Iterable[str], usual: str) -> str:
    names = list(names)
    chosen = wanted or (names[0] if len(names) == 1 else usual)
    if chosen in names:
        return chosen
    if not names:
        raise BadInput(f"{repository} has no files that can be read. Export it, and give a `path`.")
    if wanted:
        raise BadInput(f"{repository} has no {key} {wanted!r}. {suggest(wanted, names)}")
    raise BadInput(f"{repository} needs a `{key}`. Set it to one of: {', '.join(names[:60])}.")


def _configs(repository: str, revision: str) -> dict[str, Splits]:
    from huggingface_hub import HfApi

    with hub_errors(repository, "its data"):
        api = HfApi(endpoint=os.environ.get("HF_ENDPOINT"))
        info = api.dataset_info(repository, revision=None if revision == "main" else revision)
    files = sorted(
        file
        for sibling in info.siblings or ()
        if is_readable(PurePosixPath(file := sibling.rfilename)) and not _NOT_DATA.search(file)
        if not re.search(r"^/|[\\:]", file)  # It is to be a path in the cache.
    )
    if revision == _CONVERTED:
        return _by_converted_path(files)
    declared = info.card_data.get("configs") if info.card_data else None
    configs: dict[str, Splits] = {}
    for config in filter(lambda config: isinstance(config, dict), declared or ()):
        if splits := _declared(config, files):
            configs[str(config.get("config_name", "default"))] = splits
            if config.get("default"):
                configs["default"] = splits
    return configs or _by_folder(files)


def _declared(config: dict[str, Any], files: list[str]) -> Splits:
    """The dataset's card gives patterns: for the whole config, or for each split."""
    folder, given = config.get("data_dir") or "", config.get("data_files")

    def matching(patterns: str | list[str]) -> list[str]:
        each = [patterns] if isinstance(patterns, str) else patterns
        return [f for f in files if any(_matches(f, PurePosixPath(folder, p)) for p in each)]

    if not given:
        return _by_name(matching("**"), folder)
    if isinstance(given, list) and isinstance(given[0], dict):
        given = {entry.get("split", "train"): entry.get("path", []) for entry in given}
    patterns = given if isinstance(given, dict) else {"train": given}
    return {str(split): found for split, each in patterns.items() if (found := matching(each))}


def _matches(file: str, pattern: PurePosixPath) -> bool:
    if "**" not in str(pattern):
        return PurePosixPath("/", file).match(f"/{pattern}")
    return fnmatchcase(file, str(pattern).replace("**/", "*"))


def _by_folder(files: list[str]) -> dict[str, Splits]:
    """With no card to say, each top folder that is not a split's is a config."""
    folders: dict[str, list[str]] = {}
    for file in files:
        folder, slash, _ = file.partition("/")
        plain = (
            not slash or folder == "data" or re.fullmatch("|".join(_SPLIT_NAMES.values()), folder)
        )
        folders.setdefault("default" if plain else folder, []).append(file)
    return {folder: _by_name(own, folder) for folder, own in folders.items()}


def _by_converted_path(files: list[str]) -> dict[str, Splits]:
    configs: dict[str, Splits] = {}
    for file in files:
        if path := re.fullmatch(r"(.+)/(?:partial-)?([^/]+?)(?:-part\d+)?/[^/]+", file):
            configs.setdefault(path[1], {}).setdefault(path[2], []).append(file)
    return configs


def _by_name(files: list[str], folder: str) -> Splits:
    """The first of these that names any split: a shard's name, a folder's, or a file's."""
    inner = {file: file.removeprefix(f"{folder.strip('/')}/") for file in files}
    shards: Splits = {}
    for file, path in inner.items():
        if shard := re.fullmatch(r"(?:data/)?([\w.]+)-\d{5}-of-\d{5}[^/]*", path):
            shards.setdefault(shard[1], []).append(file)

    def with_keyword(rest: str) -> Splits:
        splits = {
            split: [f for f in files if re.search(rf"(?<![^-._ \d/])(?:{names}){rest}", inner[f])]
            for split, names in _SPLIT_NAMES.items()
        }
        return {split: own for split, own in splits.items() if own}

    named = shards or with_keyword(r"(?:[-._ \d][^/]*)?/") or with_keyword(r"[-._ \d][^/]*$")
    return named or ({"train": files} if files else {})


def _of_one_format(files: list[str]) -> list[str]:
    """A split is often offered in several formats. The commonest one is read."""
    formats = {file: suffix_of(PurePosixPath(file)) for file in files}
    counts = Counter(formats.values())
    best = max(counts, key=lambda f: (counts[f], _FORMATS.index(f) if f in _FORMATS else -1, f))
    return [file for file in files if formats[file] == best]
