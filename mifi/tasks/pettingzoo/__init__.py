"""PettingZoo's parallel environments as a study's simulators. All agents share one policy."""
