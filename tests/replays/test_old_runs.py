"""What format 1 stored opens, reads the same, replays, resumes and forks. It always will."""

import json
import shutil
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

import pytest
import zstandard

import queries
from tests.sat.test_own_methods import EXAMPLE

ROOT = Path(__file__).parents[2]
REAL = ROOT / "tests" / "recordings"  # runs of the demo's three models
SCRIPTED = REAL / "format1"
EXPECTED = json.loads((SCRIPTED / "expected.json").read_text())
BUNDLES = sorted(file.stem for file in SCRIPTED.glob("*.sat"))
OWN = [f"--method={name}=own.py" for name in ("critic", "heats", "stubborn")]
REAL_DIGESTS = {
    "first_demo": "54a60c4dba8498c5927fbb8be45118ba",
    "small": "dd0cac4aa21ac7ed6535be1d4e10942a",
    "vote_and_stop": "cad176845817e3e6d456275e559fba0b",
    "tournament": "6ee49b9f8c226442025d3bbbf377c9bf",
    "demonstrable": "77e8f6af8e214f171642651d2b6ae727",
    "critic": "30d0f51eed2530670825d99208e41d0f",
}
# A stopped run's figures now cover a fair prefix of its problems, where they covered any answered.
NOW_FAIR = {"accuracy", "bank_curve", "costs", "coverage", "runs"}


def unpack(folder):
    shutil.copytree(SCRIPTED, folder, dirs_exist_ok=True)
    (folder / "sat.db").write_bytes(zstandard.decompress((SCRIPTED / "ledger.db.zst").read_bytes()))
    return folder / "sat.db"


@pytest.fixture
def old(lab):
    unpack(lab.folder)
    return lab


def test_every_view_gives_the_rows_that_it_gave(tmp_path):
    db, differing = queries.connect(unpack(tmp_path)), set()

    for view, columns in EXPECTED["columns"].items():
        lines = {run: [] for run in EXPECTED["rows"]}
        for row in db.table(view).select(*(f'"{name}"' for name in columns)).fetchall():
            rounded = [round(value, 9) if type(value) is float else value for value in row]
            lines[row[0]].append(json.dumps(rounded, default=str))
        for run, rows in lines.items():
            summary = f"{len(rows)} {sha256(''.join(sorted(rows)).encode()).hexdigest()[:12]}"
            if summary != EXPECTED["rows"][run][view]:
                differing.add((run, view))

    assert differing == {("unfinished", view) for view in NOW_FAIR}


def test_every_run_of_the_ledger_replays_to_its_digest_and_no_byte_changes(old):
    before = old.ledger.read_bytes()

    for run, digest in EXPECTED["digests"].items():
        said = old.ok("replay", run, *OWN)
        assert "replayed exactly" in said
        assert digest in said

    assert old.ledger.read_bytes() == before
    assert "'fork'" in old.ok("verify"), "a smoke test or a question is never the latest run"


@pytest.mark.parametrize("name", BUNDLES)
def test_a_bundle_imports_to_its_digest_and_an_unchanged_fork_buys_nothing(old, name):
    old.ledger.unlink()
    assert EXPECTED["digests"][name] in old.ok("import", f"{name}.sat")

    result = old.sat("fork", name, f"{name}.toml", "--set=name=again", "--offline")

    assert result.code == (3 if name == "unfinished" else 0), result.err
    assert old.replies("again") == old.replies(name)


@pytest.mark.parametrize("name", REAL_DIGESTS)
def test_a_run_of_real_models_replays_and_forks_for_free(lab, name):
    lab.write("critic.py", EXAMPLE)
    code = ["--method", "critic=critic.py"] if name == "critic" else []
    lab.ok("import", REAL / f"{name}.sat", "--as", "old")

    said = lab.ok("replay", *code)
    lab.ok("extract", "--out", "files")

    assert "replayed exactly:" in said
    assert REAL_DIGESTS[name] in said
    lab.ok("fork", "old", "files/experiment.toml", "--offline")


def test_an_unchanged_fork_differs_in_no_setting(old):
    old.ok("fork", "loaded_bank", "loaded_bank.toml", "--set=name=again", "--offline")

    assert "None." in old.ok("diff", "loaded_bank", "again")


def test_the_unfinished_run_resumes_and_buys_only_what_it_lacks(old):
    before = old.replies("unfinished")
    moved = [f"--set=team.{name}.base_url={old.server.url}" for name in "abc"]

    old.ok("run", "unfinished.toml", "--moved", *moved)

    assert {asked.truth for asked in old.server.asked} == {1048}
    assert old.replies("unfinished") == before + len(old.server.asked)
    assert "replayed exactly:" in old.ok("replay", "unfinished", "--regrade")
    assert old.json("sql", "select pending from runs", "--run=unfinished") == [{"pending": 0}]


def test_cutting_a_message_into_other_parts_breaks_no_old_run(tmp_path):
    for package in ("ledger", "replays", "sat"):
        shutil.copytree(ROOT / package, tmp_path / package)
    file = tmp_path / "sat/teamwork/turn.py"
    before, after = 'name}:\\n"', 'name}", Text(":"), "\\n"'
    text = file.read_text(encoding="utf-8")
    assert before in text
    file.write_text(text.replace(before, after), encoding="utf-8")

    program = f"""import replays, replays.extract, ledger.bundles, ledger.store, pathlib
ledger.bundles.import_bundle(pathlib.Path({str(REAL / "first_demo.sat")!r}), None)
with ledger.store.reading() as book:
    replays.extract.extract(book.run("demo"), pathlib.Path("files"))
print(replays.__file__, replays.replay())
print(replays.fork("demo", "files/experiment.toml", offline=True))
"""
    said = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)

    assert said.startswith(str(tmp_path))
    assert "replayed exactly: 1,050 calls" in said
    assert "finished: 1,050 calls (1,050 reused)" in said
