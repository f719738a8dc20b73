"""The manual's examples, for the test that runs them and the script that shows their output."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.M | re.S)
"""Its groups are the language, the code, and the output if the page shows it."""


def folder_for(text: str, demo: Path) -> Path:
    """Where a page's examples run: in the demo's folder, or in the one that the page goes into."""
    named = re.search(r"go into\s`spancast-demo/(\w+)`", text)
    return demo / named[1] if named else demo


def examples(text: str) -> Iterator[tuple[re.Match[str], list[str]]]:
    """Each example with the command that runs it. Python with no import goes on from the last."""
    python = ""
    for found in EXAMPLE.finditer(text):
        language, code, _ = found.groups()
        if language == "sh":
            yield found, ["bash", "-euc", code]
        else:
            python = code if "import " in code else python + code
            yield found, [sys.executable, "-c", python]
