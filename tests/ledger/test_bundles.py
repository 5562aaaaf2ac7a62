import json

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from ledger.bundles import export, import_bundle
from ledger.chain import verify
from ledger.errors import SatError
from ledger.store import reading, writing
from tests.ledger.test_store import start


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    with writing(folder / "sat.db") as ledger:
        header = export(start(ledger).run, folder / "run.sat")
    packed = (folder / "run.sat").read_bytes()
    return folder, header.digest, packed, zstandard.ZstdDecompressor().stream_reader(packed).read()


def test_a_bundle_carries_a_run_to_another_ledger(finished):
    finished.ok("export", "run.sat")
    finished.ok("demo", "--ledger", "other.db")  # so that texts get other ids there
    for _ in range(2):
        finished.ok("import", "run.sat", "--ledger", "other.db", "--as", "theirs")
    ours = finished.findings("sums"), finished.value("select digest from runs")
    (finished.folder / "other.db").replace(finished.ledger)

    assert finished.column("select run from runs order by run") == ["demo", "theirs"]
    assert finished.findings("theirs") == ours[0]
    assert ours[1] in finished.ok("replay", "theirs")


def test_import_never_replaces_a_run_and_export_never_replaces_a_ledger(finished):
    finished.fork("evaluate.methods=[sat]")
    finished.ok("export", "fork.sat")

    assert "--as NAME" in finished.fails(2, "import", "fork.sat", "--as", "sums")
    assert "is not a bundle" in finished.fails(2, "export", "sat.db")
    assert "not a bundle of this run" in finished.fails(2, "export", "fork.sat", "--run", "sums")
    finished.ok("export", "fork.sat")
    assert finished.ok("verify", "--all").count("intact") == 2


def test_check_needs_no_ledger_and_says_what_it_cannot_prove(finished):
    digest = finished.value("select digest from runs")
    finished.ok("export", "run.sat")
    finished.ledger.unlink()

    report = finished.ok("check", "run.sat", "--digest", digest)

    assert all(part in report for part in ("replayed exactly", "0 grades", "oracle", "cannot show"))
    assert "not 0000" in finished.fails(1, "check", "run.sat", "--digest", "0000")
    assert not finished.ledger.exists()


def packed(header, body=b""):
    fields = {"sat_bundle": 1, "name": "x", "digest": "00", "bytes": len(body)} | header
    return zstandard.compress(json.dumps(fields).encode() + b"\n" + body)


@pytest.mark.parametrize(
    ("content", "code", "message"),
    [
        (lambda whole: whole[: len(whole) // 2], 1, "damaged or incomplete"),
        (lambda _: b"PK\x03\x04", 2, "is not a bundle"),
        (lambda _: packed({"sat_bundle": 4}), 2, "Upgrade"),
        (lambda _: packed({"bytes": 21 * 10**9}), 2, "20 GB"),
        (lambda _: packed({"bytes": 10}, b'"a"\n' * 10**6), 1, "more than its header says"),
        (lambda _: packed({}, b"0" * 70 * 2**20), 1, "too long"),
    ],
)
def test_a_bad_bundle_is_refused_before_a_ledger_is_made(lab, small, content, code, message):
    (lab.folder / "bad.sat").write_bytes(content(small[2]))

    assert message in lab.fails(code, "import", "bad.sat")
    assert not lab.ledger.exists()


JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=3), st.lists, max_leaves=4
)


@settings(max_examples=300)
@given(st.data())
def test_a_fuzzed_bundle_is_refused_or_is_the_same_run(small, data):
    folder, digest, compressed, plain = small
    way = data.draw(st.sampled_from(["compressed", "plain", "field"]))
    if way == "field":
        header, *lines = map(json.loads, plain.splitlines())
        event = data.draw(st.sampled_from([line for line in lines if isinstance(line, list)]))
        event[data.draw(st.integers(0, 5))] = data.draw(JSON)
        body = "".join(json.dumps(line) + "\n" for line in lines).encode()
        content = packed(header | {"bytes": len(body)}, body)
    else:
        content = bytearray(compressed if way == "compressed" else plain)
        at = data.draw(st.integers(0, len(content) - 1))
        content[at : at + data.draw(st.integers(0, 2))] = data.draw(st.binary(max_size=2))
        content = content if way == "compressed" else zstandard.compress(content)
    (folder / "fuzzed.sat").write_bytes(content)
    target = folder / "target.db"
    target.write_bytes((folder / "sat.db").read_bytes())

    try:
        import_bundle(folder / "fuzzed.sat", target, "fuzzed")
        expected = 2
    except SatError:
        expected = 1

    with reading(target) as ledger:
        assert [verify(run).digest for run in ledger.runs()] == [digest] * expected


@pytest.mark.parametrize(
    ("command", "file"), [("export --parquet .", "problems.parquet"), ("report", "report.html")]
)
def test_only_what_sat_wrote_is_replaced(finished, command, file):
    finished.write(file, "<!doctype html><p>Mine")

    assert f"{file} exists" in finished.fails(2, *command.split())
    assert (finished.folder / file).read_text() == "<!doctype html><p>Mine"
    assert not (finished.folder / "accuracy.parquet").exists()

    (finished.folder / file).unlink()
    for _ in range(2):
        finished.ok(*command.split())


def test_an_option_given_twice_is_refused_and_not_half_obeyed(finished):
    twice = ["--run", "other", "--run=sums"]

    assert "one --run" in finished.fails(2, "export", "run.sat", *twice)
    assert "one --run" in finished.fails(2, "show", "p/1", *twice)
