"""Each guide is followed from an empty folder, with scripted models in place of Ollama's."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.manual import BLOCK, GUIDES, PAGES


def run(lab, line):
    for file in lab.folder.glob("*.toml"):
        text = file.read_text(encoding="utf-8")
        lab.write(file.name, text.replace('provider = "ollama"', f'base_url = "{lab.server.url}"'))
    command, _, out = line.partition(" > ")
    result = lab.sat(*shlex.split(command, comments=True)[1:])

    assert result.code == int(line.partition("# exits with ")[2] or 0), (line, result.err)
    assert result.out or result.code, line
    if out:
        lab.write(out.split()[0], result.out)


@pytest.mark.parametrize("guide", GUIDES)
def test_a_guide_works_as_it_is_written(lab, guide, monkeypatch):
    if "bubblewrap" in PAGES[guide] and not shutil.which("bwrap"):
        pytest.skip("bubblewrap is not installed")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    for file in lab.folder.iterdir():
        file.unlink()

    with ExitStack() as servers:
        for name, language, code in BLOCK.findall(PAGES[guide]):
            if name:
                lab.write(name, code)
            elif language == "sh":
                for line in code.splitlines():
                    run(lab, line)
            elif language == "console":
                command, usual = code.splitlines()
                server = servers.enter_context(lab.spawn(*command.split()[2:], "--port=0"))
                servers.callback(server.terminate)
                address = server.stdout.readline().strip()
            elif language == "python":
                program = [sys.executable, "-c", code.replace(usual, address)]
                run(lab, subprocess.check_output(program, text=True).splitlines()[-1])

    assert {row["status"] for row in lab.json("runs")} == {"finished"}


def test_there_is_a_guide_for_each_job_and_the_readme_names_it():
    assert len(GUIDES) == 7
    assert set(re.findall(r"docs/guides/\w+\.md", PAGES["README.md"])) == set(GUIDES)
