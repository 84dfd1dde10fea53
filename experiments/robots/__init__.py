"""Robots in simulators that other people wrote, learned from ten demonstrations.

Meta-World and OGBench pin another MuJoCo than Brax does, so install them apart, and run `pusher` without them:

    pip install --no-deps --target robots metaworld gymnasium-robotics pettingzoo mujoco==3.3.0 glfw pyopengl
    pip install --no-deps --target robots ogbench dm_control==1.0.28 labmaze lxml sbx-rl stable-baselines3
    PYTHONPATH=robots python -m experiments.robots.run --tasks=pick-place --methods=subgoals,no_goals --seeds=0

sbx also needs PyTorch. Scripted demonstrations have action noise of 0.3, or 0.1 in `scene`. `no_goals` has the one step
"finish the task" as its plan, and `cloning` stops before its first step in the environment.
"""
