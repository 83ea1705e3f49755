"""DEAP's operators get the same numbers whatever other threads draw meanwhile."""

import random
import threading

import numpy as np

from erclab.primitives.stock import _seeded


def draw():
    return random.random(), random.choice(range(1000)), random.uniform(0, 1), random.randint(0, 99)


def test_another_thread_s_draws_do_not_move_the_stream():
    with _seeded(np.random.default_rng(0)):
        undisturbed = draw(), draw()
    before = random.random, random.getstate()
    with _seeded(np.random.default_rng(0)):
        first, other = draw(), threading.Thread(target=draw)
        other.start()
        other.join()
        assert (first, draw()) == undisturbed
    assert (random.random, random.getstate()) == before
