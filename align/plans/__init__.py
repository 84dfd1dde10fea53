"""Plans: the steps that a task needs and their partial order. `fitting` learns one; `tracker` computes its rewards."""
