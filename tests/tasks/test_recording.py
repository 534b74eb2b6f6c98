from base64 import b64decode
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from mifi.core import recording
from mifi.core.recording import Recording, record_episode
from mifi.core.streams import Stream
from mifi.spec.tasks import read_task
from tests.tasks.studies import constant, gymnasium_task, simulator


def record(task, where, action=0):
    return record_episode(constant(action), task, simulator(where), Stream.EVALUATION, 0, 1)


def pixels(frame):
    return np.array(Image.open(BytesIO(b64decode(frame.image.partition(",")[2]))))


def test_a_recording_shows_each_step():
    found = record(gymnasium_task(max_episode_steps=5), "CartPole-v1")
    assert Recording.model_validate_json(found.model_dump_json()) == found
    assert found.rewards == 5 * [1]
    assert [frame.step for frame in found.frames] == [0, 1, 2, 3, 4, 5]
    first, last = pixels(found.frames[0]), pixels(found.frames[-1])
    assert first.shape == (341, 512, 3)
    assert (first != last).any()


@pytest.mark.parametrize(("limit", "value"), [("MAX_FRAMES", 10), ("MAX_FRAME_BYTES", 2500)])
def test_a_long_episode_keeps_evenly_spaced_frames(limit, value, monkeypatch):
    monkeypatch.setattr(recording, limit, value)
    found = record(read_task({"name": "docking", "time_limit": 101}), "instant")
    *steps, last = (frame.step for frame in found.frames)
    assert (steps, last, len(found.rewards)) == (list(range(0, 101, steps[1])), 101, 101)
    assert 5 <= len(found.frames) <= recording.MAX_FRAMES
    assert sum(len(frame.image) for frame in found.frames) <= recording.MAX_FRAME_BYTES


def test_an_environment_that_takes_no_render_mode_is_recorded_without_pictures(tmp_path):
    (tmp_path / "partner").touch()
    meeting, task = (
        simulator("Meeting-v0", folder=str(tmp_path)),
        gymnasium_task(max_episode_steps=2),
    )
    found = record_episode(constant(0), task, meeting, Stream.EVALUATION, 0, 0)
    assert (found.frames, found.scores) == ([], {"reward": 2})


def test_an_environment_that_neither_draws_nor_ends_gives_its_first_rewards(monkeypatch):
    monkeypatch.setattr(recording, "MAX_STEPS", 20)
    found = record(gymnasium_task(), "Faulty-v0")
    assert (found.frames, found.rewards, found.scores) == ([], 20 * [1], None)
