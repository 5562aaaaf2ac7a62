"""The pages show what the commands print: for two runs, a sweep, tools, pictures and a program."""

import io
import itertools
import re
import sys
from urllib.parse import urlencode

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.lab import LEARN, Lab, sums
from tests.queries.browsing import at, get
from tests.scripted import Call, Server

MARKUP = "</pre><img src=x><b id=injected>"
PICTURE_BYTES = 3 * 200 * 150  # of noise, which cannot be compressed
TOOLS = f'''
from sat.tools import ToolError

def look_up(code: str) -> str:
    """Looks a sum up."""
    if code == "nothing":
        raise ToolError("There is no such sum.")
    return "{MARKUP}"
'''
PROGRAM = """
import json, os, sys, urllib.request

def ask(text):
    body = {"model": "b", "messages": [{"role": "user", "content": text}]}
    headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    request = urllib.request.Request(url, json.dumps(body).encode(), headers)
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]

problem = sys.stdin.read()
ask("Zig. " + problem)
print("Checked twice.", ask("Again. " + problem))
"""
TABLES = """(tables) => tables.map(
    (table) => [...table.rows].map((row) => [...row.cells].map((cell) => cell.textContent.trim()))
)"""


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    """Two rosters and two seeds, with two repeats. Member c errs, and only in one repeat."""
    with Server() as server:
        lab = Lab(tmp_path_factory.mktemp("swept"), server)
        times = itertools.count()

        def script(asked):
            wrong = asked.model == "m-c" and asked.truth > 1000 and next(times) % 3
            return f"Answer: {asked.truth + bool(wrong)}"

        server.script = script
        lab.problems(sums(3))
        lab.configure(
            concurrency=1,
            evaluate={"methods": ["mixture"], "repeats": 2},
            sweep={"team": [["a", "b"], ["c", "b"]], "seed": [1, 2]},
        )
        lab.run()
        yield lab


@pytest.fixture(scope="module")
def equipped(tmp_path_factory):
    """Member a has a tool. Both problems show one picture, and one has earlier turns."""
    with Server() as server:
        lab = Lab(tmp_path_factory.mktemp("equipped"), server)
        noise = np.random.default_rng(0).integers(0, 256, (150, 200, 3), dtype="uint8")
        Image.fromarray(noise).save(picture := io.BytesIO(), "png")
        (lab.folder / "chart.png").write_bytes(picture.getvalue())
        earlier = [{"role": "user", "content": MARKUP}, {"role": "assistant", "content": "Go on."}]
        lab.problems(
            {"id": row["id"], "answer": row["answer"], "image": "chart.png"}
            | {"messages": [*before, {"role": "user", "content": row["problem"]}]}
            for row, before in zip(sums(2), [earlier, []], strict=True)
        )
        lab.write("tools.py", TOOLS)
        lab.write("agent.py", PROGRAM)
        lab.every_member(price={"input": 1, "output": 4})
        a, *others = lab.experiment["team"]
        lab.configure(
            team=[a | {"tools": ["look_up"]}, *others],
            tools={"look_up": "tools.py:look_up"},
            benchmarks=[{"name": "sums", "path": "sums.jsonl", "system": "You read charts."}],
            methods={"mine": {"command": [sys.executable, "agent.py"]}},
            evaluate={"methods": ["mine", "vote", "self_consistency"], "samples": 3},
        )

        def script(asked):
            if asked.tools and not asked.results:
                return [Call("look_up", {"code": code}) for code in ("nothing", "a = 1\nb = 2")]
            return f"I read {asked.text.count('Again.')}.\n\nAnswer: {asked.truth}"

        server.script = script
        lab.run()
        yield lab


def unescaped(markdown):
    return re.sub(r"\\(.)", r"\1", markdown.replace("<br>", "\n")).replace("`", "").strip()


