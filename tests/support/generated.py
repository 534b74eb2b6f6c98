"""Synthetic studies of any size and state, stored as workers would store them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlmodel import Session, col, select

from mifi.analysis import planned_course
from mifi.learning.interface import RoundReport, SimulatorUse, Validation
from mifi.spec import ALGORITHMS, BASE_VARIANT, ON_POLICY, RunSpec, StudySpec, parse_spec
from mifi.spec.lineage import lineage, trained_steps
from mifi.spec.schedules import in_lofi
from mifi.spec.validation import is_validated, validation_episodes
from mifi_backend.queue.control import launch_study
from mifi_backend.store import Store, scenarios
from mifi_backend.store.database import now
from mifi_backend.store.episodes import write_rounds
from mifi_backend.store.studies import jobs_of, lock_study, settle
from mifi_backend.store.tables import (
    ENDED,
    Baseline,
    Evaluation,
    FidelityGap,
    Job,
    JobKind,
    Queue,
    Run,
    State,
)

STEP_SECONDS = {"lofi": 0.004, "twin": 0.004, "bluesky": 0.007}
STEPS_PER_SECOND = 2000.0
FINAL_REWARD = dict(zip(ALGORITHMS, (-19.0, -13.0, -11.0, -7.0, -9.0), strict=True))
BASELINE_REWARD = {"straight": -26.7, "mvp": -12.0, "planner": -3.3}
PROVENANCE = {"attempt": 1, "host": "generated", "device": "cpu", "packages": {"mifi-lab": "0"}}

Floats = NDArray[np.float64]


def generate_study(store: Store, values: Mapping[str, Any], progress: float = 1.0) -> int:
    """A study with this share of its episodes: finished at 1, and else running."""
    feed = Feed(store, values)
    feed.advance(round(progress * feed.spec.rounds))
    if progress == 1:
        feed.finish()
    return feed.study_id


def episodes_of(spec: StudySpec, run: RunSpec) -> Floats:
    """Reward, intrusions and drift of every episode: a noisy climb, with a dip at the switch."""
    course, run = planned_course(spec, run.lofi_percent, run.variant), _trained_as(spec, run)
    return _episodes(course.episodes, course.switch, run, _level(spec, run))


@lru_cache(maxsize=64)
def _episodes(total: int, switch: int | None, run: RunSpec, final: float) -> Floats:
    episode = np.arange(total)
    level = final - 22 * np.exp(-6 * episode / total)
    if switch:
        level[switch:] -= _depth(run) * np.exp(-episode[: total - switch] / min(250, total / 12))
    return _outcomes(_random(run), level)


def _trained_as(spec: StudySpec, run: RunSpec) -> RunSpec:
    """Base's run, where a variant changes nothing."""
    base = replace(run, variant=BASE_VARIANT)
    return base if lineage(spec, base).branch == lineage(spec, run).branch else run


def _depth(run: RunSpec) -> float:
    return (9 if run.algorithm in ON_POLICY else 4) * (0.5 + run.lofi_percent / 100)


def _level(spec: StudySpec, run: RunSpec) -> float:
    """LoFi helps only an algorithm that keeps a buffer. No other variant has any effect."""
    share = run.lofi_percent / 100
    kept = 7 * share * (1 - share) if spec.variant(run.variant).keep_buffer else 0
    effect = -4 * share if run.algorithm in ON_POLICY else kept - 2 * share**6
    return FINAL_REWARD[run.algorithm] + effect + _random(run).normal(0, 0.5)


def _random(run: RunSpec) -> np.random.Generator:
    variant = [] if run.variant == BASE_VARIANT else list(run.variant.encode())
    cell = [ALGORITHMS.index(run.algorithm), int(run.lofi_percent)]
    return np.random.default_rng([*cell, run.seed, *variant])


def _outcomes(random: np.random.Generator, level: Floats) -> Floats:
    drift = random.uniform(0.02, 0.2, len(level))
    conflict = random.random(len(level)) < (share := np.minimum(-level / 30, 0.9))
    intrusions = conflict * random.poisson((-level - 1.65) / share)
    return np.array([-15 * drift - intrusions, intrusions, drift])


