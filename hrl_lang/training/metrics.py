"""A run's metrics, as JSON lines and for TensorBoard.

A row has its `stage` and `update`, and means over the updates since the row before.

- `cloning_loss`, `language_loss` and `held_out_loss` are nats for each action or sentence. If the last rises while the
  first falls, collect more episodes. For the off-policy learner, cloning is a squared error.
- `policy_loss`, `value_loss` and `entropy` are those of RL, and `wording_loss` is that of the rewordings.
- `gradient_norm` is taken before the gradient is clipped to 1.
- `reward`, `episodes` and `wins` are, for one update's rollouts, the total reward, the number of episodes that ended,
  and the number that ended on a positive reward.
- `success/TASK` and `return/TASK` come from unseen levels, and `evaluation_steps` is what that evaluation cost.
- `passed` says whether fresh levels confirmed `evaluation.stop_at`.
- `env_steps` counts the environment's steps so far.
"""

import json
import time
from pathlib import Path
from typing import Any

import lazy_loader

from hrl_lang import files

tensorboard = lazy_loader.load("tensorboardX")  # It imports PyTorch if it can, which takes seconds.

FILE = "metrics.jsonl"


def read(run: Path) -> list[dict[str, Any]]:
    """Returns the rows so far. It drops a last row that a killed process left incomplete."""
    path = run / FILE
    with files.reading(path):
        lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
        rows = [json.loads(line) for line in lines if line.strip()]
        for row in rows:
            numbers = [row["update"], row["env_steps"], *(value for name, value in row.items() if name != "stage")]
            if not isinstance(row["stage"], str) or {*map(type, numbers)} - {int, float}:
                raise ValueError("a row holds something other than numbers")
        return rows


def steps_taken(rows: list[dict[str, Any]]) -> tuple[int, int]:
    """Returns the environment steps taken in training, and those taken in the evaluations during training."""
    by_stage = {row["stage"]: row["env_steps"] for row in rows}
    return sum(by_stage.values()), sum(row.get("evaluation_steps", 0) for row in rows)


class MetricsLog:
    """Appends one stage's rows. Rows past `resumed_at` are about to be computed again, so it drops them first."""

    def __init__(self, run: Path, stage: str, resumed_at: int) -> None:
        self._stage, self._path, board = stage, run / FILE, run / "tensorboard" / stage
        files.make_folder(board)
        kept = [row for row in read(run) if row["stage"] != stage or row["update"] <= resumed_at]
        files.write_bytes(self._path, "".join(json.dumps(row) + "\n" for row in kept).encode())
        # `SummaryWriter` would hang on a full disk, once the thread that writes for it has died.
        self._board = tensorboard.event_file_writer.EventsWriter(str(board / "events"))
        self._event(resumed_at + 1, session_log={"status": "START"})

    def write(self, update: int, values: dict[str, float]) -> None:
        with self._path.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"stage": self._stage, "update": update, **values}) + "\n")
        for name, value in values.items():
            self._event(update, summary=tensorboard.summary.scalar(name, value))
        self._board.flush()

    def close(self) -> None:
        self._board.close()

    def _event(self, update: int, **content: Any) -> None:
        self._board.write_event(tensorboard.proto.event_pb2.Event(wall_time=time.time(), step=update, **content))
