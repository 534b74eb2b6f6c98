"""Algorithms and feature extractors: sb3-contrib's as they come, and some of a user's own."""

import torch
from sb3_contrib import ARS, TQC, TRPO, CrossQ, MaskablePPO, RecurrentPPO
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

__all__ = ["ARS", "DQN", "TQC", "TRPO", "CrossQ", "MaskablePPO", "RecurrentPPO"]


class Squeeze(BaseFeaturesExtractor):
    def __init__(self, space, features_dim: int = 8, Gain: float = 1):
        super().__init__(space, features_dim)
        self.gain, self.layer = Gain, nn.Linear(space.shape[0], features_dim)

    def forward(self, observations):
        return torch.tanh(self.gain * self.layer(observations))


class Patient(PPO):
    """Passes most arguments on, with another default for one and a fixed value for another."""

    def __init__(self, *arguments, patience: int = 3, **more):
        more.setdefault("gamma", 0.5)
        super().__init__(*arguments, n_epochs=2, **more)
        self.patience, self.rollouts = patience, 0

    def train(self):
        self.rollouts += 1
        super().train()


class Curious(PPO):
    def _setup_model(self):
        super()._setup_model()
        self.predictor = nn.Linear(2, 2)


class Sorted(ReplayBuffer):
    pass


class Picky(SAC):
    def _setup_model(self):
        self.replay_buffer_class = Sorted
        super()._setup_model()
