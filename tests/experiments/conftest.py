import runpy
import sys

import pytest
from absl.testing import flagsaver


@pytest.fixture
def launch(monkeypatch, capfd):
    """`launch("rooms.plot", *flags)` is `python -m experiments.rooms.plot` in this process. It gives what was printed.

    A launcher that fails raises `SystemExit`.
    """

    def launch(name, *flags):
        monkeypatch.setattr(sys, "argv", [name, *map(str, flags)])
        capfd.readouterr()
        known = set(sys.modules)
        try:
            with flagsaver.flagsaver():
                runpy.run_module(f"experiments.{name}", run_name="__main__")
        except SystemExit as stop:
            if stop.code:
                raise
        finally:
            # A module defines its flags as it is imported, so the next launcher has to import it anew.
            for module in sorted(set(sys.modules) - known, reverse=True):
                package, _, member = module.rpartition(".")
                if module.startswith("experiments."):
                    del sys.modules[module]
                    vars(sys.modules[package]).pop(member, None)
        return capfd.readouterr().out

    return launch
