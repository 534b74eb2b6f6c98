"""What the worker asks of a kind of study."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mifi_backend.features.replays.request import ReplayRequest
from mifi_worker.runtime.attempt import Attempt
from mifi_worker.runtime.compute import Hardware


@dataclass(frozen=True, kw_only=True)
class Handler:
    """Each function does a job of a study, whose spec it is given."""

    train: Callable[[Attempt, Hardware, Any], None]
    """Trains the job's runs, and evaluates them."""
    check: Callable[[Attempt, Any], object] = lambda attempt, spec: None
    """What its study's check tries besides the simulators."""
    baselines: Callable[[Attempt, Any], None] | None = None
    replay: Callable[[Attempt, Any, ReplayRequest, bytes | None], bytes] | None = None
    """Gives the file to keep. Without weights, the request is for a baseline."""
