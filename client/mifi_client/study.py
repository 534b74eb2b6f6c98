"""One study on a server: steering it, and having its policies flown."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal, Self

from mifi_client.errors import StudyError
from mifi_client.events import Event, follow
from mifi_client.jobs import Replay, StressTest
from mifi_client.resource import Work
from mifi_client.results import StudyResults
from mifi_client.run import Run
from mifi_client.status import Status
from mifi_client.values import Json, given


class Study(StudyResults, Work):
    """Each method asks the server afresh."""

    def status(self) -> Status:
        return Status.from_json(self.details())

    def events(self) -> Iterator[Event]:
        """A `study` event at once, and another for each change, until it is deleted."""
        return follow(self._connection, self.id)

    def log(self) -> str:
        """Of its failed jobs."""
        return self._connection.text(f"{self._path}/log")

    def origin(self) -> Json | None:
        """The files that its import read and skipped, and the notices. None if launched here."""
        origin: Json | None = self._ask("GET", "/origin")
        return origin

    def scenario_sets(self) -> list[Json]:
        """Its own copies, with what its task makes of them."""
        return list(self._ask("GET", "/scenario-sets"))

    def run(self, **labels: Any) -> Run:
        """The one run with these values in `runs`, such as `algorithm="SAC", seed=42`."""
        runs = self._ask("GET", "/runs")
        if unknown := [name for name in labels if runs and name not in runs[0]]:
            raise TypeError(f"{unknown[0]} is no field of this study's runs")
        found = [run for run in runs if all(run[name] == labels[name] for name in labels)]
        if len(found) != 1:
            raise LookupError(f"Study {self.id} has {len(found)} runs with {labels}, and not one.")
        return Run(self._connection, found[0]["id"])

    def pause(self) -> Status:
        return Status.from_json(self._ask("POST", "/pause"))

    def resume(self) -> Status:
        return Status.from_json(self._ask("POST", "/resume"))

    def cancel(self) -> Status:
        return Status.from_json(self._ask("POST", "/cancel"))

    def retry(self) -> Status:
        """Queue its failed runs again."""
        return Status.from_json(self._ask("POST", "/retry"))

    def add_seeds(self, *seeds: int) -> Self:
        """Queue a run of every cell for each of these."""
        self._ask("POST", "/seeds", {"seeds": seeds})
        return self

    def extend(self, steps: float) -> Self:
        """Queue `steps` more for each run of a finished study. Its earlier results are kept."""
        self._ask("POST", "/extend", {"steps": steps})
        return self

    def launch_trial(self, trial: int | Literal["best"] = "best", *, priority: int = 0) -> "Study":
        """Queue the study that a search's `finish` describes, with a trial's hyperparameters."""
        queued = self._ask("POST", f"/trials/{trial}/study", priority=priority)
        return Study(self._connection, queued["id"])

    def edit(
        self,
        *,
        name: str | None = None,
        tags: Iterable[str] | None = None,
        notes: str | None = None,
        priority: int | None = None,
    ) -> Status:
        """Change what is given. `tags` are all that it is to have."""
        if tags is not None:
            tags = [tags] if isinstance(tags, str) else list(tags)
        changes = {"name": name, "tags": tags, "notes": notes, "priority": priority}
        return Status.from_json(self._ask("PATCH", body=changes))

    def disk_use(self) -> Json:
        """Its `files` by part, with what removing each would cost, and its rows by table."""
        return dict(self._ask("GET", "/disk"))

    def free(self, *parts: Literal["models", "checkpoints", "replays", "leftovers"]) -> Json:
        """Remove these parts of its files for good. Gives the `files` and `bytes` that went."""
        return dict(self._ask("POST", "/free", part=parts))

    def delete(self) -> None:
        self._ask("DELETE")

    def share(self, label: str = "") -> Json:
        """Make a read-only link. Its `url` cannot be had again; `revoke_link` takes its `id`."""
        return dict(self._ask("POST", "/links", {"label": label}))

    def links(self) -> list[Json]:
        return list(self._ask("GET", "/links"))

    def revoke_link(self, link_id: int) -> None:
        self._ask("DELETE", f"/links/{link_id:d}")

    def replay(self, run: Run | int | None = None, **request: Any) -> Replay:
        """Queue a flight of a run, or of a `baseline`. Asking again gives the same replay."""
        queued = self._ask("POST", "/replays", _with_run(run, request))
        return Replay(self._connection, queued["id"])

    def traffic_as_flown(self, traffic_id: int, ownship: str, variant: str | None = None) -> Json:
        """What a replay makes of an uploaded file: what it flies, leaves out and adjusts."""
        return dict(self._ask("GET", f"/traffic/{traffic_id}", ownship=ownship, variant=variant))

    def stress(self, run: Run | int | None = None, **request: Any) -> StressTest:
        """Queue a stress test. Asking again gives the same one, which goes on if it had stopped."""
        queued = self._ask("POST", "/stress-tests", _with_run(run, request))
        return StressTest(self._connection, queued["id"])

    def stress_tests(self) -> list[StressTest]:
        """Newest first."""
        found = self._ask("GET", "/stress-tests")
        return [StressTest(self._connection, each["id"]) for each in found]

    def _stopped(self, details: Json) -> Exception:
        if details["state"] != "failed":
            return StudyError(f"Study {self.id} was {details['state']}.")
        failure = Status.from_json(details).failure
        return StudyError(f"Study {self.id} failed: {failure}\nIts logs are at {self.url}")

    def _standing(self, details: Json) -> str:
        status = Status.from_json(details)
        return f"Study {self.id} is still {status.state}, {status.fraction:.0%} trained,"


def _with_run(run: Run | int | None, request: Json) -> Json:
    return given({"run_id": run.id if isinstance(run, Run) else run} | request)
