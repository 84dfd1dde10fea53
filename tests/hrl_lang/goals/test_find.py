import gymnasium
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces

import hrl_lang
from experiments.subgoals import outside
from experiments.subgoals.crafting import TwoRoutes
from hrl_lang.envs.adapters.hosted import from_gymnasium
from hrl_lang.goals import find, plan_file
from tests.hrl_lang.goals.workshop import Workshop, fitted, plan_of


def conditions(plan):
    return [plan_file.when(goal) for goal in plan.goals]


@pytest.mark.parametrize(("count", "noise"), [(10, 0.15), (1, 0)])
def test_counters_are_found_and_positions_clocks_flickers_reserves_and_slips_are_not(count, noise):
    plan = plan_of(Workshop(), count, noise)
    weeds = "reduce weeds left to 1", "clear weeds left"
    assert plan.sentences == ("get wood", "get wood a 2nd time", "get pick", *weeds, "finish the task")
    assert conditions(plan)[:2] == ["inventory/wood rises to 1", "inventory/wood rises to 2"]
    assert [i for _, i, j in plan.needs if j == 2] == [0, 1] and [i for _, i, j in plan.needs if j == 3] == [2]


def test_a_counter_may_start_at_any_value_and_be_spent_below_it():
    class Uneven(Workshop):
        def start(self, key):
            state = super().start(key)
            return state | {"weeds": state["luck"] - 3, "wood": jnp.int32(1)}

    plan = plan_of(Uneven(), noise=0)
    assert conditions(plan)[:2] == ["inventory/wood rises to 2", "inventory/pick rises to 1"]
    weeds = [goal.value for goal in plan.goals if goal.reading.name == "weeds_left"]
    assert weeds == list(range(len(weeds)))[::-1] and len(weeds) >= 4


def test_an_unnamed_vector_is_read_entry_by_entry():
    env = Workshop(lambda state: jnp.stack([state[name] for name in ("x", "time", "pick")]))
    assert plan_of(env).sentences == ("get entry 2", "finish the task")


def test_changes_that_come_together_are_one_step_named_after_the_gain():
    env = Workshop(lambda state: {"bare": 1 - state["pick"], "has_pick": state["pick"]})
    assert plan_of(env).sentences == ("get pick", "finish the task")


@pytest.mark.parametrize("channels_first", [False, True])
def test_a_flag_beside_a_map_hides_none_of_its_events(channels_first):
    def view(state):
        grid = jnp.zeros((6, 6, 2), jnp.uint8).at[state["x"] // 6, state["x"] % 6, 0].set(1)
        grid = grid.at[5, 4:, 1].set(jnp.uint8(7) * (jnp.arange(2) < state["weeds"]))
        return {"map": jnp.moveaxis(grid, -1, 0) if channels_first else grid, "pick": state["pick"]}

    weeds = [f"7 in map layer 1 falls to {left}" for left in (1, 0)]
    assert conditions(plan_of(Workshop(view))) == ["pick rises to 1", *weeds, "success happens"]


def test_an_egocentric_view_gives_the_cell_that_changes_permanently():
    def view(state):
        cells = (jnp.arange(49) ** 2 * (1 + state["time"] + state["luck"]) % 11 % 6).reshape(7, 7)
        return {"image": cells.at[3, 6].set(1 + 4 * state["pick"])}

    assert conditions(plan_of(Workshop(view)))[0] == "5 at image 3 6 rises to 1"


def test_a_small_frame_is_read_as_a_picture_and_never_pixel_by_pixel():
    def view(state):
        frame = jnp.full((32, 32, 3), 200, jnp.uint8)
        return frame.at[8:16, 8:16].set(jnp.where(state["pick"], 200, jnp.array([220, 30, 30])).astype(jnp.uint8))

    assert plan_of(Workshop(view), 4).sentences == ("get picture 1", "finish the task")


def test_raw_memory_gives_no_plan_and_the_error_suggests_event_features():
    def memory(state):
        """Each byte is written once, at a place and a time of its own, but only once the pick is made."""
        return (state["pick"] * (state["time"] - state["luck"] > 16 + jnp.arange(128) % 40)).astype(jnp.uint8)

    class Slow(Workshop):
        def play(self, state, seen, rng):
            return 3 if state["pick"] and state["time"] < 70 else super().play(state, seen, rng)

    with pytest.raises(find.NoPlan, match=r"unnamed entries.*event_features"):
        plan_of(Slow(memory), 4, 0)
    with pytest.raises(find.NoPlan, match=r"Nothing in the observation.*event_features"):
        plan_of(Workshop(lambda state: jnp.stack([state["x"], state["time"]])), 4)


def test_each_route_is_kept():
    plan = plan_of(TwoRoutes(), noise=0.25)
    routes = {tuple(plan.sentences[step] for step in route) for route in plan.routes}
    assert routes == {("get rope", "get hook", "get prize"), ("get plank", "get nail", "get prize")}
    assert len(plan.goals) == 5 and len(plan.order.strategies) == 2


def test_taxi_needs_no_event_features():
    plan = find.find(*fitted(outside.make("Taxi"), outside.successes("Taxi", 10, 0)))[0]
    assert plan.sentences == ("set passenger to 4", "finish the task")


class Lab(gymnasium.Env):
    """Any wrong button ruins the sample: calibrate, then twice fill the pipette and empty it, then spin."""

    order = 0, 1, 2, 1, 2, 3
    action_space = spaces.Discrete(4)
    observation_space = spaces.Dict({"calibrated": spaces.Discrete(2), "pipette_filled": spaces.Discrete(2, start=5)})

    def reset(self, seed=None, options=None):
        self.done = 0
        return self.seen(), {}

    def step(self, action):
        self.done += (is_right := action == self.order[self.done // 2])  # Each button is held for two steps.
        return self.seen(), float(self.done == 12), self.done == 12 or not is_right, False, {}

    def seen(self):
        return {"calibrated": int(self.done >= 2), "pipette_filled": 5 + (self.done // 2 in (2, 4))}


def test_a_discrete_flag_is_one_flag_and_what_is_always_used_up_is_a_step_each_time():
    lab, actions = Lab(), np.repeat(Lab.order, 2)
    seen = [lab.reset()[0], *(lab.step(action)[0] for action in actions)]
    episodes = [hrl_lang.Demonstration(seen, actions, np.arange(12) == 11)] * 3
    assert find.find(*fitted(from_gymnasium(Lab), episodes))[0].sentences == (
        *("get calibrated", "get pipette filled", "undo pipette filled", "get pipette filled a 2nd time"),
        "finish the task",
    )
