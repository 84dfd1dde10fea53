import re
import shlex


def rounded(text):
    return re.sub(r"\d+\.\d+", lambda number: f"{float(number[0]):.4f}", text)


def test_the_examples_run_and_print_what_the_page_shows(code_blocks, command, write):
    namespace = {}
    for language, name, body in code_blocks("align.md"):
        if language == "csv":
            write(name, body)
        elif language == "console":
            line, expected = body.split("\n", 1)
            assert rounded(command(*shlex.split(line)[2:]).out) == rounded(expected)
        else:
            exec(body, namespace)
