"""`sat sql` and a real pipe, which every system treats differently."""

import subprocess


def test_a_query_on_stdin_is_utf_8_whatever_the_locale(finished, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")

    with finished.spawn("sql", "--format=csv", stdin=subprocess.PIPE, encoding="utf-8") as process:
        printed, _ = process.communicate("\ufeffselect length('π≈') as n, 'π≈' as text")

    assert printed.split() == ["n,text", "2,π≈"]


def test_a_pipe_that_stays_open_and_empty_is_not_waited_for(finished):
    with finished.spawn("sql", stdin=subprocess.PIPE, encoding="utf-8") as process:
        assert "accuracy" in process.stdout.read()
        assert process.wait() == 0