class Feed:
    """Plays the workers of one new study, with a running job for each algorithm."""

    def __init__(self, store: Store, values: Mapping[str, Any]) -> None:
        self.store = store
        self.spec = parse_spec(values)
        self.study_id = launch_study(store, self.spec)
        self.start_jobs()

    def start_jobs(self) -> None:
        """For the runs that have none, such as those of added seeds."""
        with self.store.write() as session:
            study = lock_study(session, self.study_id)
            for algorithm in self.spec.algorithms:
                self._add_job(session, algorithm)
            settle(session, study)

    def advance(self, rounds: int, algorithms: Sequence[str] = ALGORITHMS) -> int:
        """Store the next rounds, in a transaction for each job. Returns the study's revision."""
        for algorithm in (each for each in self.spec.algorithms if each in algorithms):
            with self.store.write() as session:
                study = lock_study(session, self.study_id)
                study.wall_seconds += rounds * self.spec.round_steps / STEPS_PER_SECOND
                if not (runs := self.open_runs(session, algorithm)):
                    continue
                reports = [report for run in runs for report in self.reports(run, rounds)]
                write_rounds(session, self.spec, {run.id: run for run in runs}, reports)
                job = session.get_one(Job, runs[0].job_id)
                job.progress = runs[0].episodes / self.spec.episodes
                job.steps_per_second = STEPS_PER_SECOND
        return study.revision

    def finish(self, algorithms: Sequence[str] = ALGORITHMS) -> None:
        """Train these algorithms' runs to the end and evaluate them, and the baselines too."""
        self.advance(max(self.spec.variant(v).rounds for v in self.spec.variant_names), algorithms)
        with self.store.write() as session:
            study = lock_study(session, self.study_id)
            for job in jobs_of(session, self.study_id):
                if job.state == State.FINISHED or job.algorithm not in (None, *algorithms):
                    continue
                job.state = State.FINISHED
                if job.algorithm is None:
                    session.add_all(self._baselines())
                for run in self.open_runs(session, job.algorithm) if job.algorithm else ():
                    self._evaluate(session, run)
            settle(session, study)

    def fail(self, algorithm: str, reason: str) -> None:
        with self.store.write() as session:
            study = lock_study(session, self.study_id)
            runs = self.open_runs(session, algorithm)
            parts: list[Job | Run] = [session.get_one(Job, runs[0].job_id), *runs]
            for part in parts:
                part.state, part.failure = State.FAILED, reason
            settle(session, study)

    def reports(self, run: Run, rounds: int) -> Iterator[RoundReport]:
        spec, planned = self.spec.variant(run.variant), RunSpec.of(run)
        reward, intrusions, drift = episodes_of(self.spec, planned)
        width, labels = spec.n_envs, [simulator.label for simulator in spec.simulators]
        if (start := run.episodes // width) == spec.rounds:
            return
        mixed = spec.handover(run.lofi_percent)
        in_low = width * min(start, mixed.start) + sum(
            int(in_lofi(spec, planned, number).sum()) for number in mixed if number < start
        )
        for number in range(start, min(start + rounds, spec.rounds)):
            part = slice(number * width, (number + 1) * width)
            fading = 1 / (1 + 20 * number / spec.rounds)
            lofi = in_lofi(spec, planned, number)
            in_low += int(lofi.sum())
            counts = zip(labels, (in_low, part.stop - in_low), strict=True)
            yield RoundReport(
                run_id=run.id,
                first_episode=part.start,
                step=(number + 1) * spec.round_steps,
                simulator=tuple(np.where(lofi, *labels).tolist()),
                reward=reward[part],
                metrics={"intrusion_steps": intrusions[part], "mean_drift_rad": drift[part]},
                lengths=np.full(width, spec.round_length),
                end_steps=np.full(width, (number + 1) * spec.round_steps),
                usage=tuple(
                    SimulatorUse(label, steps, count, steps / STEPS_PER_SECOND)
                    for label, count in counts
                    for steps in [count * spec.round_length]
                ),
                diagnostics={
                    "actor_loss": 5 * fading,
                    "critic_loss": fading + drift[part.start],
                    "steps_per_second": STEPS_PER_SECOND,
                }
                | ({"ent_coef": fading} if run.algorithm == "SAC" else {}),
                validation=self._validation(planned, number + 1),
            )

    def _validation(self, run: RunSpec, rounds_done: int) -> Validation | None:
        if not is_validated(spec := self.spec.variant(run.variant), rounds_done):
            return None
        trained, episodes = _trained_as(self.spec, run), validation_episodes(self.spec)
        reward = _level(self.spec, trained) - 22 * np.exp(-6 * rounds_done / spec.rounds)
        reward -= _depth(trained) / 2 * (rounds_done <= spec.lofi_rounds(run.lofi_percent))
        metrics = {"intrusion_steps": -reward - 1.5, "conflict_free_share": 1 + reward / 60}
        return Validation(float(reward), metrics, episodes, episodes * spec.round_length, 0.25)

    def open_runs(self, session: Session, algorithm: str) -> Sequence[Run]:
        own = select(Run).where(Run.study_id == self.study_id, Run.algorithm == algorithm)
        return session.exec(own.where(col(Run.state).not_in(ENDED)).order_by(col(Run.id))).all()

    def _add_job(self, session: Session, algorithm: str) -> None:
        runs = self.open_runs(session, algorithm)
        job = Job(
            study_id=self.study_id,
            kind=JobKind.TRAIN,
            queue=Queue.TRAIN,
            state=State.RUNNING,
            attempt=1,
            leased_until=now(session.connection()).replace(year=9000, day=1),
            algorithm=algorithm,
            runs=len(runs),
            steps=sum(trained_steps(self.spec, [RunSpec.of(run) for run in runs]).values()),
            provenance=[PROVENANCE | {"precision": "float32", "threads": 1}],
            log="These results are generated, not trained.\n",
        )
        session.add(job)
        session.flush()
        for run in runs:
            run.job_id = job.id

    def _scenarios(self, random: np.random.Generator, level: float) -> bytes:
        reward, intrusions, drift = _outcomes(random, np.full(self.spec.eval_episodes, level))
        losses = np.ceil(intrusions / 10)
        return scenarios.pack(
            {
                "reward": reward,
                "intrusion_steps": intrusions.astype(int),
                "mean_drift_rad": drift,
                "losses": losses.astype(int),
                "losses_per_hour": losses / self.spec.task.episode_hours,
                "closest_nm": random.uniform(0.5, 5, len(reward)) + 5 * (losses == 0),
                "extra_distance_nm": 20 * drift,
                "conflict_free_share": intrusions == 0,
                "sector_share": 0.5 / (1 + drift),
                "outside_share": drift > 4,
                "heading_commands": (100 * drift).astype(int),
                "reversals": (20 * drift).astype(int),
            }
        )

    def _evaluate(self, session: Session, run: Run) -> None:
        trained = _trained_as(self.spec, RunSpec.of(run))
        random, level = _random(trained), _level(self.spec, trained)
        packed = self._scenarios(random, level)
        session.add(Evaluation(run_id=run.id, scenarios=packed))
        run.sqlmodel_update(scenarios.summarise(packed))
        run.state, run.step_seconds = State.FINISHED, dict(STEP_SECONDS)
        if planned_course(self.spec, run.lofi_percent, run.variant).hifi_start:
            gap = random.normal(-0.8 * _depth(trained), 0.2)
            rewards = {"lofi_reward": level - gap, "hifi_reward": level}
            session.add(FidelityGap(run_id=run.id, gap=gap, standard_error=0.3, **rewards))

    def _baselines(self) -> Iterator[Baseline]:
        for index, owner in enumerate(self.spec.variant_names):
            for name, level in (
                BASELINE_REWARD.items() if self.spec.task_owner(owner) == owner else ()
            ):
                packed = self._scenarios(np.random.default_rng(index), level)
                key = {"study_id": self.study_id, "name": name, "variant": owner}
                reward = scenarios.summarise(packed)["eval_reward"]
                yield Baseline(**key, scenarios=packed, eval_reward=reward)
