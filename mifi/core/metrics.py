"""What a task measures in an episode, besides its reward."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Metric:
    """One number for each episode. Tables and figures show its mean over episodes."""

    name: str
    """As in the API and in exports."""
    label: str = ""
    """As on a page. By default it is the name."""
    unit: str = ""
    better: Literal["higher", "lower"] | None = None
    explanation: str = ""
    """One line, for a reader who does not know the task."""
    in_training: bool = True
    """False for one that only an evaluation measures."""
