"""One episode of any task, as pictures that a page can play."""

import math
from base64 import b64encode
from io import BytesIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import BaseModel

from mifi.core.episodes import Environments, Policy, SimulatorError
from mifi.core.simulator import Simulator
from mifi.core.streams import Starts, Stream
from mifi.core.task import BaseTask

MAX_STEPS = 10_000
MAX_FRAMES = 500
MAX_SIDE_PIXELS = 512
MAX_FRAME_BYTES = 4 * 2**20
"""Of all the frames together."""


class PictureFrame(BaseModel):
    """The picture that a simulator drew at one step of an episode."""

    step: int
    """How many steps have been taken: 0 is the start."""
    image: str
    """A `data:` URL of a WebP picture."""


class Recording(BaseModel):
    """One episode of any task, as pictures and rewards that can be replayed."""

    simulator: str
    stream: str
    seed: int
    index: int
    frames: list[PictureFrame]
    """Evenly spaced, with the last one too. There are none if the simulator draws nothing."""
    rewards: list[float]
    """Of each step. With several agents, it is their sum over the number that ever took part."""
    scores: dict[str, float | None] | None
    """The episode's `reward` and metrics; None if it went on beyond the steps recorded."""


def record_episode(
    policy: Policy, task: BaseTask, simulator: Simulator, stream: Stream, seed: int, index: int
) -> Recording:
    """Play the episode that an evaluation of this stream and seed has at `index`."""
    row, rewards, scores = np.zeros(1, np.int64), list[float](), None
    with task.open(simulator, 1, drawn=True) as opened:
        observations = opened.reset(row, Starts(stream, row + seed, row + index))
        film = _Film(opened)
        while scores is None and len(rewards) < MAX_STEPS:
            film.shoot(len(rewards))
            outcome = opened.step(row, opened.ask(policy, observations))
            observations = outcome.observations
            rewards.append(float(outcome.rewards.sum(dtype=np.float64)))
            if outcome.ended is not None and outcome.ended[0]:
                ended = {name: values.item() for name, values in opened.scores(row).items()}
                scores = {name: x if math.isfinite(x) else None for name, x in ended.items()}
        film.shoot(len(rewards), last=True)
    return Recording(
        simulator=simulator.label,
        stream=stream.name.lower(),
        seed=seed,
        index=index,
        frames=film.frames,
        rewards=[float(f"{reward / opened.agents_seen[0]:.7g}") for reward in rewards],
        scores=scores,
    )


class _Film:
    """An episode's length is not known ahead, so every other frame goes when there are too many."""

    def __init__(self, opened: Environments) -> None:
        self.frames: list[PictureFrame] = []
        self._opened, self._stride = opened, 1

    def shoot(self, step: int, last: bool = False) -> None:
        if (step % self._stride and not last) or (picture := self._opened.picture(0)) is None:
            return
        self.frames.append(PictureFrame(step=step, image=self._encode(picture)))
        while len(self.frames) > MAX_FRAMES or self._bytes() > MAX_FRAME_BYTES:
            self._stride *= 2
            kept = {*range(0, step + 1, self._stride), step if last else 0}
            self.frames = [frame for frame in self.frames if frame.step in kept]

    def _bytes(self) -> int:
        return sum(len(frame.image) for frame in self.frames)

    def _encode(self, picture: NDArray[np.uint8]) -> str:
        if picture.ndim != 3 or picture.shape[2] not in (3, 4) or not picture.size:
            raise SimulatorError(
                f"{self._opened.label} drew a picture of the shape {picture.shape}, "
                "which is not (height, width, RGB)"
            )
        image, file = Image.fromarray(picture[:, :, :3]), BytesIO()
        image.thumbnail((MAX_SIDE_PIXELS, MAX_SIDE_PIXELS))
        image.save(file, "WEBP", quality=80, method=1)
        return f"data:image/webp;base64,{b64encode(file.getvalue()).decode()}"
