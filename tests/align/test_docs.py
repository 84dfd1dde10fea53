import re
import shlex
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


def rounded(text):
    return re.sub(r"\d+\.\d+", lambda number: f"{float(number[0]):.4f}", text)


@pytest.mark.parametrize("page", ["align.md", "align-api.md"])
def test_the_examples_run_and_print_what_the_page_shows(page, command, write):
    blocks = re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```", (DOCS / page).read_text(encoding="utf-8"), re.M | re.S)
    assert blocks
    namespace = {}
    for language, name, body in blocks:
        if language == "csv":
            write(name, body)
        elif language == "console":
            line, expected = body.split("\n", 1)
            assert rounded(command(*shlex.split(line)[2:]).out) == rounded(expected)
        else:
            exec(body, namespace)
