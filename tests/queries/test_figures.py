"""The figure files of `sat report --figures`."""

from xml.etree import ElementTree

from tests.lab import sums

NAMES = ["accuracy_against_bank_size", "accuracy_against_cost"]
NAMES += ["coverage_against_selection", "demonstrability"]


def texts(file):
    return {text.strip() for text in ElementTree.parse(file).getroot().itertext()}


def test_a_run_has_four_figures_that_a_paper_can_take(finished_once, lab):
    command, plots = (
        ["report", "--figures=plots", "--ledger", finished_once.ledger],
        lab.folder / "plots",
    )
    lab.ok(*command)

    written = {file.name: file.read_bytes() for file in sorted(plots.iterdir())}
    assert list(written) == [f"{name}.{format}" for name in NAMES for format in ("pdf", "svg")]
    for name in NAMES:
        assert b'width="237.6pt"' in written[f"{name}.svg"]
        assert b"/MediaBox [ 0 0 237.6 " in written[f"{name}.pdf"]
        assert b"/FontFile2" in written[f"{name}.pdf"]  # an embedded TrueType font
        assert b"/Type3" not in written[f"{name}.pdf"]
    bank_size, cost, coverage, demonstrability = (texts(plots / f"{name}.svg") for name in NAMES)
    assert {"Dollars per answer (log scale)", "sat", "a alone"} <= cost
    assert "linearized, sums" in coverage
    assert "their vote is right" in bank_size
    assert "sums" in demonstrability
    assert not (lab.folder / "report.html").exists()

    lab.ok(*command)
    assert {file.name: file.read_bytes() for file in plots.iterdir()} == written
    lab.write("plots/demonstrability.pdf", "mine")
    assert "not sat's to replace" in lab.fails(2, *command)


def test_a_sweep_has_a_curve_along_its_setting_and_its_values_stay_text(lab):
    lab.problems(sums(1))
    lab.configure(sweep={"guidance": ["<b>$1 or $2", "_none"]})
    lab.run()

    lab.ok("report", "--figures", "plots", "--out", "sweep.html")

    curve = texts(lab.folder / "plots/ablation-guidance.svg")
    assert {"<b>$1 or $2", "_none", "best member"} <= curve
    page = (lab.folder / "sweep.html").read_text()
    assert "&lt;b&gt;$1 or $2" in page
    assert page.count("<img") == 3
    assert "Cannot write" in lab.fails(2, "report", "--figures", "sums.jsonl/plots")
