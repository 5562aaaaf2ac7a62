"""A run's pages, as their reader meets them: in a real browser, in the report and in the viewer."""

import itertools
import re
from contextlib import closing
from pathlib import Path
from urllib.parse import parse_qsl
from urllib.request import url2pathname

import pytest
from playwright.sync_api import expect

import queries
from queries.analysis.results import label
from queries.store.catalog import public_views
from queries.tables import cell_text
from queries.web.report import learning
from queries.web.viewer.pages import row_address
from tests.lab import LEARN, Lab, sums
from tests.queries.browsing import at, get
from tests.scripted import Server, Status, solve

MARKUP = "</script><img src=x><b id=injected>"
BENCHMARKS = ["sums", *(f"a_long_benchmark_{n}" for n in range(7))]
RICH, RESCUED = (f"test/intermediate_algebra/{n}.json" for n in (101, 102))
REPLY = r"""## Plan

**Count** the layers, then <b>add</b> \x1b:

1. one
2. two

It can’t be less.

| a | b |
|---|---|
| 1 | 2 |

```python
print("$HOME/$USER")
```

![remote](URL/pixel.png) $0.\overline{142857}$ $\left(\frac{\frac{1}{2}}{\frac{3}{4}}\right)$ $(1)$
$50% + 1$ $\phantom{7}8$ $\nosuch$ $HOME/$USER

Answer: 1808"""
LEAK = {"quote": "add the thousands", "finding": "leak", "reason": "Fine.", "passed": False}


def tour_script(url):
    times = {f"m-{name}": itertools.count() for name in "abc"}

    def script(asked):
        if asked.kind == "audit" and asked.chance() < 0.4:
            return LEAK
        if asked.kind:
            return None
        is_opening = "Answer: 1" not in asked.text
        if asked.truth == 1808 and is_opening:
            return REPLY.replace("URL", url).replace(r"\x1b", "\x1b")
        if asked.truth == 1824 and is_opening:  # right in one repeat and wrong in the other
            return f"Answer: {1824 + next(times[asked.model]) % 2}"
        if asked.truth == 1816:
            return f"A zebra, striped.\n\nAnswer: {1817 if is_opening else 1816}"
        return "Let me think.\n\n" * 12 + solve(asked)

    return script


@pytest.fixture(scope="module")
def tour(tmp_path_factory):
    """Eight benchmarks, long ids, two repeats, a tournament, a rescue and rich replies."""
    with Server() as server, pytest.MonkeyPatch.context() as patch:
        lab = Lab(tmp_path_factory.mktemp("tour"), server)
        for number, name in enumerate(BENCHMARKS):
            rows = sums(1, 100 + number) if number else sums(4)
            long = [row | {"id": f"test/intermediate_algebra/{row['id'][2:]}.json"} for row in rows]
            lab.problems(long, f"{name}.jsonl")
        lab.every_member(price={"input": 1, "output": 4})
        lab.configure(
            benchmarks=[{"name": name, "path": f"{name}.jsonl"} for name in BENCHMARKS],
            learn=LEARN | {"problems": 3, "bank_size": 3},
            evaluate={"methods": ["sat", "linearized", "vote", "debate"], "repeats": 2},
            judge={"mode": "tournament"},
        )
        server.script = tour_script(server.url)
        lab.run()
        patch.setattr(learning, "GRID_CELLS", 6)  # so that two rivals fill the grid
        yield lab


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """A run stopped part of the way, with a loaded bank and markup for names; and a question."""
    with Server() as server:
        lab = Lab(tmp_path_factory.mktemp("odd"), server)
        lab.problems([row | {"id": f"{MARKUP}\x1b{n}"} for n, row in enumerate(sums(6))])
        lab.bank(2)
        lab.configure(name=MARKUP, retries=0, concurrency=1, judge={"mode": "vote"})
        server.script = lambda _: Status(401) if len(server.asked) > 36 else None
        lab.fails(3, "run", "experiment.toml")
        server.script = lambda _: "Answer: 42"
        lab.ok("solve", "What is 40 + 2?", "--experiment", "experiment.toml")
        yield lab


