"""A tiny environment with every optional method, and a script that plays it."""

import jax
import jax.numpy as jnp
import numpy as np

import hrl_lang
from hrl_lang import envs

END = 3
SMALL = {"env.time_limit": 16, "vocabulary": 320, "evaluation.episodes": 16, "evaluation.curve_points": 1}
SMALL |= {f"{role}.network.{size}": 16 for role in ("low", "high") for size in ("width", "memory", "text_width")}


class Line(envs.Environment):
    """Touch the right end, and then the left. The last step pays, and every step costs a little."""

    action_spec = envs.ActionSpec((2,))
    subgoal_sentences = ("go left", "go right")

    def start(self, key):
        return {"place": jax.random.randint(key, (), -1, 2), "touched": jnp.bool(False)}

    def advance(self, state, action):
        place = jnp.clip(state["place"] + 2 * action[0] - 1, -END, END)
        state = {"place": place, "touched": state["touched"] | (place == END)}
        won = self.is_success(state)
        return state, envs.Outcome(jnp.where(won, 1.0, -0.01).astype(jnp.float32), won, jnp.bool(False))

    def observe(self, state):
        return state["place"], {"touched": state["touched"]}

    def is_success(self, state):
        return state["touched"] & (state["place"] == -END)

    def subgoals_reached(self, before, after):
        return (after[0] == jnp.array([-END, END])) & (after[0] != before[0])

    def render(self, state):
        picture = np.zeros((1, 2 * END + 1, 3), np.uint8)
        picture[0, state["place"] + END] = 255
        return picture


def demonstration(start):
    """With a list of plain Python observations."""
    out, back = list(range(start, END)), list(range(END, -END - 1, -1))
    seen = [(place, {"touched": False}) for place in out] + [(place, {"touched": True}) for place in back]
    actions = [1] * len(out) + [0] * (len(back) - 1)
    return hrl_lang.Demonstration(
        seen, actions, [-0.01] * (len(actions) - 1) + [1], {0: "go right", len(out): "go left"}
    )
