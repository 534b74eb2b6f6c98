"""One run on stock Stable-Baselines3."""

from contextlib import closing

import numpy as np
from stable_baselines3.common.logger import Logger

from mifi.learning.boundary import Boundary
from mifi.learning.interface import TrainingJob
from mifi.learning.sb3.environment import CurriculumEnv
from mifi.learning.sb3.models import build_model
from mifi.learning.sb3.state import ModelTrainee
from mifi.learning.schedule import first_kept_round
from mifi.sector.batch import EpisodeTotals


class _Halt(Exception):
    """Leaves `learn()` between two rounds, dropping an unfinished rollout."""


def train_alone(job: TrainingJob, boundary: Boundary) -> None:
    spec = job.shared
    ((run_id, run),) = job.runs.items()
    with closing(CurriculumEnv(job.spec, run, boundary.rounds_done)) as env:
        model = build_model(spec, run, env, job.device)
        model.set_logger(Logger(None, []))
        trainee = ModelTrainee(model, spec)

        def flush_if_due(round_index: int) -> None:
            if trainee.experience:
                trainee.experience.keep_from(first_kept_round(job.spec, run, round_index))

        if job.resume:
            flush_if_due(boundary.rounds_done)
            trainee.load(boundary.checkpoints.load_state())
            if trainee.experience:
                boundary.checkpoints.load_experience([(run_id,)], trainee.experience)
            model.num_timesteps = boundary.rounds_done * spec.round_steps
            # SB3 draws from global generators; the run's seed would repeat its first draws.
            stream = np.random.SeedSequence([run.seed, boundary.rounds_done])
            model.set_random_seed(int(stream.generate_state(1)[0]))

        def end_round(totals: EpisodeTotals) -> None:
            flush_if_due(boundary.rounds_done + 1)
            boundary.end_round(trainee, [(run_id,)], totals)
            if not boundary.running:
                raise _Halt

        env.on_round_end = end_round
        try:
            remaining = spec.budget_steps - model.num_timesteps
            model.learn(remaining, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
            env.report_ended_round()
        except _Halt:
            pass
        except ValueError as error:
            # torch refuses a distribution whose parameters are not finite.
            if "of distribution Normal" not in str(error):
                raise
            boundary.fail((run_id,))
