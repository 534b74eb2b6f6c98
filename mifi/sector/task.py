"""The sector task: its settings and its description. Importing this needs no simulator."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil, floor, pi, sqrt
from typing import Annotated, Any, Literal, Self, cast

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray
from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from mifi.core.batch import Batch
from mifi.core.episodes import Policy
from mifi.core.errors import refuse, refusing
from mifi.core.fields import ANY_CASE, NUMBER, SIMULATORS, Count, Number, SpecModel, lower
from mifi.core.metrics import Metric
from mifi.core.on_conflict import costliest
from mifi.core.registry import register_task
from mifi.core.scenario_sets import Fitted, WrittenScenario
from mifi.core.simulator import Simulator
from mifi.core.spaces import Spaces
from mifi.core.streams import Stream
from mifi.core.task import BaseTask, TaskDescription
from mifi.sector import aircraft
from mifi.sector.extensions import NAMESPACE_MARK, added_reward, added_simulator
from mifi.sector.metrics import METRICS, OF_REWARD
from mifi.sector.observation import ObservationForm
from mifi.sector.parameters import (
    MAX_OBSERVED_COMMANDS,
    Wind,
    judge_name,
    judge_of,
    parameter_model,
    wind_of,
)

MAX_AIRCRAFT = 500
MAX_UNMASKED_AIRCRAFT = 16
MAX_CLEARANCE_NM = 20
MAX_AREA_SHARE = 0.9
"""A polygon needs ever more corners as it nears its circle's area."""
DENSITY_SPREAD = 5
"""Densities are cut off this many standard deviations above their mean."""
ENVIRONMENT_BYTES = 32 * 2**10
"""Without its aircraft."""
PIECE_AIRCRAFT_SECONDS = 7_200_000
"""A few seconds' work. A timed piece would make the rounding of batched products vary."""
AIRCRAFT_BYTES = {"lofi": 192, "twin": 192, "bluesky": 2304}
"""At the peak of an episode. A plug-in's simulator counts as the largest."""

BaselineName = Literal["straight", "mvp", "planner"]
BASELINES: tuple[BaselineName, ...] = ("straight", "mvp", "planner")
BASELINE_LABELS = ("Straight flight", "MVP resolver", "Look-ahead planner")


_OBSERVED: TypeAdapter[int] = TypeAdapter(Annotated[Count, Field(ge=1, lt=MAX_AIRCRAFT)])


def _read_observed(given: object) -> int | str:
    try:
        return "all" if lower(given) == "all" else _OBSERVED.validate_python(given)
    except ValidationError:
        raise ValueError(f"should be all, or a number from 1 to {MAX_AIRCRAFT - 1}") from None


