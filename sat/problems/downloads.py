"""Fetches a dataset's file once. Later runs read the cached copy and need no network."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

from ledger.errors import BadInput
from sat.files import cache_folder
from sat.problems.datasets import Dataset

_BY_HAND = "Or download the file yourself, and give its `path` in place of `dataset`."


def fetch(dataset: Dataset, file: str, notify: Callable[[str], None]) -> Path:
    cache = cache_folder("datasets")
    download = _from_github if dataset.host == "github" else _from_hugging_face
    target = cache / dataset.repository / dataset.revision / file
    if target.is_file():
        return target
    notify(f"Downloading {file} from {dataset.repository}.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        # Renamed into place, so that neither a broken download nor a rival run leaves half a file.
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            download(dataset, file, Path(scratch)).replace(target)
    except OSError as error:
        raise BadInput(
            f"Cannot write to {cache}: {error.strerror}. Set SAT_CACHE to a folder with room."
        ) from None
    return target


def _from_github(dataset: Dataset, file: str, folder: Path) -> Path:
    endpoint = os.environ.get("SAT_GITHUB_ENDPOINT", "https://raw.githubusercontent.com")
    url = f"{endpoint.rstrip('/')}/{dataset.repository}/{dataset.revision}/{file}"
    try:
        response = httpx.get(url, follow_redirects=True, timeout=60).raise_for_status()
        response.json()  # A captive portal's page must not be cached as the dataset.
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        raise _unreachable(url, error, "SAT_GITHUB_ENDPOINT") from None
    (folder / "download").write_bytes(response.content)
    return folder / "download"


def _from_hugging_face(dataset: Dataset, file: str, folder: Path) -> Path:
    from huggingface_hub import hf_hub_download

    with hub_errors(dataset.repository, file):
        return Path(
            hf_hub_download(
                dataset.repository,
                file,
                repo_type="dataset",
                revision=dataset.revision,
                local_dir=folder,
                endpoint=os.environ.get("HF_ENDPOINT"),
            )
        )


@contextmanager
def hub_errors(repository: str, file: str) -> Iterator[None]:
    from huggingface_hub import errors

    page = f"https://huggingface.co/datasets/{repository}"
    try:
        yield
    except errors.GatedRepoError:
        raise BadInput(
            f"{repository} is gated. Accept its terms at {page}, then set HF_TOKEN to "
            f"a token of that account or run `hf auth login`. {_BY_HAND}"
        ) from None
    except (
        errors.RepositoryNotFoundError,
        errors.RevisionNotFoundError,
        errors.RemoteEntryNotFoundError,
    ):
        raise BadInput(
            f"Hugging Face does not offer {file} at {page}. If HF_TOKEN is set, check that it "
            f"is valid. {_BY_HAND}"
        ) from None
    except Exception as error:  # The hub's two transports share no base class for their failures.
        raise _unreachable(f"{file} from {page}", error.__cause__ or error, "HF_ENDPOINT") from None


def _unreachable(what: str, error: BaseException, variable: str) -> BadInput:
    reason = str(error).partition("\n")[0] or type(error).__name__
    return BadInput(
        f"Cannot download {what} ({reason}). Check the network and run again, "
        f"or set {variable} to a mirror. {_BY_HAND}"
    )
