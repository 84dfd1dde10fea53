"""The `subgoals` preset beside cloning and flat RL, on our crafting worlds and on others' environments.

    pip install ".[minigrid,xminigrid,overcooked,craftax]"
    python -m experiments.subgoals.run --env=smithy --method=subgoals --seed=1 --out=runs/subgoals

The rivals are flat agents with the same network, inputs and demonstrations. Each had two discounts tried on Smithy with
seed 0 (`subgoals_tuning.csv`), which is less tuning than the preset had. The preset was developed on Bakery, Smithy,
Taxi, MiniGrid, Overcooked and the diamond, and not on Garden. A quarter of the scripts' actions are random in the
crafting worlds, and a tenth in the others.

`ablations.csv` takes one part of the method away at a time, with a million steps and seed 0. Without the cost of
revisits, BlockedUnlockPickUp falls from 0.65 to 0.20, and without later steps' rewards to 0.54. Without centring grids
on the agent, Smithy falls from 0.98 to 0.03. In one level of 16 of XLand-MiniGrid's BlockedUnlockPickUp the obstacle
covers the key, so no agent can exceed about 0.94 there.

The diamond's script takes no random actions.
"""
