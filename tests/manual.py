"""The pages of the manual, and the code blocks in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = {
    file.relative_to(ROOT).as_posix(): file.read_text(encoding="utf-8")
    for file in (ROOT / "README.md", *sorted(DOCS.rglob("*.md")))
}
GUIDES = [page for page in PAGES if page.startswith("docs/guides/")]
TOPICS = [page for page in PAGES if page.count("/") < 2]
# With the name of the file, where the paragraph before a block says to save it as one.
BLOCK = re.compile(r"(?:as\s`([\w.]+)`[^\n]*\n\n)?^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def blocks(language, *pages):
    text = "\n".join(PAGES[page] for page in pages)
    return [code for _, kind, code in BLOCK.findall(text) if kind == language]