@register_task
class Task(BaseTask):
    """One aircraft crosses a sector, clear of traffic that flies straight."""

    model_config = ConfigDict(json_schema_extra={})  # as the default task, it needs no name
    default_simulators = ("lofi", "bluesky")
    has_reference = True
    describes_itself = True

    name: Annotated[Literal["sector"], ANY_CASE] = "sector"
    """The task."""
    circle_area_nm2: Number = Field(3750, ge=500, le=50_000)
    """Area of the circle on which the sector's corners lie."""
    min_area_nm2: Number = Field(2400, ge=100)
    """Corners are added until the sector is this large."""
    density_per_nm2: Number = Field(0.005, ge=0, le=0.05)
    """Mean traffic density, ownship included."""
    density_std_per_nm2: Number = Field(0.001, ge=0, le=0.01)
    """Standard deviation of the density between scenarios."""
    min_aircraft: Count = Field(5, ge=2, le=100)
    """Fewest aircraft in a scenario, ownship included. Unless `masked`, all that are seen fly."""
    spawn: Annotated[Literal["boundary", "inside"], ANY_CASE] = "boundary"
    """Where aircraft start: along the sector's boundary, or anywhere inside it."""
    start_clearance_nm: Number = Field(5, ge=0, le=MAX_CLEARANCE_NM)
    """No aircraft starts this close to the ownship."""
    goal_distance_nm: Number = Field(300, ge=10, le=2000)
    """How far along its route the ownship's goal lies."""
    min_speed_mps: Number = Field(200, ge=100, le=300)
    """Lowest true airspeed, at the start and as a command."""
    max_speed_mps: Number = Field(250, ge=100, le=300)
    """Highest true airspeed that is drawn or commanded."""
    flight_level: Count = Field(350, ge=100, le=aircraft.CEILING_FLIGHT_LEVEL)
    """Altitude of all aircraft, in hundreds of feet."""
    episode_steps: Count = Field(150, ge=1, le=5000)
    """Actions per episode."""
    step_seconds: Count = Field(5, ge=1, le=60)
    """Flight time between actions."""
    max_heading_change_deg: Number = Field(22.5, gt=0, le=90)
    """Heading change of a full action."""
    max_speed_change_kt: Number = Field(6.67, ge=0, le=50)
    """Speed change of a full action."""
    observed_aircraft: Annotated[int | Literal["all"], BeforeValidator(_read_observed)] = 4
    """How many other aircraft the policy sees, or `all`, which is always masked."""
    masked: bool = False
    """Places that no aircraft fills are flagged, so that seeing more changes no scenario."""
    order: Annotated[Literal["distance", "threat"], ANY_CASE] = "distance"
    """Which aircraft come first: the nearest, or those that will soon pass closest."""
    sight_nm: Annotated[float, Field(gt=0, le=10_000), NUMBER] | None = None
    """Aircraft are not seen if they are farther than this, by that order's measure."""
    fine_drift: bool = False
    """Also see the drift on a scale that tells small angles apart."""
    approach_features: bool = False
    """Also see when, how near and on which side each aircraft will pass."""
    observed_commands: Count = Field(0, ge=0, le=MAX_OBSERVED_COMMANDS)
    """Also see so many of the last actions, of which a simulator's delay hides the effect."""
    separation_nm: Number = Field(5, gt=0, le=20)
    """An aircraft closer than this is an intrusion."""
    drift_penalty: Number = Field(0.1, ge=0, le=1000)
    """Reward lost per step and radian of drift."""
    intrusion_penalty: Number = Field(1, ge=0, le=1000)
    """Reward lost per step and intruding aircraft."""
    command_penalty: Number = Field(0, ge=0, le=1000)
    """Reward lost per step for a full change of heading, and as much for one of speed."""
    reward: str | None = Field(None, min_length=1, max_length=200)
    """A plug-in's reward, in place of the penalties."""

    @classmethod
    def of(cls, task: BaseTask) -> Self:
        """`task`, for a feature that only the sector has. Raises `SpecError` for any other."""
        if not isinstance(task, cls):
            raise refuse("task", f"this needs the sector task, and the study's is {task.name}")
        return task

    def spaces(self, simulator: Simulator) -> Spaces:
        form = self.observation_form
        mirror = None if self.reward else form.mirror  # a plug-in's may prefer turns to the right
        return Spaces(form.space, self.action_space, others=form.others, mirror=mirror)

    def make_batch(self, simulator: Simulator, size: int) -> Batch:
        from mifi.sector.training import TrainingBatch

        return TrainingBatch(self, simulator)

    def episode_metrics(self) -> tuple[Metric, ...]:
        return METRICS

    def check_simulator(self, simulator: Simulator) -> Simulator:
        if NAMESPACE_MARK in simulator.name:
            return simulator
        if (name := simulator.name.lower()) not in SIMULATORS:
            raise ValueError(
                "should be 'lofi', 'bluesky', 'twin' or a plug-in's namespace/name "
                f"(got {simulator.name!r:.60})"
            )
        if name == "twin":
            self.check_twin_matches()
        checked = simulator.model_copy(update={"name": name})
        if (reach_nm := self.reach_nm(wind_of(checked))) >= self.goal_distance_nm:
            raise ValueError(
                f"its wind can carry the ownship {reach_nm:.1f} NM in an episode, which is past "
                "its goal: raise task.goal_distance_nm"
            )
        return checked

    def parameter_model(self, simulator: Simulator) -> type[SpecModel] | None:
        return parameter_model(simulator)

    def varies_parameters(self, simulator: Simulator) -> bool:
        return NAMESPACE_MARK not in simulator.name

    def check_hand_over(self, simulator: Simulator) -> None:
        if NAMESPACE_MARK in simulator.name:
            raise ValueError(
                f"{simulator.name} is a plug-in's simulator, and may keep state of its own that "
                "a hand-over would lose"
            )

    def needs_plugins(self, simulator: Simulator) -> bool:
        return self.reward is not None or NAMESPACE_MARK in simulator.name

    def inspect(self, simulator: Simulator, judges: bool) -> TaskDescription:
        if self.reward:
            with refusing("task.reward"):
                added_reward(self.reward)
        if NAMESPACE_MARK in simulator.name:
            added_simulator(simulator.name)
        return super().inspect(simulator, judges)

    def nominal_step_seconds(self, simulator: Simulator) -> float:
        """Only BlueSky is slow enough to count."""
        return 30e-6 if costliest(simulator).name == "bluesky" else 0

    def evaluation_simulator(self, high_fidelity: Simulator) -> Simulator:
        return judge_of(high_fidelity)

    def describe(self, simulator: Simulator) -> TaskDescription:
        aircraft_bytes = AIRCRAFT_BYTES.get(costliest(simulator).name, max(AIRCRAFT_BYTES.values()))
        return replace(
            super().describe(simulator),
            episode_steps=self.episode_steps,
            reward_defined_by=OF_REWARD,
            baselines=BASELINES,
            baseline_labels=BASELINE_LABELS,
            evaluated_in=judge_name(simulator),
            environment_bytes=ENVIRONMENT_BYTES + self.most_aircraft * aircraft_bytes,
        )

    def evaluate(
        self, pilot: Policy | str, simulator: Simulator, stream: Stream, seed: int, episodes: range
    ) -> dict[str, NDArray[Any]]:
        from mifi.sector.flights import Pilot, fly
        from mifi.sector.training import evaluation_of

        return evaluation_of(fly(cast(Pilot, pilot), self, simulator, stream, seed, episodes), self)

    def fit_scenario(self, written: WrittenScenario) -> Fitted:
        from mifi.sector.fitting import fit_to_sector

        return fit_to_sector(written, self)

    def evaluate_each(
        self,
        policies: Sequence[Policy],
        simulator: Simulator,
        stream: Stream,
        seed: int,
        episodes: range,
    ) -> list[dict[str, NDArray[Any]]]:
        from mifi.sector.flights import fly_each
        from mifi.sector.training import evaluation_of

        flown = fly_each(policies, self, simulator, stream, seed, episodes)
        return [evaluation_of(each, self) for each in flown]

    def evaluation_rows(self, simulator: Simulator) -> int:
        each = self.most_aircraft * self.episode_steps * self.step_seconds
        return max(PIECE_AIRCRAFT_SECONDS // each, 1)

    @property
    def observation_form(self) -> ObservationForm:
        seen = self.observed_aircraft
        return ObservationForm(
            places=self.most_aircraft - 1 if seen == "all" else seen,
            masked=not self.needed_aircraft,
            approach_features=self.approach_features,
            fine_drift=self.fine_drift,
            commands=self.observed_commands,
            # The quarter covers longitude's stretch away from the equator.
            farthest_nm=1.25 * 2 * (self.circle_radius_nm + self.range_nm),
            speeds_mps=(self.min_speed_mps, self.max_speed_mps),
        )

    @property
    def observation_space(self) -> Box[np.float32]:
        return self.observation_form.space

    @property
    def action_space(self) -> Box[np.float32]:
        """A change of heading, and one of speed."""
        return Box(-1, 1, (2,), dtype=np.float32)

    @property
    def observation_size(self) -> int:
        return self.observation_form.size

    @property
    def fewest_aircraft(self) -> int:
        return max(self.min_aircraft, self.needed_aircraft + 1)

    @property
    def needed_aircraft(self) -> int:
        """The other aircraft without which an observation cannot be filled."""
        seen = self.observed_aircraft
        return 0 if seen == "all" or self.masked or self.sight_nm else seen

    @property
    def most_aircraft(self) -> int:
        density_per_nm2 = self.density_per_nm2 + DENSITY_SPREAD * self.density_std_per_nm2
        return max(ceil(self.circle_area_nm2 * density_per_nm2), self.fewest_aircraft)

    @property
    def circle_radius_nm(self) -> float:
        return sqrt(self.circle_area_nm2 / pi)

    @property
    def widest_clearance_nm(self) -> float:
        """A disc of half the sector's area leaves over a quarter of its boundary to start on."""
        return min(sqrt(self.min_area_nm2 / 2 / pi), MAX_CLEARANCE_NM)

    @property
    def speed_limits_mps(self) -> tuple[float, float]:
        """Of a command."""
        return float(self.min_speed_mps), float(self.max_speed_mps)

    def reach_nm(self, wind: Wind | None) -> float:
        """The farthest an aircraft can fly in an episode, with this wind behind it."""
        return self.range_nm + (wind.speed_kt if wind else 0) * self.episode_hours

    @property
    def episode_hours(self) -> float:
        return self.episode_steps * self.step_seconds / 3600

    @property
    def range_nm(self) -> float:
        """The farthest an aircraft can fly in an episode."""
        return self.episode_steps * self.step_seconds * self.max_speed_mps / aircraft.NM_M

    @property
    def speed_cap_mps(self) -> float:
        """The A320's highest true airspeed at this flight level."""
        return aircraft.speed_limits_mps(self.flight_level)[1]

    @property
    def acceleration_is_constant(self) -> bool:
        """Whether BlueSky changes speed at one rate, at every speed of this task."""
        return (
            self.flight_level >= aircraft.NO_SPARE_THRUST_FLIGHT_LEVEL
            or self.min_speed_mps >= aircraft.NO_SPARE_THRUST_MPS
        )

    @model_validator(mode="after")
    def _check_sector(self) -> Self:
        if self.needed_aircraft > MAX_UNMASKED_AIRCRAFT:
            raise refuse(
                "observed_aircraft", f"can be at most {MAX_UNMASKED_AIRCRAFT} without masked: true"
            )
        if self.sight_nm and self.sight_nm < self.separation_nm:
            raise refuse("sight_nm", "is below separation_nm, so it would hide intruders")
        largest_nm2 = MAX_AREA_SHARE * self.circle_area_nm2
        if self.min_area_nm2 > largest_nm2:
            raise refuse(
                "min_area_nm2",
                f"can be at most {floor(largest_nm2)}, {MAX_AREA_SHARE:.0%} of circle_area_nm2",
            )
        widest_nm = self.widest_clearance_nm
        if self.start_clearance_nm > widest_nm:
            raise refuse(
                "start_clearance_nm",
                f"leaves too little room for traffic: at most {floor(10 * widest_nm) / 10} "
                f"with a min_area_nm2 of {self.min_area_nm2:g}",
            )
        if self.most_aircraft > MAX_AIRCRAFT:
            raise refuse(
                "density_per_nm2",
                f"gives up to {self.most_aircraft} aircraft with this circle_area_nm2 and "
                f"density_std_per_nm2; the limit is {MAX_AIRCRAFT}",
            )
        return self

    @model_validator(mode="after")
    def _check_flight(self) -> Self:
        if self.min_speed_mps > self.max_speed_mps:
            raise refuse("min_speed_mps", "is above max_speed_mps")
        slowest_mps, fastest_mps = aircraft.speed_limits_mps(self.flight_level)
        if not slowest_mps <= self.min_speed_mps <= fastest_mps:
            raise refuse(
                "min_speed_mps",
                f"should be within the A320's {ceil(slowest_mps)} to {floor(fastest_mps)} m/s "
                f"at flight_level {self.flight_level}",
            )
        # Past its goal the ownship would be told to turn back. The goal's own limit then keeps
        # every flight far from the poles.
        if self.range_nm >= self.goal_distance_nm:
            raise refuse(
                "goal_distance_nm",
                f"should be beyond the {self.range_nm:.1f} NM that the ownship can fly in an "
                "episode: raise it, or lower episode_steps or step_seconds",
            )
        return self

    def check_twin_matches(self) -> None:
        """Refuse a setting under which the twin would not fly as BlueSky does."""
        if not self.acceleration_is_constant:
            raise refuse(
                "task.flight_level",
                f"the twin needs flight_level {aircraft.NO_SPARE_THRUST_FLIGHT_LEVEL} or more, or "
                f"min_speed_mps {aircraft.NO_SPARE_THRUST_MPS} or more: lower and slower, "
                "BlueSky accelerates faster than it does. Use bluesky in place of twin",
            )
