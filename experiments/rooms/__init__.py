"""The grid-world comparison of Align-RUDDER with four baselines.

After every 10 training episodes (epsilon 0.2), a learner plays 40 with epsilon 0.1, from which it learns nothing. The
trial ends when their mean return reaches 80% of the demonstrations'. A trial that is capped at 5,000 episodes counts as
that many. All learners start from the same cloned table.

Every learner had the same search over rates, discounts, gains on its reward and forms of look-ahead, on other seeds.
`rooms_tuning.csv` has it, and some winners lie on the grid's edge. Without a gain, the rewards that remain late in an
episode are below the random initial Q-values, and Align-RUDDER explores again what it had been shown.

The authors' code differs. It aligns the whole episode once, indexes Q by the events seen so far, has a discount of 1
and no gain, and lacks SQIL. With its settings (`rooms_released.csv`), our BC+Q agrees with the published figures in
EightRooms, and is slower in FourRooms, for a reason that we have not found. `rooms_variants.csv` has the repaired task,
more slips, and the authors' own demonstrations.
"""