def row(page, method):
    return page.locator(".results tr", has=page.get_by_role("rowheader", name=method, exact=True))


def problem(row, **more):
    return at("problem", benchmark=row["benchmark"], id=row["problem"], **more)


def names(page):
    return page.locator(".problems .name b")


def test_the_page_leads_with_the_paired_findings_and_explains_its_terms(tour, visit):
    page = visit(tour)

    for number, rival in enumerate(["best_member", "linearized"]):
        paired = tour.json("diff", f"sums:{rival}", "sums:sat")[-1]
        gain, low, high = (f"{100 * paired[key]:+.1f}" for key in ("difference", "low", "high"))
        sentence = (
            f"{gain} points (95% interval {low} to {high}, p = {paired['p']:.3f}, paired on 8"
        )
        expect(page.locator("#finding p").nth(number)).to_contain_text(sentence.replace("-", "−"))
    for term in ("sat", "pool", "certificate", "opening", "oracle"):
        page.locator(f"a[href='#term-{term}']").first.click()
        expect(page.locator(f"#term-{term}")).to_be_in_viewport()
    expect(page.locator("#term-oracle")).to_contain_text("sat can pass it")


def test_a_tournament_shows_its_matches_with_the_reasons_in_both_orders(tour, visit):
    [judged, *_] = tour.sql("from judgements where len(matches) > 0 order by path")
    page = visit(tour, problem(judged, method=judged["method"], repeat=judged["repeat"]))

    expect(page.locator(".matches > li")).to_have_count(len(judged["matches"]))
    expect(page.locator(".matches > li").first.locator(".prose")).to_have_text(["It adds up."] * 2)
    page.locator(".matches > li > a").first.click()
    met = [judged["matches"][0][side] for side in ("holder", "challenger")]
    strategies = [tour.value(f"select strategy from certificates where path = '{p}'") for p in met]
    expect(page.locator(".certificate header a")).to_have_text(strategies)


def test_markdown_and_mathematics_are_set_and_html_stays_text(tour, visit):
    page = visit(tour, at("problem", benchmark=BENCHMARKS[1], id=RICH, method="member:a"))
    reply = page.locator(".turn .prose")

    expect(reply.locator("h2, strong, li, td")).to_have_text(
        ["Plan", "Count", "one", "two", "1", "2"]
    )
    expect(reply.locator("pre")).to_have_text('print("$HOME/$USER")')
    for kept in (r"<b>add</b> \u001b", "![remote](http", r"$\nosuch$ $HOME/$USER"):
        expect(reply).to_contain_text(kept)
    expect(page.locator("img, .prose a")).to_have_count(0)

    expect(reply.locator("math").nth(3)).to_have_text("50%+1")
    expect(reply.locator("mphantom")).to_be_hidden()
    expect(reply.locator("mover")).not_to_have_css("border-top-width", "0px")


def test_brackets_stretch(tour, visit):
    page = visit(tour, at("problem", benchmark=BENCHMARKS[1], id=RICH, method="member:a"))
    if not page.evaluate(HAS_MATH_FONT):
        pytest.skip("no font for mathematics is installed")
    tall, short = (page.locator(".turn math").nth(n).locator("mo").first for n in (1, 2))
    assert tall.bounding_box()["height"] > 1.5 * short.bounding_box()["height"]


HAS_MATH_FONT = """() => {
    const pen = document.createElement("canvas").getContext("2d");
    const width = (font) => (pen.font = `40px ${font}`, pen.measureText("Math 123").width);
    const fonts = getComputedStyle(document.querySelector("math")).fontFamily.split(", ");
    return fonts.slice(0, -2).some((font) => width(`${font}, monospace`) !== width("monospace"));
}"""


