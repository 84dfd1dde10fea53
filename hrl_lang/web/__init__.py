"""The browser app, in which people play the Setter and the Solver. `docs/people.md` describes it."""

# Each seat has a link of its own. Whoever plays `solo` is both the Setter and the Solver.
SEATS = ("setter", "solver", "solo")
