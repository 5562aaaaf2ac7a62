"""Finds which files of a Hugging Face dataset hold one config's split, as the Hub would."""

import json
import os
import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

from ledger.errors import BadInput, suggest
from ledger.files import replacing
from sat.files import cache_folder
from sat.problems.datasets import HUB_PREFIX, Dataset
from sat.problems.downloads import fetch, hub_errors
from sat.problems.rows import is_readable
from sat.problems.spec import Benchmark

Splits = dict[str, list[str]]

_CONVERTED = "refs/convert/parquet"  # where the Hub keeps its own copy, as CONFIG/SPLIT/*.parquet
_SPLIT_NAMES = {
    "train": "train|training",
    "validation": "validation|valid|val|dev",
    "test": "test|testing|eval|evaluation",
}
_NOT_DATA = re.compile(
    r"(?:^|/)(?:\.|dataset_(?:infos?|dict)\.json|state\.json|config\.json)|\.txt$"
)


def fetch_split(benchmark: Benchmark, notify: Callable[[str], None]) -> list[Path]:
    """The choice of files is cached with them, so a later run needs no network."""
    repository = (benchmark.dataset or "").removeprefix(HUB_PREFIX)
    name = quote(f"{benchmark.config or ''} {benchmark.split or ''}", safe="")
    listing = cache_folder("datasets") / repository / f"files-{name}.json"
    if known := listing.is_file():
        revision, split, files = json.loads(listing.read_bytes())
    else:
        revision, configs = "main", _configs(repository, "main")
        if not configs:
            revision, configs = _CONVERTED, _configs(repository, _CONVERTED)
        splits = configs[_choose(repository, "config", benchmark.config, configs, "default")]
        files = splits[split := _choose(repository, "split", benchmark.split, splits, "test")]
    dataset = Dataset(repository, "", "auto", revision=revision)
    paths = [fetch(dataset, file, notify) for file in files]
    if not known:
        with replacing(listing) as draft:
            draft.write_text(json.dumps([revision, split, files]))
    notify(f"{benchmark.name}: the {split} split of {repository}.")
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
        listed = [patterns] if isinstance(patterns, str) else patterns
        return [f for f in files if any(_matches(f, PurePosixPath(folder, p)) for p in listed)]

    if not given:
        return _by_name(matching("**"))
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
    return {folder: _by_name(own) for folder, own in folders.items()}


def _by_name(files: list[str]) -> Splits:
    splits: Splits = {}
    for file in files:
        if shard := re.search(r"([\w.]+)-\d{5}-of-\d{5}", file):
            splits.setdefault(shard[1], []).append(file)
            continue
        for split, names in _SPLIT_NAMES.items():
            if re.search(rf"(?<![^-._ \d/])(?:{names})(?![^-._ \d/])", file):
                splits.setdefault(split, []).append(file)
    return splits or ({"train": files} if files else {})
