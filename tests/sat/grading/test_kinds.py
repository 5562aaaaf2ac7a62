"""With no grader named, the comparison follows the gold's kind. The cases are model-labelled."""

import asyncio
import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sat.problems.problem import Problem
from sat.problems.spec import Benchmark
from sat.problems.splits import draw_splits

CASES = [
    *map(json.loads, Path(__file__).with_name("inferred_cases.jsonl").read_bytes().splitlines())
]

# A gold, then the answers that are right, then those that are wrong.
WORDINGS = r"""
14 March 1907 || March 14th, 1907 | 1907-03-14 | 14/03/1907 | the 14th of March, 1907 | Thursday, 14 Mar 1907 | It opened on **14 March 1907**. || 14 | 1907 | March 1907 | 14 May 1907 | before 14 March 1907 | 14 March 1907 or 1908 | 14 March 1907 BC
2019-04-06 || 6 April 2019 | 2019/04/06 | Apr. 6, 2019 || 04/06/2019 | 2009 | 2019-06-04
04/06/2019 || 4/6/2019 || 06/04/2019 | 2019-04-06 | 2/3
March 1907 || Mar 1907 || 14 March 1907 | May 1907
July 4 || 4 July | July 4th || 4 | June 4
7:15 p.m. || 7:15 PM | 19:15 | 7.15pm | 7:15 in the evening || 7:15 | 7:15 am | 7:16 pm | 7
5 pm || 5:00 p.m. | 17:00 | 5PM || 5 am | 5 | 5 pm or 6 pm
noon || 12 pm | 12:00 | Noon || midnight | 12 am
10:30 || 10:30 am || 10:30 pm | 1:03 | 1/3 | 10:30:15
5 km || 5km | 5 kilometres | 5,000 m | $5\,\text{km}$ | 5 | five km | d = 5 km | 5 KM | 5 km in total | The distance is 5 km. | 5 km (5000 m) || 5 m | 5 miles | 5 km/h | 5 km^2 | 5 km² | -5 km | 5 apples | 5 km or 6 km | more than 5 km | 5 km an hour | 50 km | 2 + 5 km | 5 million km | 5%
60 km/h || 60 kph | 60 kilometers per hour | 60 \text{ km/h} || 60 mph | 60 km | 60 m/s
9.8 m/s^2 || 9.8 m/s² | 9.80 \, \mathrm{m/s^2} | 9.8 m s^{-2} || 9.8 m/s
48\text{ cm}^2 || 48 square centimeters | 48 cm² | 48 || 48 cm | 48 m^2 | 48 cm^3
5 mg || 5 milligrams | 0.005 g || 5 Mg | 5 g | 5 mL
20°C || 20 degrees Celsius | $20^\circ\text{C}$ | 20 °C | 68°F | 20 degrees | 20 || 20°F | -20°C | 20 K
30^\circ || 30° | 30 degrees | 30 || 30 radians | 30°C
$18 || 18 dollars | \$18.00 | 18 | $18 | USD 18 || €18 | 18 cents | £18 | -$18
2 hours 30 minutes || 2.5 hours | 150 minutes | 2 hours and 30 minutes | 2 h 30 min || 2 hours | 2 | 30 hours 2 minutes
5 ft 3 in || 63 inches | 5 feet 3 inches || 3 ft 5 in | 5 ft
12 apples || 12 | 12 red apples | twelve apples || 12 oranges | 12 apple pies | 12 dozen apples
5\sqrt{2} \text{ cm} || 5\sqrt2 cm | \sqrt{50} | 5√2 || 5\sqrt{2} m | 5 cm | 2 cm
500 BC || 500 B.C. || 500 | 500 AD
Yes || yes. | True | **Yes**, it is | Yes - it floats || No | Yes and no | Yes, no | Yes, if it is hollow; otherwise no | Yes? No. | Yes for some, no for others | Neither yes nor no | yes/no | Maybe | It isn't true | Yesterday
False || No | No it does not | The statement is false. | not true || True | It is not false | No one can say
AC || A and C | (A), (C) | C, A | ac || A | ABC | A or C | AD
BDAC || B, D, A, C || ABCD
O || o | **O** || 0 | O negative
B || (B) | b || B positive | B- | AB
Paris || paris. | "Paris" | Paris, because it is the seat | The capital is Paris. | Paris! | Paris. It is the seat. || Paris (Texas) | Paris -- Texas | Paris, which is in Texas | Paris. Lyon. | not Paris | Paris or Lyon | Paris, Texas | Paris. No, Lyon. | Paris (or Lyon) | Paris Hilton
the Nile || Nile | The Nile. || Nile delta
St. Louis || St Louis || St. Paul | St
3-1 || 3–1 | 3 - 1 || 2 | 2-0 | 1-3
1914-1918 || 1914–1918 || -4 | 1939-1943
555-1234 || 555-1234 || -679
3:4 || 3 : 4 || 4:3 | 3
1.2.3 || 1.2.3 || 1.2.4 | 1.2
H2O || H₂O | $\mathrm{H_2O}$ || HO2 | H2O2 | 2HO
CO || CO || Co | OC
B-52 || b-52 || -52+B | B-25
12A || 12a || 12 | 12B | A12
Apollo 11 || apollo 11 || 11 | Apollo 13 | Gemini 11
C++ || c++ || C | C#
3 x 4 || 3 x 4 || 12 | 2 x 6
3 1 2 || 3 1 2 || 312 | 1 2 3 | 3
] ) || ]) || ) ] | ]
< > || < > || > <
北京 || 北京。 || 南京
21 || 21个 | 一共有21个。 | ٢١ | 21 яблоко | twenty-one | x = 21 || 21万 | 2100 | more than 21 | at least 21 | 21 or more | 21 hundred | 21 or 22
2.5 || 2,5 | 5/2 || 25 | 2, 5
x = 3 || 3 | x=3 | 2x = 6 || y = 3 | x = -3 | x > 3
$f(x)=3x$ || 3x | y = 3x | f(x) = 3x || f(x) = 3
2x - y + 7 = 0 || y = 2x + 7 | 4x - 2y + 14 = 0 || 0 | y = 2x - 7 | 2x - y + 7
x=3, y=8 || y = 8 and x = 3 | (3, 8) || 8, 3 | x=8, y=3
\{2, 5\} || 5, 2 | {5, 2} || (2, 5) | [2, 5] | 2
[1, 2, 3] || [1,2,3] | (1, 2, 3) || [3, 2, 1] | \{1, 2, 3\} | [1, 2, 3, 3]
x < 4 || 4 > x | x<4 || x \le 4 | 4 | x > 4
0 || 0.0 | zero || x + y = 0
5 || 5.0 | **5** | 5 (five) || > 5 | 5 and a half | 5 squared | half of 5 | 5 dozen | 5-6 | 5x
1990s || the 1990s || 1990 | 1980s
6-2, 6-4 || 6–2, 6–4 || 6-4, 6-2 | 4, 2
2+2=4 || 2 + 2 = 4 || 1+3=4 | 4
5m || 5 metres || 5 km | 5
1.5 L || 1,5 L | 1500 mL || 5 L
3 days || 72 hours || 3 days ago
J. R. R. Tolkien || J.R.R. Tolkien || J
5 公里 || 5公里 || 5米
red, blue || red and blue | Red & Blue || red | red or blue | red, blue and green
{red, green, blue} || blue, red and green | {Green, Red, Blue} || red | red, green | red, green, blue, pink
44 BC || 44 BCE | 44 B.C.E. || 44 CE | 44
AD 79 || 79 CE || 79 BC
Zürich || Zurich || Munich
año || Año || ano
CO2 || CO₂ || Co2
five || 5 || 15
DEF || D, E, F || FED
World Health Organization || World Health Organization (WHO) || World Health Organization (WTO)
0.5 || 50% || 0.5%
0.5% || 0.005 || 0.5 | 1/2
18 || 18 eggs || over 18 | 18 Million | 18 tenths | square root of 18 | 18? No, 19 | 18. No wait, 19
July 20, 1969 || on July 20, 1969 || a week from July 20, 1969
7 || seven || 7 or eight | 7, maybe 8 | anything but 7 | 7 minus one | a third of 7
8 hours || 480 minutes || half of 8 hours | 8 hours and a half | at most 8 hours
50 Hz || 50 hertz || 50 rad/s
€40 || EUR 40 || USD 40
3 feet || 36" || 3"
'OAK' || "OAK" | OAK | `'OAK'` | **'OAK'**. | \boxed{\text{'OAK'}} | 'OAK', because it is upper || 'oak' | oak | 'OAK ' | 'OAK.' | ['OAK'] | 'OAK' or 'ELM'
'a  b' || "a  b" | `'a  b'` || 'a b' | 'ab'
'12' || "12" || 12 | '12.0' | '012'
'' || "" || ' ' | None | []
"And Then Some..." || 'And Then Some...' || "And Then Some"
'<b>{value}</b>' || "<b>{value}</b>" || '<b>'
{'a': 1, 'b': [True, None]} || {"b": [true, null], "a": 1.0} || {'a': 1, 'b': [1, None]} | {'A': 1, 'b': [True, None]} | {'a': 1}
['a', 'b'] || ["a","b"] || ['b', 'a'] | ('a', 'b') | ['a', 'B']
{1: 2, 3: 4} || {3: 4, 1: 2} || {1: 4, 3: 2} | {'1': 2, '3': 4}
[5] || [ 5 ] || 5 | (5,) | ['5']
[] || [ ] || () | {} | [[]]
{Sum (value), Sum (cost)} || Sum (cost) and Sum (value) || Sum (cost) | Sum, Sum (cost)
(-\infty, 3] || x \le 3 || x < 3
"""  # noqa: E501