def printed(lab, *command):
    """The command's tables as rows of cells, and all its other lines."""
    tables, others = [], []
    for block in lab.ok(*command, "--format=markdown").split("\n\n"):
        if block.startswith("|"):
            header, _, *rows = (line[2:-2].split(" | ") for line in block.strip().splitlines())
            tables += [[list(map(unescaped, row)) for row in (header, *rows)]] if rows else []
        elif block.strip():
            others.append(unescaped(block.strip().removeprefix("**").removesuffix("**")))
    return tables, others


def expect_printed(section, lab, *command):
    tables, others = printed(lab, *command)
    assert tables
    assert section.locator("table").evaluate_all(TABLES) == tables
    assert [line for line in others if line not in section.text_content()] == []


def compare(tab, lab, **sides):
    return tab.open(f"{tab.origin(lab)}/compare?{urlencode(sides)}")


def test_a_sweeps_page_has_its_results_differences_and_figures(swept, tab, medium):
    page = tab.open(getattr(tab, medium)(swept, "sums"))

    expect_printed(page.locator("#results"), swept, "results", "sums")
    expect_printed(page.locator("#differences"), swept, "diff", "sums")
    expect(page.get_by_role("img", name="accuracy against team")).to_be_visible()


def test_a_sweeps_rows_lead_to_its_runs_and_back(swept, tab):
    page = tab.open(tab.viewer(swept, "sums"))

    page.locator("#results tr", has_text="c+b").get_by_role("link", name="mixture").first.click()
    expect(page.locator("h1")).to_have_text("sums@team=c+b")
    page.get_by_role("link", name="sums@seed=2,team=c+b").click()
    page.locator(".facts").get_by_role("link", name="sums").click()
    page.locator("#differences").get_by_role("link", name="mixture").first.click()
    expect(page.locator("h1")).to_have_text("sums@team=a+b:mixture and sums@team=c+b:mixture")


def test_the_form_offers_two_variants_first(swept, tab):
    page = tab.open(tab.origin(swept))

    page.get_by_role("button", name="Compare").click()

    expect(page.locator("h1")).to_have_text("sums@team=a+b and sums@team=c+b")


@pytest.mark.parametrize(
    "sides",
    [
        {"first": "sums@seed=1,team=a+b", "second": "sums@seed=1,team=c+b"},
        {"first": "sums@team=c+b:member:c", "second": "sums@team=c+b:member:b"},
        {"first": "sums"},
    ],
    ids=["two runs", "two methods of a variant", "a sweep"],
)
def test_compare_is_diff_and_each_change_opens_where_it_happened(swept, tab, sides):
    page = compare(tab, swept, **sides)

    expect_printed(page.locator("#differences"), swept, "diff", *sides.values())
    expect_printed(page.locator("#changes"), swept, "diff", *sides.values(), "--problems")
    changes = swept.json("diff", *sides.values(), "--problems")
    number, change = max(enumerate(changes), key=lambda each: each[1]["repeat"])
    page.locator("#changes tbody a").nth(number).click()
    page.reload()
    outcomes = ["right", "wrong"] if change["difference"] < 0 else ["wrong", "right"]
    for side, outcome in zip(("first", "second"), outcomes, strict=True):
        given = page.frame_locator(f"iframe[title={side}]").locator(".given")
        expect(given).to_contain_text(f"repeat {change['repeat']}")
        expect(given.locator(".sign")).to_have_accessible_name(outcome)


def test_a_runs_page_has_all_that_results_prints(equipped, visit):
    (accuracy, *tables), others = printed(equipped, "results")
    page = visit(equipped)

    [shown] = page.locator(".results").evaluate_all(TABLES)
    assert [[name, "{} [{}]".format(*figure.split())] for name, figure in shown[1:]] == accuracy[1:]
    assert len(tables) > 1  # the costs, and the vote of equal cost
    assert sorted(page.locator(".printed").evaluate_all(TABLES)) == sorted(tables)
    assert [line for line in others[1:] if line not in page.text_content("main")] == []


