"""What a task gives the lab. Its settings are the `task` of a spec."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, Self

from gymnasium.spaces import Dict
from numpy.typing import NDArray
from pydantic import ConfigDict, PrivateAttr

from mifi.core.batch import Batch
from mifi.core.episodes import Environments, Policy
from mifi.core.fields import SpecModel
from mifi.core.metrics import Metric
from mifi.core.scenario_sets import Fitted, FittedSet, ScenarioSet, WrittenScenario, fit_each
from mifi.core.simulator import Simulator
from mifi.core.spaces import ActionKind, Spaces
from mifi.core.streams import Starts, Stream, episode_keys
from mifi.core.trial import try_briefly
from mifi.core.varied import VariedBatch


@dataclass(frozen=True)
class TaskDescription:
    """All that planning, the store and the pages need to know of a task, as plain values.

    The defaults stand in for a task that no worker has opened yet.
    """

    observation_size: int = 1
    action_size: int = 1
    action_kind: ActionKind = "continuous"
    has_images: bool = False
    has_dict_observations: bool = False
    agents: int = 1
    set_places: int = 0
    """The most members of the set in an observation; 0 if it has none."""
    has_mirror: bool = False
    spaces_digest: str = ""
    """Equal for simulators that one policy can serve."""
    episode_steps: int | None = None
    """The length of every episode, if they all have the same and end by truncation."""
    time_limit_steps: int | None = None
    """The most that an episode lasts, if episodes differ and it is known. It sizes validations."""
    metrics: tuple[Metric, ...] = ()
    reward_defined_by: tuple[str, ...] | None = None
    """As a metric's `defined_by`."""
    baselines: tuple[str, ...] = ()
    """The first is the simplest, such as doing nothing, which any useful policy beats."""
    baseline_labels: tuple[str, ...] = ()
    """As on a page, in the same order. By default they are the names."""
    evaluated_in: str = ""
    """The simulator that judges policies, if that is not the study's HiFi."""
    environment_bytes: int = 0
    """The memory that one environment takes."""
    most_environments: int | None = None
    """How many a cohort may have, if more than their memory limits them."""
    agent_metrics: tuple[Metric, ...] = ()
    agents_listed_by: str = ""
    """The one of those by which an export sorts an episode's agents, if not by their places."""
    trade_off: tuple[str, str] | None = None
    """Two of its metrics, for the x and the y axis of a figure of cells and baselines."""

    def baseline_label(self, name: str) -> str:
        return dict(zip(self.baselines, self.baseline_labels, strict=False)).get(name, name)


