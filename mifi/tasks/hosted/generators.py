"""The global random generators, kept apart for each environment that may draw from them."""

import random
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.random.mtrand import get_bit_generator, set_bit_generator

from mifi.tasks.hosted.environment import Environment


class OwnGenerators:
    """An environment in whose calls the global generators follow its episode's seed alone.

    They are those of `random` and `numpy.random`, and torch's on the CPU once that is imported.
    """

    _python: tuple[Any, ...]
    _numpy: np.random.MT19937
    _torch: Any
    """Its state, or None until the first call after a seeding."""

    def __init__(self, make: Callable[[], Environment]) -> None:
        self._seed(0)
        self._environment: Environment = self._call(make)

    def reset(self, seed: int) -> Any:
        self._seed(seed)
        return self._call(self._environment.reset, seed)

    def step(self, action: Any) -> Any:
        return self._call(self._environment.step, action)

    def picture(self) -> Any:
        """What is drawn for a picture must not change the episode."""
        python, numpy, torch = self._python, self._numpy.state, self._torch
        picture = self._call(self._environment.picture)
        self._python, self._numpy.state, self._torch = python, numpy, torch
        return picture

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._call, getattr(self._environment, method))

    def _seed(self, seed: int) -> None:
        self._python, self._numpy = random.Random(seed).getstate(), np.random.MT19937(seed)
        self._torch, self._torch_seed = None, seed

    def _call(self, function: Callable[..., Any], *arguments: object) -> Any:
        python, numpy = random.getstate(), get_bit_generator()
        random.setstate(self._python)
        set_bit_generator(self._numpy)
        # An environment that draws from torch has imported it, and no other should wait for that.
        if generator := getattr(sys.modules.get("torch"), "default_generator", None):
            torch = generator.get_state()
            if self._torch is None:
                generator.manual_seed(self._torch_seed)
            else:
                generator.set_state(self._torch)
        try:
            return function(*arguments)
        finally:
            self._python = random.getstate()
            random.setstate(python)
            set_bit_generator(numpy)
            if generator:
                self._torch = generator.get_state()
                generator.set_state(torch)
