import numpy as np

from hrl_lang.agents import inputs, vector


def approaches(count):
    """Entry 0 goes to zero in each stretch of five frames, and entry 1 stays where it began."""
    starts = np.random.default_rng(0).normal(size=(count, 1, 2))
    frames = (starts * np.stack([np.linspace(1, 0, 5), np.ones(5)], axis=1)[None]).reshape(-1, 2)
    return frames, [slice(5 * at, 5 * at + 4) for at in range(count)]


def test_only_the_inputs_that_converge_keep_their_weight():
    frames, segments = approaches(10)
    unfinished = [slice(one.start, one.start + 1) for one in segments]
    weights = vector.focused(vector.fit(frames, {}), frames, [segments, segments[:4], unfinished]).weights
    assert weights[0][0] == 1 and 0 < weights[0][1] < 0.1
    assert weights[1] == weights[2] == (1, 1)  # Too few demonstrations, and nothing converges.


def test_inputs_that_were_stored_without_weights_have_none():
    (stored,) = inputs.to_json((fitted := vector.fit(approaches(3)[0], {}),))
    del stored["weights"]
    assert inputs.from_json([stored]) == (fitted,)