def test_a_strategy_leads_to_its_reflection_audit_and_trials(tour, visit):
    rejected = tour.value("select min(strategy) from audits where reason = 'Fine.'")
    page = visit(tour, at("strategy", name=rejected))
    expect(page.locator(".why")).to_contain_text("“leak”, for the phrase “add the thousands”")
    page.get_by_role("link", name="Read the audit").click()
    expect(page.locator(".sought")).to_contain_text("add the thousands")
    page.locator(".sought").get_by_role("link", name=rejected).click()
    page.get_by_role("link", name="Read the reflection").last.click()
    expect(page.locator(".sought")).to_contain_text("Nobody checked the carry.")

    [tried, *_] = tour.sql(
        "from trials where strategy != 'initial' order by strategy, purpose desc"
    )
    page.evaluate("address => location.hash = address", at("strategy", name=tried["strategy"]))
    expect(page.locator(".changes ins", has_text="Trust nothing")).to_have_count(1)
    kept = page.locator(".changes").first.locator("del + ins + span").first
    assert kept.evaluate("span => !span.previousSibling.textContent.endsWith('\\n')")
    claim = page.locator(".why p", has_text="Source problem")
    expect(claim.get_by_role("link").first).to_have_text(tried["problem"])
    claim.get_by_role("link", name="Read the trial").click()
    expect(page.locator("#conversation")).to_contain_text(tried["strategy"])


def test_a_turn_has_an_address_that_outlasts_a_reload_and_back(tour, visit, tab):
    [pool, *_] = tour.sql("from certificates where benchmark = 'sums' and method = 'sat'")
    page = visit(tour, problem(pool, method="sat", strategy=pool["strategy"]))
    last = page.locator(".turn").last

    last.locator(".address").click()
    expect(last).to_be_focused()
    address = page.url
    page.evaluate("scrollBy(0, -321)")
    # Firefox may find a font only after the place is restored, and then moves by a line.
    slack = 30 if page.context.browser.browser_type.name == "firefox" else 0
    place = pytest.approx(page.evaluate("scrollY"), abs=slack)
    page.reload()
    expect(last).to_be_focused()
    assert 1000 < page.evaluate("scrollY") == place

    page.locator(".methods a", has_text="debate").click()
    expect(page.locator("#conversation")).to_have_text("Transcript: debate")
    expect(page.locator(".turn").first).to_be_in_viewport()
    page.evaluate("history.back()")
    expect(page.locator(".sought")).to_be_visible()
    assert page.evaluate("scrollY") == place

    expect(tab.open(address, afresh=True).locator(".sought header")).to_be_in_viewport()


def test_rescues_and_changed_answers_can_be_found(tour, visit):
    rescued = tour.column("select distinct problem from rescues where method = 'debate'")
    page = visit(tour, at("problems", method="debate", outcome="rescued"))
    assert RESCUED in rescued
    assert sorted(names(page).all_inner_texts()) == sorted(rescued)

    page.locator("[name=outcome]").select_option("corrected")
    page.locator(".problems a[href*=corrected]", has_text=RESCUED).click()
    expect(page.locator(".sought .change").first).to_have_text("changed from1817✕")
    expect(page.locator(".sought .change").first).to_be_in_viewport()
    expect(page.locator(".change")).to_have_count(3)


def test_the_filters_shown_are_the_filters_applied_down_to_the_repeat(tour, visit):
    def expect_listed(where):
        count = tour.value(f"select count(distinct problem) from answers where {where}")
        expect(page.locator(".status")).to_have_text(re.compile(f"^{count} problem"))

    [mixed, *_] = tour.sql(
        """select problem, method, arg_max(if(correct, 'right', 'wrong'), repeat) as later
           from answers group by all having min(correct) < max(correct) order by all"""
    )
    page = visit(tour, at("problems", method="sat", outcome="wrong"))
    page.locator("[name=method]").select_option("")
    expect_listed("not correct")
    page.locator("[name=method]").select_option("vote")
    expect(page.locator("[name=outcome]")).to_have_value("wrong")
    expect_listed("not correct and method = 'vote'")

    page.locator("[name=method]").select_option(mixed["method"])
    page.locator("[name=outcome]").select_option(mixed["later"])
    page.locator(".problems a[href*='repeat=1']", has_text=mixed["problem"]).click()
    expect(page.locator(".repeats [aria-current]")).to_have_text("1")
    given = page.locator(".methods > a", has_text=label(mixed["method"]))
    expect(given.locator(".sign")).to_have_accessible_name(mixed["later"])


