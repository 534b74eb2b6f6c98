"""Training: schedules, the two engines, checkpoints and trained policies."""