@pytest.mark.parametrize("line", WORDINGS.strip().splitlines(), ids=lambda line: line[:15])
def test_wordings(grade, line):
    gold, right, wrong = line.split(" || ")
    accepted = [
        answer
        for answer in (gold, *right.split(" | "), *wrong.split(" | "))
        if grade(f"Some working.\nAnswer: {answer}", gold, "auto", question="").correct
    ]
    assert set(accepted) ^ {gold, *right.split(" | ")} == set()


@pytest.mark.parametrize("size", [1, len(CASES)])
def test_the_hard_cases_alone_and_in_one_file(graders, tmp_path, size):
    for start in range(0, len(CASES), size):
        cases = CASES[start : start + size]
        rows = [case | {"id": i, "problem": f"{i}?"} for i, case in enumerate(cases)]
        (tmp_path / "p.json").write_text(json.dumps(rows))
        with draw_splits(
            [Benchmark(name="b", path="p.json")],
            tmp_path,
            split_seed=0,
            seed=0,
            training=None,
            held_out=(),
            notify=len,
        ) as splits:
            for problem in splits.test():
                case = cases[int(problem.id)]
                answer = graders.extract(problem, case["response"], cut_off=False)
                assert asyncio.run(graders.score(problem, answer)) is case["correct"], case["why"]