def test_a_search_takes_words_and_phrases_keeps_to_its_method_and_reaches_each_match(tour, visit):
    page = visit(tour, at("problems", q='"count the LAYERS"'))
    expect(names(page)).to_have_text([RICH])
    page.locator(".problems a").click()
    expect(page.locator(".sought mark")).to_have_text(["Count", " the layers"])

    page.evaluate("history.back()")
    page.locator("[name=method]").select_option("debate")
    expect(page.locator(".status")).to_have_text("0 problems.")
    page.get_by_role("searchbox").fill("striped zebra")
    expect(page.locator(".problems small").first).to_contain_text("12 matches")
    page.locator(".problems a").click()
    expect(page.locator(".hits a", has_text="debate")).to_have_count(12)
    page.locator(".hits a", has_text="repeat 1").last.click()
    expect(page.locator(".repeats [aria-current]")).to_have_text("1")
    page.get_by_role("button", name="Previous").click()
    expect(page.locator(".stepper span")).to_have_text("Match 18 of 18")
    expect(page.locator(".turn").last.locator("mark.current")).to_be_in_viewport()


@pytest.mark.parametrize(
    "words", ['"2. two"', "“count the layers”", '"layers, then', "CAN'T", '"| a | b |"', "##"]
)
def test_a_search_reads_replies_as_written_and_marks_its_match(tour, visit, words):
    page = visit(tour, at("problems", q=words, outcome="right"))

    expect(names(page)).to_have_text([RICH])
    page.locator(".problems a").click()
    expect(page.locator(".sought mark").first).to_be_visible()


def test_a_switch_shows_replies_as_written(tour, visit):
    where = f"problem = '{RICH}' and member = 'a' and method = 'opening' and repeat = 0"
    written = tour.value(f"select text from messages where {where}").replace("\x1b", r"\u001b")
    page = visit(tour, at("problem", benchmark=BENCHMARKS[1], id=RICH, method="member:a"))

    page.get_by_label("Show as written").check()
    assert page.locator(".turn .written").inner_text() == written
    page.get_by_label("Show as written").uncheck()
    expect(page.locator(".turn h2")).to_have_text("Plan")


def test_a_row_of_any_view_opens_in_its_own_repeat_and_at_its_own_turn(tour, tab):
    with closing(queries.connect(tour.ledger)) as db:
        turns = [path for (path,) in db.sql("select path from messages").fetchall()]
        tried = set()
        for view in public_views().values():
            path = next((name for name in ("turn", "path") if name in view.columns), None)
            if not path and not {"problem", "repeat"} <= set(view.columns):
                continue
            late = f"{path} like '%/repeat1/%'" if path else "repeat = 1"
            found = db.sql(f"from {view.name} where {late} order by all limit 1")
            for values in found.fetchall():
                row = dict(zip(found.columns, map(cell_text, values), strict=True))
                status, address = get(tab.origin(tour), row_address(row, None))
                opened = dict(parse_qsl(address.partition("#problem?")[2]))
                assert (status, opened["repeat"]) == (303, "1"), view.name
                if path and row[path] in turns:
                    assert opened["turn"] == row[path], view.name
                tried.add(view.name)
    assert tried >= {"preferences", "calls", "requests", "events", "judgements", "conversations"}


def test_a_bad_address_says_what_is_wrong_with_it(tour, visit):
    good = {"benchmark": BENCHMARKS[1], "id": RICH, "method": "debate"}
    page = visit(tour, "#nowhere")
    expect(page.locator("#view h1")).to_have_text("No such page")

    for kind, address in {
        "problem": at("problem", **good | {"id": "x"}),
        "method": at("problem", **good | {"method": "x"}),
        "repeat": at("problem", **good, repeat=2),
        "strategy": at("problem", **good, strategy="x"),
        "turn": at("problem", **good, turn="x"),
        "outcome": at("problems", outcome="x"),
    }.items():
        page.evaluate("address => location.hash = address", address)
        expect(page.locator("#view h1")).to_have_text(f"No such {kind}")


