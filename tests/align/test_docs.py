import re
import shlex

import pytest


def rounded(text):
    return re.sub(r"\d+\.\d+", lambda number: f"{float(number[0]):.4f}", text)


@pytest.mark.parametrize("page", ["align.md", pytest.param("align-api.md", marks=pytest.mark.slow)])
def test_the_examples_run_and_print_what_the_page_shows(page, code_blocks, command, write):
    namespace = {}
    for language, name, body in code_blocks(page):
        if language == "csv":
            write(name, body)
        elif language == "console":
            line, expected = body.split("\n", 1)
            assert rounded(command(*shlex.split(line)[2:]).out) == rounded(expected)
        else:
            exec(body, namespace)