@pytest.mark.parametrize(
    ("question", "gold", "answer", "correct"),
    [
        ("Give it as MM/DD/YYYY.", "04/06/2019", "April 6, 2019", True),
        ("Give it as DD/MM/YYYY.", "04/06/2019", "April 6, 2019", False),
        ("Write 5 km in metres.", "5000 m", "5 km", False),
        ("What percentage is lost?", "0.5", "0.5%", True),
        ("It costs 20% more. What is the chance?", "0.5", "0.5%", False),
        ("What is the capital of France?", "Paris", "Paris (France)", True),
        ("What is the capital of France?", "Paris", "Paris (Texas)", False),
        ("How is it spelled in German?", "Zürich", "Zurich", False),
        ("Sort them.", "1, 2, 3", "3, 2, 1", False),
        ("Give the roots in any order.", "1, 2, 3", "3, 2, 1", True),
        ("Put the steps in order.", "ABC", "B, A, C", False),
        ("Which?\n(a) red\n(b) 1/2", "(b)", "0.5", True),
    ],
)
def test_the_question_settles_what_the_gold_leaves_open(grade, question, gold, answer, correct):
    assert grade(f"Answer: {answer}", gold, "auto", question=question).correct is correct


@pytest.mark.parametrize(
    ("gold", "reply", "correct"),
    [
        ("5 km", r"So it is $\boxed{5}$ km. That is far.", True),
        ("5 km", r"So $\boxed{5}$ is the distance.", True),
        ("5 km", r"So it is $\boxed{5}$ m.", False),
        ("5 km", r"Answer: \(\boxed{5} \text{ m}\)", False),
        ("20°C", r"It is $\boxed{20}^\circ$F.", False),
        ("5 pm", r"It starts at \boxed{5} p.m.", True),
    ],
)
def test_a_unit_outside_the_box_counts(grade, gold, reply, correct):
    assert grade(reply, gold, "auto").correct is correct


def test_any_of_several_golds_is_right(graders):
    problem = Problem("b", "1", "?", "sodium", "auto", other_golds=("natrium",))
    scores = [asyncio.run(graders.score(problem, a)) for a in ("Sodium", "Natrium", "Neon")]
    assert scores == [True, True, False]


def test_a_bare_number_does_not_join_two_units_in_a_vote(graders):
    answers = ["5", "5 km", "5 m", "5000 m", "14 March 1907", "March 14, 1907", "14 June 1952"]
    problem = Problem("b", "1", "?", None, "auto")
    assert asyncio.run(graders.group(problem, answers)) == [0, 0, 2, 3, 4, 4, 6]


