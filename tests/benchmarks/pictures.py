"""The ledger's size and each command's peak memory, with many large pictures in a Parquet file.

    python -m tests.benchmarks.pictures [PICTURES [CONCURRENCY]]

Each picture is 1 MB of noise. Two members debate, so that six calls show it.
Memory grows with the concurrency, which is here the experiments' default.
"""

import io
import random
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import PIL.Image
from arro3.core import Array, DataType, RecordBatch, RecordBatchReader
from arro3.io import write_parquet

from tests.benchmarks.harness import measure, query, server, write_experiment

COMMANDS = [["run", "experiment.toml"], ["replay"], ["results"]]
SIDE = 577  # pixels, at three bytes each


def row(number):
    noise = random.Random(number).randbytes(3 * SIDE * SIDE)
    PIL.Image.frombytes("RGB", (SIDE, SIDE), noise).save(
        png := io.BytesIO(), "PNG", compress_level=0
    )
    return RecordBatch.from_pydict(
        {
            "problem": Array([f"What is {number} + 1?"], DataType.string()),
            "answer": Array([number + 1], DataType.int64()),
            "image": Array([png.getvalue()], DataType.binary()),
        }
    )


def main(pictures=500, concurrency=16):
    with TemporaryDirectory() as name, server("--chars", 200) as url:
        folder = Path(name)
        # A child's peak memory starts from its parent's, so a process of its own writes the file.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_problems, folder / "charts.parquet", pictures).result()
        team = [{"name": n, "model": f"m-{n}", "base_url": f"{url}/v1"} for n in "ab"]
        benchmarks = [{"name": "charts", "path": "charts.parquet"}]
        settings = {"team": team, "benchmarks": benchmarks, "evaluate": {"methods": ["debate"]}}
        write_experiment(folder, url, 0, concurrency=concurrency, **settings)
        for arguments in COMMANDS:
            usage = measure(folder, *arguments)
            print(f"{arguments[0]:8}{usage.peak_mib:5.0f} MiB{usage.cpu_s:7.1f} s CPU", flush=True)
        [counted] = query(folder, "select count(*) as calls from received")
        stored = sum(file.stat().st_size for file in folder.glob("*.db*"))
        ratio = stored / (pictures * len(row(0)["image"].to_pylist()[0]))
        print(
            f"After {counted['calls']:,} calls, the ledger is {ratio:.3f} times the pictures' size."
        )


def write_problems(path, pictures):
    rows = list(map(row, range(pictures)))
    write_parquet(RecordBatchReader.from_batches(rows[0].schema, rows), path)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
