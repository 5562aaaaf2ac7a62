"""What a reply says once its private reasoning is set aside."""

import re

_TAG = "(?:seed:)?(?:think|thinking|thought|reasoning|scratchpad|analysis)"
_BLOCKS = [  # how each family of models opens and closes its reasoning
    (f"<{_TAG}>", f"</{_TAG}>"),
    (r"\[THINK\]", r"\[/THINK\]"),
    ("◁think▷", "◁/think▷"),
    (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),
    (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),
    (r"<\|channel>thought", r"<channel\|>"),
    (r"<\|channel\|>analysis", r"<\|channel\|>final"),
]
_OPENING = re.compile("|".join(opening for opening, _ in _BLOCKS), re.I)
# Without groups, `re` skips straight to the characters that can begin a marker.
_MARKER = re.compile("|".join(map("|".join, _BLOCKS)), re.I)
# What is left of gpt-oss's channels where a server strips the special tokens.
_ANALYSIS, _FINAL = re.compile("analysis[A-Z]"), "assistantfinal"
_TEMPLATE_TOKEN = re.compile(
    r"<[|｜][\w▁]{1,30}[|｜]>|</s>|<(?:eos|end_of_turn)>|</?(?:response|output|final)>"
)
_BOX_TOKENS = {"<|begin_of_box|>": r"\boxed{", "<|end_of_box|>": "}"}


def without_reasoning(reply: str) -> str:
    """An unclosed block runs to the end. A block with no opening tag runs from the start."""
    if _FINAL in reply or _ANALYSIS.match(reply):
        reply = reply.partition(_FINAL)[2]
    if not ("<" in reply or "◁" in reply or "THINK]" in reply):
        return reply
    kept: list[str] = []
    start: int | None = 0
    for marker in _MARKER.finditer(reply):
        if _OPENING.fullmatch(marker[0]):
            if start is not None:
                kept.append(reply[start : marker.start()])
            start = None
        else:
            if start is not None:
                kept.clear()
            start = marker.end()
    return "\n".join(kept if start is None else [*kept, reply[start:]])


def without_template_tokens(reply: str) -> str:
    if "<" not in reply:
        return reply
    return _TEMPLATE_TOKEN.sub(lambda token: _BOX_TOKENS.get(token[0], ""), reply)