class BaseTask(SpecModel):
    """Subclass this with a default for `name` and a field for each setting.

    Defining the class should be quick: import simulators inside `make_batch`.
    """

    model_config = ConfigDict(json_schema_extra={"required": ["name"]})

    name: str
    """The task."""

    default_simulators: ClassVar[tuple[str, str] | None] = None
    """Low and high fidelity, for a spec that names none. A server knows only a built-in task's."""
    hung_after_seconds: ClassVar[float] = 600
    """A call to a batch that takes longer fails its study."""
    has_reference: ClassVar[bool] = False
    """In a study without pure HiFi, workers pair its runs with a baseline, as the sector's."""
    describes_itself: ClassVar[bool] = False
    """Whether the API server may call `describe`, which must then load and run no simulator."""
    _scenario_sets: Mapping[Stream, ScenarioSet] = PrivateAttr({})

    @abstractmethod
    def spaces(self, simulator: Simulator) -> Spaces:
        """What an agent sees and does. All simulators of a study must agree."""

    @abstractmethod
    def make_batch(self, simulator: Simulator, size: int) -> Batch:
        """Rows 0 to `size` − 1. Many may stay unused, so make costly ones at their first reset."""

    def make_drawn_batch(self, simulator: Simulator, size: int) -> Batch:
        """One whose pictures will be asked for, if it must be made in another way."""
        return self.make_batch(simulator, size)

    def varies_parameters(self, simulator: Simulator) -> bool:
        """Whether its batch takes `simulator.episode_parameters(starts)` at each reset.

        If not, `randomise` and `calibrate` make a batch for each set of values, which is slower.
        """
        return False

    def episode_metrics(self) -> tuple[Metric, ...]:
        """Those that `Batch.metrics` or `evaluate` gives, besides the reward."""
        return ()

    def agent_metrics(self) -> tuple[Metric, ...]:
        """Those of them that are kept for each agent. With any, define `evaluate_agents`."""
        return ()

    def check_simulator(self, simulator: Simulator) -> Simulator:
        """The simulator as it should be stored. Raises `ValueError` for one that the task lacks."""
        return simulator

    def check_hand_over(self, simulator: Simulator) -> None:
        """Raises `ValueError`, with the reason, unless its batch can mix this with another."""
        raise ValueError(
            f"the task {self.name} cannot move an aircraft between simulators within an episode; "
            "the sector and the airspace can"
        )

    def parameter_model(self, simulator: Simulator) -> type[SpecModel] | None:
        """A model of its parameters, from which figures take their titles and their defaults."""
        return None

    def needs_plugins(self, simulator: Simulator) -> bool:
        """Whether only a process that has loaded the plug-ins can check and run it."""
        return not self.describes_itself

    def nominal_step_seconds(self, simulator: Simulator) -> float:
        """Roughly what a step costs, if that matters beside learning. It only weighs estimates."""
        return 0

    def evaluation_simulator(self, high_fidelity: Simulator) -> Simulator:
        """The one in which a study's policies are judged."""
        return high_fidelity

    def describe(self, simulator: Simulator) -> TaskDescription:
        """What the lab knows of the task in a simulator. Add to it with `dataclasses.replace`."""
        spaces, judge = self.spaces(simulator), self.evaluation_simulator(simulator)
        return TaskDescription(
            observation_size=spaces.observation_size,
            action_size=spaces.action_size,
            action_kind=spaces.action_kind,
            has_images=spaces.has_images,
            has_dict_observations=isinstance(spaces.observation, Dict),
            agents=spaces.agents,
            set_places=spaces.others.places if spaces.others else 0,
            has_mirror=spaces.mirror is not None,
            spaces_digest=spaces.digest,
            metrics=self.episode_metrics(),
            agent_metrics=self.agent_metrics(),
            evaluated_in="" if judge == simulator else judge.label,
        )

    def inspect(self, simulator: Simulator, judges: bool) -> TaskDescription:
        """Describe a simulator after trying it. It `judges` if it is a study's highest."""
        with self.open(simulator, 1) as opened:
            try_briefly(opened)
        return self.describe(simulator)

    def open(self, simulator: Simulator, size: int, drawn: bool = False) -> Environments:
        """A batch whose answers are checked, and whose episodes are scored."""
        make = self.make_drawn_batch if drawn else self.make_batch
        trained_on = [metric.name for metric in self.episode_metrics() if metric.in_training]

        def start() -> tuple[Spaces, Batch]:
            spaces = self.spaces(simulator)
            if simulator.varies and not self.varies_parameters(simulator):
                return spaces, VariedBatch(make, simulator, spaces, size)
            return spaces, make(simulator, size)

        return Environments(simulator.label, start, size, trained_on, self.hung_after_seconds)

    def evaluate(
        self, pilot: Policy | str, simulator: Simulator, stream: Stream, seed: int, episodes: range
    ) -> dict[str, NDArray[Any]]:
        """`reward` and each metric, by episode, under a policy or the baseline of that name."""
        if isinstance(pilot, str):
            raise ValueError(f"the task {self.name} has no baseline {pilot!r}")
        with self.open(simulator, min(len(episodes), self.evaluation_rows(simulator))) as opened:
            return opened.play(pilot, stream, seed, episodes)

    def evaluate_agents(
        self, pilot: Policy | str, simulator: Simulator, stream: Stream, seed: int, episodes: range
    ) -> dict[str, NDArray[Any]]:
        """What `evaluate` gives the means of, as (episodes, agents). An empty place is NaN."""
        raise ValueError(f"the task {self.name} has agent_metrics, but no evaluate_agents")

    def evaluate_each(
        self,
        policies: Sequence[Policy],
        simulator: Simulator,
        stream: Stream,
        seed: int,
        episodes: range,
    ) -> list[dict[str, NDArray[Any]]]:
        """What `evaluate` gives for each. A task that can play them side by side may do so."""
        return [self.evaluate(policy, simulator, stream, seed, episodes) for policy in policies]

    def evaluation_rows(self, simulator: Simulator) -> int:
        """How many episodes an evaluation plays at once. A baseline is stored in such pieces."""
        return 256

    def fit_scenario(self, written: WrittenScenario) -> Fitted:
        """Define this to fly scenario sets, and let the batch ask for its `given_scenarios`.

        Raises `ValueError`, with the reason, for a scenario that the task cannot fly.
        """
        raise ValueError(f"the task {self.name} flies no scenario sets")

    @classmethod
    def flies_scenario_sets(cls) -> bool:
        """Whether the task defines `fit_scenario`."""
        return cls.fit_scenario is not BaseTask.fit_scenario

    def fit_set(self, given: ScenarioSet) -> FittedSet:
        """The scenarios that it can fly, and all that it does not fly as written."""
        return _fit_set(type(self), self.model_dump_json(), given.held())

    def with_scenarios(
        self, training: ScenarioSet | None = None, evaluation: ScenarioSet | None = None
    ) -> Self:
        """A copy that flies these sets. Without one, and for validation, it draws its own."""
        copy, sets = self.model_copy(), {Stream.TRAINING: training, Stream.EVALUATION: evaluation}
        copy._scenario_sets = {stream: given for stream, given in sets.items() if given}
        return copy

    def scenario_set(self, stream: Stream) -> ScenarioSet | None:
        """The set that `with_scenarios` gave it for this stream, if any."""
        return self._scenario_sets.get(stream)

    def given_scenarios(self, starts: Starts) -> list[Any] | None:
        """The fitted scenario of each episode, or None if the task is to draw them.

        An evaluation takes its set in order. Each training episode takes any, by its seed.
        """
        if (given := self.scenario_set(starts.stream)) is None:
            return None
        scenarios, places = self.fit_set(given).scenarios, starts.indices.tolist()
        if starts.stream == Stream.TRAINING and scenarios:
            keys = episode_keys(starts.stream, starts.seeds, starts.indices)
            places = (keys % len(scenarios)).tolist()
        if max(places) >= len(scenarios):
            raise ValueError(
                f"{given.name} has {len(scenarios):,} scenarios that the task {self.name} can "
                f"fly, so there is no scenario {max(places):,}"
            )
        return [scenarios[place] for place in places]


@lru_cache(8)  # by value, since a worker's child gets a new copy of its spec with every call
def _fit_set(kind: type[BaseTask], settings: str, packed: bytes) -> FittedSet:
    return fit_each(packed, kind.model_validate_json(settings).fit_scenario)