def test_a_turn_shows_its_tool_calls_as_text(equipped, visit):
    calls = equipped.sql(
        "from tool_calls where problem = 'p/1' and method = 'opening' order by position"
    )
    page = visit(equipped, at("problem", benchmark="sums", id="p/1", method="member:a"))

    expect(page.locator(".call .result")).to_have_text([call["result"] for call in calls])
    expect(page.locator(".call .result").last).to_have_text(MARKUP)
    expect(page.locator(".call summary")).to_have_text(["Called look_uperror", "Called look_up"])
    assert page.locator(".arguments").last.inner_text() == "code:\na = 1\nb = 2"
    expect(page.locator("#injected")).to_have_count(0)


def test_any_step_of_a_turn_with_tools_opens_that_turn(equipped, tab):
    [call] = equipped.sql("from tool_calls where method = 'opening' order by all limit 1")
    step = equipped.value(f"select path from events where seq = {call['seq']}")

    _, address = get(tab.origin(equipped), f"/open?{urlencode({'run': 'sums', 'path': step})}")

    assert step != call["path"]
    assert address.endswith(urlencode({"turn": call["path"]}))


def test_a_page_names_skipped_teams_and_where_a_strategy_came_from(lab, tab):
    lab.problems(sums(3))
    lab.bank(1)
    lab.configure(
        learn=LEARN | {"problems": 2, "rounds": 1, "candidates": 1, "start_from": "bank.toml"},
        evaluate={"methods": ["sat"], "skip_when_unanimous": True},
    )
    lab.server.script = lambda asked: None if asked.kind else f"Answer: {asked.truth}"
    lab.run()

    page = tab.open(tab.report(lab, "sums"))

    expect(page.locator(".root .origin")).to_contain_text("bank.toml")
    _, (_, *notes) = printed(lab, "results")
    assert [line for line in notes if line not in page.text_content("main")] == []
    page.get_by_role("link", name="sat coverage").click()
    page.locator("[name=outcome]").select_option("right")
    page.locator(".problems a[href*=right]").click()
    expect(page.locator("#reading .notice")).to_contain_text("no team was convened")


def test_a_problem_shows_its_picture_system_text_and_earlier_turns(equipped, visit):
    page = visit(equipped, at("problem", benchmark="sums", id="p/0"))

    expect(page.locator("img")).to_have_js_property("naturalWidth", 200)
    expect(page.locator(".context .prose")).to_have_text(["You read charts.", MARKUP, "Go on."])
    expect(page.locator(".said small")).to_have_text(["system", "user", "assistant"])


def test_a_report_holds_a_picture_once_and_counts_it_toward_its_limit(equipped, tab):
    whole, small = equipped.folder / "whole.html", equipped.folder / "small.html"
    equipped.ok("report", "--out", whole)
    assert whole.read_text(encoding="utf-8").count('type="image/png"') == 1

    limit = whole.stat().st_size - PICTURE_BYTES
    assert "of 0 of 2 problems" in equipped.ok("report", "--out", small, "--max-mb", limit / 1e6)
    assert small.stat().st_size <= limit
    page = tab.open(small.as_uri() + at("problem", benchmark="sums", id="p/0"))
    expect(page.locator(".pictures")).to_contain_text("A picture was left out")


def test_a_program_shows_its_calls_and_then_its_output_as_show_does(equipped, visit):
    turns = [t for t in equipped.json("show", "p/1", "--method=mine") if t["method"] == "mine"]
    page = visit(equipped, at("problem", benchmark="sums", id="p/1", method="mine"))

    assert [turn["kind"] for turn in turns] == ["call", "call", "output"]
    expect(page.locator(".address small")).to_have_text([turn["kind"] for turn in turns])
    shown = page.locator(".turn > .prose").all_inner_texts()
    assert [text.split() for text in shown] == [turn["text"].split() for turn in turns]
    expect(page.locator(".turn .verdict")).to_have_text(["1008✓"])
