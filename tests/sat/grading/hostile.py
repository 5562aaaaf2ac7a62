"""What hostile replies are made of, for the property test and the long fuzzing run."""

from dataclasses import replace

from sat.grading.graders import RULES
from sat.problems.problem import Problem

PIECES = [
    *"{}()[]$%=,.;:/-+^_*<>!?&|#`'\"\\\n\t 019AaBxXeEi",
    *"²⁻٣３½√π°≈≤−µΩİß个。，：\0\u200b\u2028\ud83d",
    *("Answer: ", "the answer is ", '"answer": ', "<answer>", "答案：", "Agent 2 ", "Wait, no, "),
    *("<think>", "</think>", "[THINK]", "<|end|>", "assistantfinal", "```", "**", "<number>"),
    *(r"\boxed{", r"\boxed{3}", r"\boxed ", r"\frac", r"\frac{1}{0}", r"\text{", r"\sqrt", "^{"),
    *(r"\approx", r"\times 10^{", r"\pm", r"\infty", r"\overline{", r"\cup", r"\{", r"\}", r"\!"),
    *(r"\begin{pmatrix}", r"\end{pmatrix}", r"\(", r"\)", "x = ", "$ and $y = ", "0.", "/0"),
    *(" or ", " and ", " to ", " not ", " is ", "maybe ", " million", " apples", "twenty", "yes"),
    *("1e999", "1e-999", "1,000", "25", "nan", "inf", "(A) ", "(b)", "Option ", "False", "th"),
    *(" km", " m/s", " °C", " hours ", " per ", " pm", "7:15", " March ", "2019-04-06", "1/2/03"),
    *(" BCE", "half of ", " but ", " (WHO)", "Zürich", "USD ", " & ", " because ", "Infinity"),
]
TEMPLATES = ["@", "Answer: @", r"So $\boxed{@}$.", "The answer is @.", r"\boxed{1} @ \boxed{@}"]
GOLDS = ["7", "0.5", "2, 3", "B", "Yes", "5 km", "14 March 1907", "7:15 pm", "New Delhi", "{a, b}"]
QUESTIONS = [
    *(Problem("b", "1", "How many?", None, grader) for grader in RULES),
    Problem("b", "1", "Which?\n(A) 7\n(B) red", None, "math"),
    Problem("b", "1", "Which?", None, "choice", ("7", "red")),
    *(
        Problem("b", "1", "What?", None, "theoremqa", (), kind)
        for kind in ("bool", "option", "integer", "float", "list of float")
    ),
]


async def grade_every_way(graders, reply, other, *, cut_off):
    """`other` serves as a gold, an option and a rival's answer."""
    for problem in (*QUESTIONS, Problem("b", "1", other, None, "choice", (other, "7"))):
        answer = graders.extract(problem, reply, cut_off=cut_off)
        assert answer != ""
        for gold in (GOLDS[len(reply) % len(GOLDS)], other):
            if not graders.objection(problem, gold):
                correct = await graders.score(replace(problem, gold=gold), answer)
                assert correct is False or (correct is True and answer)
        if answer:
            assert (await graders.group(problem, [answer, other, answer]))[2] == 0