def test_the_grid_and_the_tree_show_what_learning_did(tour, visit):
    bank = tour.sql("select * from bank order by rank")
    others = tour.value("select count(distinct strategy) from trials") - len(bank)
    page = visit(tour)

    grid = page.locator(".grid").first
    expect(grid.locator("tbody th a")).to_have_text([pick["strategy"] for pick in bank])
    expect(grid.locator(".added")).to_have_count(sum(pick["newly_covered"] for pick in bank))
    expect(page.locator(".node")).to_have_count(len(tour.sql("from strategies")))
    expect(page.locator("#bank summary")).to_have_text(f"{others} strategies tried and not picked")
    expect(page.locator("#bank details")).to_contain_text("These 2 solved the most")
    grid.locator(".added").first.click()
    expect(page.locator("#conversation")).to_contain_text(bank[0]["strategy"])


LAYOUT_FAULTS = """() => {
    const all = (css) => [...document.querySelectorAll(css)].filter((e) => e.checkVisibility());
    const box = (e) => e.getBoundingClientRect();
    const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 1;
    const isCut = (e) => getComputedStyle(e).textOverflow === "ellipsis"
        && e.scrollWidth > e.clientWidth;
    const dots = all(".plot circle:not(.ring)").map(box);
    const hides = (a, b) => a !== b && Math.hypot(a.x - b.x, a.y - b.y) < 3;
    return [
        ...all("html").filter((e) => e.scrollWidth > innerWidth),
        ...all(".bar a, .figure").filter((e) => box(e).right > innerWidth),
        ...all("main *, .bar *").filter((e) => isCut(e) && !e.closest("[title]")),
        ...all(".plot a text").filter((e) => dots.some((dot) => meet(box(e), dot))),
        ...all(".plot").filter(() => dots.some((a) => dots.some((b) => hides(a, b)))),
    ].map((e) => e.outerHTML.slice(0, 100));
}"""
FOCUS_IS_IN_SIGHT = """() => {
    const { x, y, width, height } = document.activeElement.getClientRects()[0];
    return document.activeElement === document.elementFromPoint(x + width / 2, y + height / 2);
}"""


def test_nothing_is_cut_hidden_or_covered_at_any_width(tour, visit):
    page = visit(tour)
    headings = page.locator(".grid").first.locator(".turned").all_inner_texts()
    assert len(set(headings)) == 3
    assert all(heading.isdigit() for heading in headings)

    for step, arrived in [
        ("[href='#top']", "#top"),
        (".figure", ".problems"),
        (".problems a", ".turn"),
    ]:
        page.locator(step).first.click()
        page.wait_for_selector(arrived)
        for width in (1366, 683, 375):
            page.set_viewport_size({"width": width, "height": 740})
            assert page.evaluate(LAYOUT_FAULTS) == [], (step, width)

    page.set_viewport_size({"width": 240, "height": 740})
    page.locator("[href='#top']").click()
    page.locator(".grid a.trial").nth(5).focus()
    for _ in range(6):
        page.keyboard.press("Shift+Tab")
        assert page.evaluate(FOCUS_IS_IN_SIGHT)


def test_a_figure_leads_to_its_problems_then_to_the_judge_and_back(finished_once, visit):
    accuracy = finished_once.value("select accuracy from accuracy where method = 'sat'")
    [flawed, *_] = finished_once.sql(
        "select * from certificates where method = 'sat' and len(defects) > 0 order by all"
    )
    page = visit(finished_once)
    expect(row(page, "sat").locator("b")).to_have_text(f"{100 * accuracy:.1f}")
    expect(page.locator("#cost .plot.wide")).to_contain_text("Dollars per answer")

    row(page, "sat").locator(".figure").press("Enter")
    expect(names(page)).to_have_count(6)
    page.locator(".problems a", has_text=flawed["problem"]).click()
    entry = page.locator(".pool > li", has_text=flawed["strategy"])
    entry.get_by_role("link", name="second").click()

    chosen, other = (page.locator(".certificate").nth(number) for number in (0, 1))
    expect(other).to_contain_text(flawed["text"].splitlines()[0])
    expect(other.locator(".defects")).to_have_text("bad sum")
    expect(chosen.locator(".tag")).to_have_text("chosen")
    for together in (chosen, other, page.get_by_text("It adds up.").first):
        expect(together).to_be_in_viewport(ratio=1)

    for _ in range(3):
        page.evaluate("history.back()")
    expect(row(page, "sat").locator(".figure")).to_be_focused()


