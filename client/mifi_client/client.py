"""A server, and all that belongs to no one study."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import quote

from mifi_client.connection import PATIENT, Connection
from mifi_client.events import Event, follow
from mifi_client.figure import Figure
from mifi_client.files import FilePath
from mifi_client.jobs import Replay, SimulatorComparison, StressTest
from mifi_client.run import Run
from mifi_client.specs import Spec, changed_spec, spec_text
from mifi_client.status import Status
from mifi_client.study import Study
from mifi_client.values import Json


class Client:
    """A connection to a lab. Close it, or use it in a `with` block.

    `token` defaults to `MIFI_TOKEN`. A lab that you run on this machine needs neither.
    """

    def __init__(self, url: str = "http://127.0.0.1:8000", token: str | None = None) -> None:
        self._connection = Connection(url, token)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def health(self) -> Literal["ok", "disk_full"]:
        status: Literal["ok", "disk_full"] = self._get("/health")["status"]
        return status

    def workers(self) -> list[Json]:
        """Those that are online, and those that fell silent within the last day."""
        return list(self._get("/workers"))

    def events(self) -> Iterator[Event]:
        """The state of all studies and workers at once, and then each change."""
        return follow(self._connection)

    def disk_use(self) -> Json:
        """The bytes that the files and the database take, and each study's, largest first."""
        return dict(self._connection.json("GET", "/disk", timeout=PATIENT))

    def presets(self) -> dict[str, Json]:
        """The `description` and resolved `spec` of each, by name."""
        return {preset["name"]: preset for preset in self._get("/presets")}

    def spec_schema(self, kind: str | None = None) -> Json:
        """The JSON Schema of a spec; by default, of a curriculum's."""
        return dict(self._get("/spec-schema", kind=kind))

    def preview(self, spec: Spec, /, **changes: Any) -> Json:
        """What `launch` would run, and an estimate of its cost. Nothing is queued."""
        text, query = changed_spec(spec, changes)
        return dict(self._connection.json("POST", "/studies/preview", options=query, content=text))

    def launch(self, spec: Spec, /, *, priority: int = 0, **changes: Any) -> Study:
        """Queue a preset, a YAML or JSON file, or a mapping, with `changes` laid over it.

        A string with neither a dot nor a slash names a preset. A higher `priority` goes first.
        """
        text, query = changed_spec(spec, changes)
        return self._new_study("/studies", query | {"priority": priority}, content=text)

    def evaluate(
        self,
        model: FilePath,
        spec: Spec | None = None,
        /,
        *,
        name: str | None = None,
        priority: int = 0,
    ) -> Study:
        """Upload a Stable-Baselines3 `model.zip`, and queue its evaluation.

        `spec` gives the task, as a preset, a file or a mapping.
        """
        with (path := Path(model).expanduser()).open("rb") as file:
            sent = {"file": (path.name, file), "spec": ("spec.yaml", spec_text(spec or {}))}
            form = {"files": sent, "data": {"name": name or ""}, "timeout": PATIENT}
            return self._new_study("/evaluations", {"priority": priority}, **form)

    def import_study(self, *files: FilePath, **options: Any) -> Study:
        """Upload logs or an archive, as files, folders or one zip. Twice gives the same study.

        The options are those of `mifi import`, such as `algorithm="SAC"`.
        """
        return self.study(self._connection.upload("/imports", files, options)["id"])

    def studies(
        self,
        search: str = "",
        *,
        tag: str | Sequence[str] = (),
        state: str | Sequence[str] = (),
        kind: str | Sequence[str] = (),
        task: str | Sequence[str] = (),
        algorithm: str | Sequence[str] = (),
        sort: Literal["newest", "oldest", "name", "state", "priority"] = "newest",
        limit: int | None = None,
        offset: int = 0,
    ) -> list[Status]:
        """Those with every word of `search` in their name, tags or notes, and with every `tag`.

        Of several states, kinds, tasks or algorithms, any one will do.
        """
        facets = {"tag": tag, "state": state, "kind": kind, "task": task, "algorithm": algorithm}
        part = {"sort": sort, "limit": limit, "offset": offset}
        found = self._get("/studies", search=search, **facets, **part)
        return [Status.from_json(each) for each in found]

    def study(self, study_id: int) -> Study:
        return Study(self._connection, study_id)

    def run(self, run_id: int) -> Run:
        return Run(self._connection, run_id)

    def replay(self, replay_id: int) -> Replay:
        return Replay(self._connection, replay_id)

    def stress_test(self, test_id: int) -> StressTest:
        return StressTest(self._connection, test_id)

    def save_model(self, run_id: int, path: FilePath, stage: str | int = "final") -> Path:
        """As `run(run_id).save_model`."""
        return self.run(run_id).save_model(path, stage)

    def compare(self, *studies: Study | Status | int) -> Json:
        """Each one's statistics and cheapest cell, and the settings in which they differ."""
        return dict(self._get("/comparison", study=_ids(studies)))

    def comparison_figure(self, *studies: Study | Status | int, **options: Any) -> Figure:
        """By one `measure`, or with `measure="curves"` their learning curves."""
        path = "/comparison/figures/comparison"
        return Figure(self._connection, path, options, study=_ids(studies))

    def compare_simulators(self, **request: Any) -> SimulatorComparison:
        """Queue the sector's simulators `first` and `second` to fly the same commands."""
        queued = self._connection.json("POST", "/simulator-comparisons", request)
        return SimulatorComparison(self._connection, queued["id"])

    def add_scenarios(self, *files: FilePath, name: str, **options: Any) -> Json:
        """Upload files, folders or one zip as a scenario set. The answer lists what is not flown.

        The options are those of `mifi scenarios add`, such as `replace=True`.
        """
        return self._connection.upload("/scenario-sets", files, options | {"name": name})

    def scenario_sets(self) -> list[Json]:
        """Newest first."""
        return list(self._get("/scenario-sets"))

    def scenario_set(self, name: str) -> Json:
        """With all that is left out, or is not flown as written."""
        return dict(self._get(_set_path(name)))

    def rename_scenarios(self, name: str, new_name: str) -> Json:
        return dict(self._connection.json("PATCH", _set_path(name), {"name": new_name}))

    def remove_scenarios(self, name: str) -> None:
        """Studies that use the set keep their own copy."""
        self._connection.json("DELETE", _set_path(name))

    def add_traffic(self, file: FilePath, name: str | None = None) -> Json:
        """Upload a BlueSky `.scn` file. A replay takes its `id` as `traffic_id`."""
        path = Path(file).expanduser()
        sent = {"content": path.read_bytes(), "options": {"name": name or path.name}}
        return dict(self._connection.json("POST", "/traffic", **sent))

    def traffic_files(self) -> list[Json]:
        """Newest first."""
        return list(self._get("/traffic"))

    def traffic_file(self, traffic_id: int) -> Json:
        """With its aircraft, and the commands that no replay follows."""
        return dict(self._get(f"/traffic/{traffic_id}"))

    def remove_traffic(self, traffic_id: int) -> None:
        """With the replays that were flown on it."""
        self._connection.json("DELETE", f"/traffic/{traffic_id}")

    def _get(self, path: str, **options: Any) -> Any:
        return self._connection.json("GET", path, options=options)

    def _new_study(self, path: str, query: Json, **sent: Any) -> Study:
        queued = self._connection.json("POST", path, options=query, **sent)
        return self.study(queued["id"])


def _ids(studies: Sequence[Study | Status | int]) -> list[int]:
    return [each.id if isinstance(each, Study | Status) else each for each in studies]


def _set_path(name: str) -> str:
    return f"/scenario-sets/{quote(name, '')}"
