"""A run's metrics, as JSON lines and for TensorBoard."""

import json
from pathlib import Path
from typing import Any

from tensorboardX import SummaryWriter

from hrl_lang import files

FILE = "metrics.jsonl"


def read(run: Path) -> list[dict[str, Any]]:
    """The rows so far, without a last one that a kill cut short."""
    path = run / FILE
    with files.reading(path):
        lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
        return [json.loads(line) for line in lines if line.strip()]


class MetricsLog:
    """Appends one stage's rows. Rows past `resumed_at` are about to be computed again, so it drops them first."""

    def __init__(self, run: Path, stage: str, resumed_at: int) -> None:
        self._stage, self._path = stage, run / FILE
        kept = [row for row in read(run) if row["stage"] != stage or row["update"] <= resumed_at]
        files.write_bytes(self._path, "".join(json.dumps(row) + "\n" for row in kept).encode())
        self._board = SummaryWriter(str(run / "tensorboard" / stage), purge_step=resumed_at + 1)

    def write(self, update: int, values: dict[str, float]) -> None:
        with self._path.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"stage": self._stage, "update": update, **values}) + "\n")
        for name, value in values.items():
            self._board.add_scalar(name, value, update)
        self._board.flush()

    def close(self) -> None:
        self._board.close()