def test_an_unfinished_run_says_what_each_figure_rests_on_and_names_stay_text(odd, visit):
    [sat] = odd.sql(f"from accuracy where method = 'sat' and run = '{MARKUP}'")
    assert 0 < sat["n"] < 6
    page = visit(odd, run=MARKUP)

    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page.locator("#top .notice")).to_contain_text("This run is stopped")
    expect(row(page, "sat")).to_contain_text(f"on {sat['n']} of 6")
    expect(page.locator("#bank li")).to_have_text(["s0", "s1"])
    expect(page.locator("#cost .plot.wide")).to_contain_text("Tokens per answer")
    page.get_by_role("link", name="still to come").click()
    page.locator(".problems a").first.click()
    expect(page.locator("#view h1")).to_contain_text(MARKUP + r"\u001b")
    expect(page.locator("img, #injected")).to_have_count(0)


def test_a_question_without_gold_is_shown_but_not_scored(odd, visit):
    page = visit(odd, run=odd.value(f"select run from runs where run != '{MARKUP}'"))

    page.get_by_role("link", name="Read what the team answered").click()
    page.locator(".problems a").click()
    expect(page.locator(".pool .verdict")).to_have_text(["42", "42"])
    expect(page.locator(".results, .sign")).to_have_count(0)


def test_the_limit_counts_packed_bytes_and_never_costs_a_certificate(tour, tab):
    out = tour.folder / "limited.html"
    whole = Path(url2pathname(tab.report(tour, "sums").removeprefix("file://"))).stat().st_size
    assert "transcripts of" not in tab.open(tab.report(tour, "sums")).inner_text("#transcripts")
    said = tour.ok("report", "--out", out, "--max-mb", 0.95 * whole / 1e6)
    assert 0.9 * whole < out.stat().st_size <= 0.95 * whole
    assert re.search(r"transcripts of \d of 11 problems", said)

    said = tour.ok("report", "--out", out, "--max-mb", 0.001, "--problem", RICH)
    assert "over the limit of 0.001 MB" in said
    assert "transcripts of 1 of 11 problems" in said
    page = tab.open(out.as_uri() + at("problem", benchmark=BENCHMARKS[1], id=RICH, method="vote"))
    expect(page.locator(".turn")).to_have_count(3)
    page = tab.open(out.as_uri() + at("problems", q="zebra", method="sat"))
    page.locator(".problems a").click()
    expect(page.locator(".certificate mark")).to_have_text(["zebra"] * 2)
    command = page.locator("#view .notice code").inner_text()
    assert page.locator(".statement").inner_text() in tour.ok(*command.split()[1:])


def test_the_viewer_holds_every_transcript(tour, tab):
    page = tab.open(tab.viewer(tour, "sums") + "#problems")
    expect(page.locator(".status")).to_have_text("11 problems.")
    expect(page.get_by_text("no transcript")).to_have_count(0)


def test_a_report_is_the_same_each_time_and_replaces_only_a_report(odd):
    out = odd.folder / "report.html"
    odd.ok("report")
    first = out.read_bytes()
    odd.ok("report")
    assert out.read_bytes() == first

    assert "above 0" in odd.fails(2, "report", "--max-mb", "0")
    assert "no problem named 'x'" in odd.fails(2, "report", "--problem", "x")
    out.write_text("<!doctype html>my notes")
    assert "not sat's to replace" in odd.fails(2, "report")
    assert out.read_text() == "<!doctype html>my notes"
