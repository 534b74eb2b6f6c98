"""A user's environments, wrappers and additions to the sector, some of them badly behaved."""

import os
import random
import sys
import time
from itertools import cycle
from pathlib import Path
from typing import ClassVar

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete

from mifi.sector.extensions import register_reward, register_simulator

WORLD = {}


class GlobalWalk(gymnasium.Env):
    """Keeps its state in a global, and draws from the global generators, as BlueSky-Gym does."""

    metadata: ClassVar = {"render_modes": ["rgb_array"], "render_fps": 10}

    def __init__(self, render_mode=None, stepSize=0.3, keep_globally=True):
        self.render_mode, self._step_size = render_mode, stepSize
        self._world = WORLD if keep_globally else {}
        self.observation_space = Dict({"x": Box(-np.inf, np.inf, (1,), float), "side": Discrete(2)})
        self.action_space = Box(-1, 1, (1,), float)

    def reset(self, seed=None, options=None):
        np.random.RandomState(seed)  # takes only 32 bits
        self._world.update(x=np.random.uniform(-1, 1), steps=0)
        return self._observe(), {}

    def step(self, action):
        world = self._world
        world["x"] += self._step_size * action[0] + 0.1 * np.random.normal() + 0.1 * random.random()
        world["steps"] += 1
        info = {"Steps": world["steps"], "pid": os.getpid(), "mood": "fine"}
        if is_out := abs(world["x"]) > 1:
            info["fell"] = True
        return self._observe(), np.array([-abs(world["x"])]), is_out, False, info

    def render(self):
        return np.random.randint(256, size=(8, 8, 3), dtype=np.uint8)

    def _observe(self):
        return {"x": np.array([self._world["x"]]), "side": int(self._world["x"] > 0)}


class Faulty(gymnasium.Env):
    """Ends no episode. After its `spared_steps`, an episode's third step has its `fault`."""

    metadata: ClassVar = {"render_modes": ["rgb_array"], "render_fps": 10}

    def __init__(
        self, fault=None, size=1, reach=1, pid_file=None, render_mode=None, spared_steps=0
    ):
        self._spared_steps = spared_steps
        self._fault, self._pid_file, self.render_mode = fault, pid_file, render_mode
        self.observation_space, self.action_space = Box(-1, 1, (size,)), Box(-reach, reach, (1,))

    def reset(self, seed=None, options=None):
        self._steps = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        self._steps += 1
        self._spared_steps -= 1
        observation = self.observation_space.sample()
        fault = self._fault if self._steps == 3 and self._spared_steps < 0 else None
        if fault and self._pid_file:
            Path(self._pid_file).write_text(str(os.getpid()))
        match fault:
            case "raise":
                raise KeyError("no such runway")
            case "sleep":
                time.sleep(1000)
            case "spin":
                while True:
                    pass
            case "spin natively":
                sum(range(10**15))
            case "print":
                print("cleared to land " * 10_000)
            case "exit":
                sys.exit(3)
            case "die":
                os._exit(3)
            case "nan":
                observation[0] = np.nan
            case "shape":
                observation = np.zeros(7)
        return observation, np.inf if fault == "infinite reward" else 1.0, False, False, {}


class Meeting(Faulty):
    """A step returns only when another environment is in a step too."""

    def __init__(self, folder):
        super().__init__()
        self._folder = Path(folder)

    def step(self, action):
        (self._folder / str(os.getpid())).touch()
        while len(list(self._folder.iterdir())) < 2:
            time.sleep(0.01)
        return super().step(action)


class Lottery(gymnasium.Env):
    """Its one step pays a number, which it draws `by` one means or another."""

    observation_space = action_space = Box(-1, 1, (1,))

    def __init__(self, by):
        self._draw = {
            "the seed": lambda: self.np_random.random(),
            "no chance": lambda: 1.0,
            "entropy": np.random.default_rng().random,
            "a fixed generator": np.random.default_rng(42).random,
            "a list": cycle([1.0, 2.0]).__next__,
        }[by]

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        return np.zeros(1, np.float32), self._draw(), True, False, {}


class Tax(gymnasium.RewardWrapper):
    def __init__(self, env, perStep=0.0):
        super().__init__(env)
        self._per_step = perStep

    def reward(self, reward):
        return reward - self._per_step


class Slippery(gymnasium.ActionWrapper):
    def action(self, action):
        return self.action_space.sample()


gymnasium.register("GlobalWalk-v0", GlobalWalk, max_episode_steps=12)
gymnasium.register("Faulty-v0", f"{__name__}:Faulty")
gymnasium.register("Meeting-v0", Meeting)
gymnasium.register("Lottery-v0", Lottery)


@register_simulator("workshop/stiff")
def stiff(traffic, task, share=0.5):
    """The ownship makes only a share of each turn."""
    from mifi.sector.simulators import lofi
    from mifi.sector.traffic import COMMANDED_TRACK_RAD, TRACK_RAD

    move = lofi.start(traffic, task)

    def fly():
        turn_rad = (
            traffic.commands[COMMANDED_TRACK_RAD] - traffic.state[TRACK_RAD, traffic.ownships]
        )
        traffic.commands[COMMANDED_TRACK_RAD] -= (1 - share) * turn_rad
        move()

    return fly


@register_reward("calm")
def calm(step):
    return step.rewards - np.abs(step.actions[:, 0])


@register_reward("tally")
def tally(step):
    return step.intrusions + step.drift_rad
