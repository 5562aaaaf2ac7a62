"""Downloads from a loopback server that has each publisher's paths and columns."""

import json
import socket
import threading
from collections.abc import Callable, Iterator
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import duckdb
import pytest
from huggingface_hub import constants

from ledger.errors import BadInput
from sat.problems.problem import Problem

Load = Callable[..., list[Problem]]
Site = dict[str, bytes | tuple[int, str]]
"""By path: a file, or a status and the hub's name for the error."""

GPQA = "/datasets/Idavidrein/gpqa/resolve/main/gpqa_diamond.csv"
THEOREMQA = "/TIGER-AI-Lab/TheoremQA/main/theoremqa_test.json"
BBEH = "/google-deepmind/bbeh/80d12ca916b7158f22293fcf3144f4d3d854d4be/bbeh/benchmark_tasks"


@pytest.fixture
def site(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Site]:
    files: Site = {}

    resolve = socket.getaddrinfo

    def loopback_only(host: str, *args: Any, **options: Any) -> Any:
        if host != "127.0.0.1":
            pytest.fail(f"A download was aimed at {host}.")
        return resolve(host, *args, **options)

    class Publisher(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            file = files.get(self.path, (404, "EntryNotFound"))
            (status, error), body = (file, b"") if isinstance(file, tuple) else ((200, ""), file)
            self.send_response(status)
            self.send_header("X-Error-Code", error)
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("ETag", sha1(body).hexdigest())
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Publisher) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("SAT_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("SAT_GITHUB_ENDPOINT", url)
        monkeypatch.setenv("HF_ENDPOINT", url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
        # The hub's client reads these settings once, on import.
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield files
        server.shutdown()


TRAIN = "resolve/main/data/train-00000-of-00001.parquet"
ARENA = "4 as problem_idx, 'q' as problem"


@pytest.mark.parametrize(
    ("dataset", "path", "row", "gold", "grader"),
    [
        (
            "aime24",
            f"HuggingFaceH4/aime_2024/{TRAIN}",
            "60 as id, 'q' as problem, 's' as solution, '025' as answer",
            "025",
            "math",
        ),
        ("aime25", f"MathArena/aime_2025/{TRAIN}", f"{ARENA}, 70 as answer", "70", "math"),
        ("aime26", f"MathArena/aime_2026/{TRAIN}", f"{ARENA}, 0 as answer", "0", "math"),
        (
            "hmmt26",
            f"MathArena/hmmt_feb_2026/{TRAIN}",
            f"{ARENA}, '1/2' answer",
            "1/2",
            "matharena",
        ),
        (
            "mmlu_pro",
            "TIGER-Lab/MMLU-Pro/resolve/main/data/test-00000-of-00001.parquet",
            "1 as question_id, 'q' as question, ['x', 'y'] as options, 'B' as answer",
            "B",
            "choice",
        ),
        (
            "gsm8k",
            "openai/gsm8k/resolve/main/main/test-00000-of-00001.parquet",
            "'q' as question, 'So. #### 18' as answer",
            "18",
            "math",
        ),
    ],
)
def test_a_dataset_is_downloaded_once(
    load: Load,
    site: Site,
    tmp_path: Path,
    dataset: str,
    path: str,
    row: str,
    gold: str,
    grader: str,
) -> None:
    duckdb.execute(f"copy (select {row}) to '{tmp_path}/published.parquet'")
    site[f"/datasets/{path}"] = (tmp_path / "published.parquet").read_bytes()

    [problem] = load(dataset=dataset)
    site.clear()

    assert (problem.text, problem.gold, problem.grader) == ("q", gold, grader)
    assert load(dataset=dataset) == [problem]


def test_gpqa_says_how_to_pass_its_gate(load: Load, site: Site) -> None:
    site[GPQA] = (401, "GatedRepo")
    with pytest.raises(BadInput, match=r"gated\. Accept its terms.*HF_TOKEN"):
        load(dataset="gpqa_diamond")

    site[GPQA] = b"Question,Correct Answer,Incorrect Answer 1,Record ID\nq,x,y,rec1"
    [problem] = load(dataset="gpqa_diamond")
    assert (problem.id, sorted(problem.options)) == ("rec1", ["x", "y"])


def test_theoremqa_keeps_physics_without_pictures(load: Load, site: Site, notes: list[str]) -> None:
    rows = [("Physics", None), ("Physics", "a.png"), ("Math", None), ("Math", "b.png")]
    site[THEOREMQA] = json.dumps(
        [
            {"Question": f"q{i}", "Answer": [1, 2.5], "Answer_type": "list of float"}
            | {"Picture": picture, "field": field}
            for i, (field, picture) in enumerate(rows)
        ]
    ).encode()

    assert [(p.text, p.gold) for p in load(dataset="theoremqa_physics")] == [("q0", "[1, 2.5]")]
    assert notes[-1] == "mine: left out 1 of its problems for needing a picture."


def test_bbeh_fetches_only_the_chosen_subtasks(load: Load, site: Site, notes: list[str]) -> None:
    for task in ("nycc", "web_of_lies"):
        examples = [{"input": task, "target": "(A)"}] * 2
        site[f"{BBEH}/bbeh_{task}/task.json"] = json.dumps({"examples": examples}).encode()

    problems = load(dataset="bbeh", subtasks=["Web of lies", "bbeh_nycc"])

    assert [(p.text, p.grader) for p in problems] == [("nycc", "bbeh"), ("web_of_lies", "bbeh")]
    assert notes[-1] == "mine: left out 2 of its problems for repeating another."


@pytest.mark.parametrize(
    ("dataset", "path", "response", "message"),
    [
        ("theoremqa_physics", THEOREMQA, (503, ""), "503.*SAT_GITHUB_ENDPOINT"),
        ("theoremqa_physics", THEOREMQA, b"<html>Log in</html>", "Cannot download"),
        ("gpqa_diamond", GPQA, (404, "RepoNotFound"), "does not offer.*`path`"),
        ("gpqa_diamond", GPQA, (400, ""), "Cannot download.*HF_ENDPOINT"),
    ],
)
def test_a_failed_download_says_what_to_do_and_caches_nothing(
    load: Load,
    site: Site,
    tmp_path: Path,
    dataset: str,
    path: str,
    response: bytes | tuple[int, str],
    message: str,
) -> None:
    site[path] = response

    with pytest.raises(BadInput, match=message):
        load(dataset=dataset)
    assert not [file for file in (tmp_path / "cache").rglob("*") if file.is_file()]


def publish(site: Site, files: dict[str, str], configs: Any = None) -> None:
    """A dataset whose every file holds one problem, which is that file's name."""
    siblings = [{"rfilename": name} for name in (*files, "README.md", "../outside.csv")]
    info = {"id": "o/d", "siblings": siblings, "cardData": {"configs": configs}}
    site["/api/datasets/o/d"] = json.dumps(info).encode()
    for name, row in files.items():
        site[f"/datasets/o/d/resolve/main/{name}"] = row.replace("@", name).encode()


CSV, LINE = "question,answer\n@,1", '{"Text": "@", "Key": 1}'
SHARD = "data/test-00000-of-00001.csv"
CARD = [
    {"config_name": "easy", "data_files": [{"split": "test", "path": "easy/t-*"}]},
    {"config_name": "hard", "data_files": "hard/**/*.csv"},
]


@pytest.mark.parametrize(
    ("files", "configs", "keys", "expected"),
    [
        (["all.csv"], None, {}, ["all.csv"]),
        (["train.csv", "my_test.csv", "latest.csv"], None, {}, ["my_test.csv"]),
        (["train.csv", "dev.csv"], None, {"split": "validation"}, ["dev.csv"]),
        (["test.csv", "test.jsonl"], None, {}, ["test.jsonl"]),
        (["test/a.csv", "test_old.csv"], None, {}, ["test/a.csv"]),
        (["test/a.csv", "test_hard/a.csv"], None, {}, ["test/a.csv"]),
        (["eval_set/train.csv", "eval_set/test.csv"], None, {}, ["eval_set/test.csv"]),
        ([SHARD, "test_old.jsonl", "test.csv"], None, {}, [SHARD]),
        (["a/test.csv", "b/test.csv"], None, {"config": "b"}, ["b/test.csv"]),
        (
            ["easy/t-1.csv", "easy/t-2.csv", "easy/u.csv"],
            CARD,
            {},
            ["easy/t-1.csv", "easy/t-2.csv"],
        ),
        (["easy/t-1.csv", "hard/x/y.csv"], CARD, {"config": "hard"}, ["hard/x/y.csv"]),
    ],
)
def test_any_hub_dataset_loads_by_config_and_split(
    load: Load, site: Site, files: list[str], configs: Any, keys: Any, expected: list[str]
) -> None:
    row = '{"question": "@", "answer": 1}'
    publish(site, {name: CSV if name.endswith(".csv") else row for name in files}, configs)

    problems = load(dataset="hf:o/d", **keys)
    site.clear()

    assert [problem.text for problem in problems] == expected
    assert load(dataset="hf:o/d", **keys) == problems


def test_a_hub_dataset_says_which_setting_it_needs(load: Load, site: Site) -> None:
    publish(site, dict.fromkeys(["a/train.jsonl", "a/dev.jsonl", "b/dev.jsonl"], LINE))

    for keys, message in [
        ({}, "needs a `config`.*a, b"),
        ({"config": "a"}, "needs a `split`.*train, validation"),
        ({"config": "a", "split": "trian"}, "Did you mean 'train'"),
        ({"config": "b"}, "no `problem` column"),
    ]:
        with pytest.raises(BadInput, match=message):
            load(dataset="hf:o/d", **keys)
    assert load(dataset="hf:o/d", config="b", columns={"problem": "Text", "answer": "Key"})


@pytest.mark.parametrize(
    ("keys", "folder"),
    [
        ({"config": "eval_set"}, "eval_set/test"),
        ({"config": "eval_set", "split": "test_hard"}, "eval_set/test_hard"),
        ({"config": "big"}, "big/partial-test"),
    ],
)
def test_on_the_parquet_branch_the_folder_is_the_split(load, site, tmp_path, notes, keys, folder):
    publish(site, {})
    folders = ["eval_set/train", "eval_set/test", "eval_set/test_hard", "big/partial-test"]
    branch, files = "refs%2Fconvert%2Fparquet", [f"{each}/0000.parquet" for each in folders]
    info = {"id": "o/d", "siblings": [{"rfilename": file} for file in files]}
    site[f"/api/datasets/o/d/revision/{branch}"] = json.dumps(info).encode()
    for file in files:
        duckdb.execute(f"copy (select '{file}' question, 7 answer) to '{tmp_path}/p.parquet'")
        site[f"/datasets/o/d/resolve/{branch}/{file}"] = (tmp_path / "p.parquet").read_bytes()

    for _ in ("downloaded", "cached"):
        notes.clear()
        assert [p.text for p in load(dataset="hf:o/d", **keys)] == [f"{folder}/0000.parquet"]
        assert any("only the first part" in note for note in notes) == ("partial" in folder)
