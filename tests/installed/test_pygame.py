import importlib.metadata


def test_make_leaves_one_pygame_for_craftax_and_minigrid():
    assert importlib.metadata.packages_distributions()["pygame"] == ["pygame-ce"]
