import base64
import csv
import io
import json
from contextlib import contextmanager

import numpy as np

from mifi_backend.queue import roster
from mifi_backend.server import running
from mifi_backend.store.tables import Queue, Worker
from tests.support.servers import http_client

SMALL = {
    "algorithms": ["PPO", "SAC"],
    "lofi_percent": [0, 50, 100],
    "seeds": [1, 2, 3],
    "total_steps": 150 * 600,
    "n_envs": 6,
    "eval_episodes": 30,
}
ONE_RUN = SMALL | {"algorithms": ["SAC"], "lofi_percent": [50], "seeds": [1]}


@contextmanager
def serving(settings):
    with (
        running(settings) as url,
        http_client(url) as client,
    ):
        yield client


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json()


def fields_of(response):
    return [problem["field"] for problem in ok(response, 422)["problems"]]


def rows_of(response):
    assert response.status_code == 200, response.text
    return list(csv.DictReader(io.StringIO(response.text)))


def points(traces):
    """The x and y of all lines together, from Plotly's binary form."""
    lines = [trace for trace in traces if isinstance(trace["x"], dict)]
    return [np.concatenate([_array(line[axis]) for line in lines]) for axis in "xy"]


def _array(values):
    return np.frombuffer(base64.b64decode(values["bdata"]), values["dtype"])


@contextmanager
def worker_online(store, **changes):
    values = {"id": "lab-1", "host": "lab", "pid": 1, "queue": Queue.TRAIN, "device": "cpu"}
    worker = Worker(**values | {"memory_bytes": 8 * 2**30} | changes)
    roster.beat(store, worker)
    try:
        yield worker
    finally:
        roster.forget(store, worker.id)


class Stream:
    """Server-sent events as (name, data)."""

    def __init__(self, response):
        assert response.status_code == 200
        assert response.headers["content-type"].startswith("text/event-stream")
        self._lines = response.iter_lines()

    def __iter__(self):
        name = None
        for line in self._lines:
            field, _, value = line.partition(": ")
            if field == "event":
                name = value
            elif field == "data":
                yield name, json.loads(value)

    def next(self, wanted, condition=lambda data: True):
        """Pings keep a stream alive, so a missing event must end the wait by itself."""
        pings = 0
        for name, data in self:
            if name == wanted and condition(data):
                return data
            pings += name == "ping"
            assert pings < 12, f"no such {wanted} event came"
        raise AssertionError(f"the stream ended before a {wanted} event")


@contextmanager
def listening(client, path):
    with client.stream("GET", path) as response:
        yield Stream(response)
