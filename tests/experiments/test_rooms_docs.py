import pytest


@pytest.mark.slow
@pytest.mark.parametrize("page", ["rooms.md", "rudder.md"])
def test_the_examples_run(page, run_python_of, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_python_of(page)