def test_literals_vote_as_values(graders):
    replies = ["'oak'", '"OAK"', "`'OAK'`", '"oak"', "{'a': 1, 'b': 2}", '{"b": 2, "a": 1}']
    problem = Problem("b", "1", "?", None, "auto")
    answers = [graders.extract(problem, f"Answer: {each}", cut_off=False) for each in replies]
    assert asyncio.run(graders.group(problem, answers)) == [0, 1, 1, 0, 4, 4]


@pytest.mark.parametrize(
    ("gold", "reply"),
    [
        ('{"a": [1, "x"]}', 'Answer:\n```json\n{\n  "a": [\n    1,\n    "x"\n  ]\n}\n```'),
        ('{"a": 1, "b": 2}', '{"answer": {"b": 2, "a": 1}, "sure": true}'),
        ("['a', 'b']", '{"answer": ["a", "b"], "steps": ["c"]}'),
        ("Zürich 🙂", json.dumps({"answer": "Zürich 🙂"})),
        (r"'a\nb'", json.dumps({"answer": r"'a\nb'"})),
        ("1/2", r'{"answer": "\frac{1}{2}"}'),
        ("'a. b'", "The answer is 'a. b'."),
        ("12", '{"answer": "3 * 4 = 12. Check: 12 / 4 = 3"}'),
    ],
)
def test_an_answer_is_read_whole_from_json_or_prose(grade, gold, reply):
    assert grade(reply, gold, "auto").correct


WORDS = st.text("aA .,'\"\\é<>*$`\n", max_size=5)
VALUES = st.recursive(
    WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=4,
)


@given(VALUES, VALUES)
def test_a_literal_accepts_its_own_value_in_either_language_and_no_other(grade, gold, other):
    for spell in (repr, json.dumps):
        assert grade(f"Answer: {spell(gold)}", repr(gold), "auto").correct
        assert grade(f"Answer: {spell(other)}", repr(gold), "auto").correct is (other == gold)


NUMBERS = st.integers(1, 10**9).map(str) | st.decimals("0.01", 999, places=7).map(str)
UNITS = ["km", "m", "kg", "mg", "hours", "minutes", "mph", "mL", "kW", "dollars", "°C", "°F"]
MONTHS = ["January", "March", "May", "June", "July", "December"]
GOLDS = st.one_of(
    NUMBERS,
    st.builds("{}{} {}".format, st.sampled_from(["", "-"]), NUMBERS, st.sampled_from(UNITS)),
    st.builds(
        "{} {} {}".format, st.integers(1, 28), st.sampled_from(MONTHS), st.integers(1000, 2999)
    ),
    st.dates().map(str),
    st.times().map(lambda time: time.strftime("%I:%M %p")),
    st.fractions("1/99", 9, max_denominator=99).map(
        lambda f: rf"-\frac{{{f.numerator}}}{{{f.denominator}}}"
    ),
    st.builds("{}-{}".format, st.integers(0, 2000), st.integers(0, 2000)),
    st.builds("({}, -{})".format, NUMBERS, NUMBERS),
    st.builds("{} {}".format, st.sampled_from(["Route", "Apollo", "Room"]), NUMBERS),
)


def changes(gold, step):
    for digit in re.finditer(r"\d", gold):
        yield f"{gold[: digit.start()]}{(int(digit[0]) + step) % 10}{gold[digit.end() :]}"
    for words in (UNITS, MONTHS, ["AM", "PM"]):
        for word in set(words) & set(gold.split()):
            yield from (gold.replace(word, other) for other in words if other != word)
    yield gold.replace("-", "", 1) if "-" in gold else f"-{gold}"


@settings(max_examples=100)
@given(GOLDS, st.integers(1, 9))
def test_a_gold_accepts_itself_and_no_other_digit_month_unit_or_sign(grade, gold, step):
    def accepts(answer):
        return grade(f"Answer: {answer}", gold, "auto", question="").correct

    assert accepts(gold)
    assert list(filter(accepts, changes(gold, step))) == []


@given(st.text(min_size=1).map(str.strip).filter(bool), st.sampled_from(["auto", "math", "exact"]))
def test_any_gold_accepts_itself_or_is_refused_before_the_run(graders, grade, gold, grader):
    if not graders.objection(Problem("b", "1", "?", gold, grader), gold):
        assert grade(f"Some working.\nAnswer: {gold}", gold, grader).correct


def test_a_bound_answers_a_question_that_asks_for_one(grade):
    assert grade("Answer: at least 21", "21", "auto", question="How many must she buy?").correct
