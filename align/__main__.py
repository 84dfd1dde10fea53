"""`python -m align` is `align-rudder`."""

from align.cli import run

run()
