"""The replay of a policy or a baseline."""

from mifi.sector.task import Task
from mifi.spec import StudySpec
from mifi.tasks.airspace.task import AirspaceTask
from mifi_backend.features.replays.request import ReplayRequest
from mifi_backend.features.traffic.files import own_traffic
from mifi_worker.handlers import airspace, flight_calls, recordings
from mifi_worker.handlers.flight_calls import Flight
from mifi_worker.runtime.attempt import Attempt


def fly_replay(
    attempt: Attempt, spec: StudySpec, request: ReplayRequest, weights: bytes | None
) -> bytes:
    spec, pilot = spec.variant(request.variant), weights or request.baseline
    assert pilot is not None
    if isinstance(spec.task, AirspaceTask):
        return attempt.call(airspace.record, spec, request, pilot)
    if not isinstance(task := spec.task, Task):
        assert weights
        return attempt.call(recordings.record, spec, request, weights)
    assert pilot != "direct"
    assert pilot != "route"
    flight = Flight(pilot, task, request.simulator_in(spec), request.conditions, request.shield)
    if request.traffic_id is None:
        return attempt.call(flight_calls.replay, flight, request.scenario)
    with attempt.lease.store.read() as session:
        traffic = own_traffic(session, request.traffic_id, str(request.ownship), task)
    return attempt.call(flight_calls.replay, flight, traffic)
