"""FourRooms and EightRooms, the grid worlds of Align-RUDDER."""

from hrl_lang.envs.rooms.demonstrations import demonstrate, read_demonstrations
from hrl_lang.envs.rooms.env import TIME_LIMIT, Rooms, make
from hrl_lang.envs.rooms.episodes import Steps, play
from hrl_lang.envs.rooms.layout import TASKS, cell_at, position_of

__all__ = [
    "TASKS",
    "TIME_LIMIT",
    "Rooms",
    "Steps",
    "cell_at",
    "demonstrate",
    "make",
    "play",
    "position_of",
    "read_demonstrations",
]
