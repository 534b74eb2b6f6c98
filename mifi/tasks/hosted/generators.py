"""The global random generators, kept apart for each environment that may draw from them."""

import random
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.random.mtrand import get_bit_generator, set_bit_generator

from mifi.tasks.hosted.environment import Environment


class OwnGenerators:
    """An environment in whose calls `random` and `numpy.random` follow its episode's seed alone."""

    _python: tuple[Any, ...]
    _numpy: np.random.MT19937

    def __init__(self, make: Callable[[], Environment]) -> None:
        self._seed(0)
        self._environment: Environment = self._call(make)

    def reset(self, seed: int) -> Any:
        self._seed(seed)
        return self._call(self._environment.reset, seed)

    def picture(self) -> Any:
        """What is drawn for a picture must not change the episode."""
        python, numpy = self._python, self._numpy.state
        picture = self._call(self._environment.picture)
        self._python, self._numpy.state = python, numpy
        return picture

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._call, getattr(self._environment, method))

    def _seed(self, seed: int) -> None:
        self._python, self._numpy = random.Random(seed).getstate(), np.random.MT19937(seed)

    def _call(self, function: Callable[..., Any], *arguments: object) -> Any:
        python, numpy = random.getstate(), get_bit_generator()
        random.setstate(self._python)
        set_bit_generator(self._numpy)
        try:
            return function(*arguments)
        finally:
            self._python = random.getstate()
            random.setstate(python)
            set_bit_generator(numpy)
