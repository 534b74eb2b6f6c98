"""One run on stock Stable-Baselines3."""

from contextlib import closing

import numpy as np
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import FloatSchedule

from mifi.learning.environments import TrainingEnvironments
from mifi.learning.interface import TrainingJob
from mifi.learning.progress import Progress
from mifi.learning.sb3.buffers import store_as_floats
from mifi.learning.sb3.environment import CurriculumEnv
from mifi.learning.sb3.favouring import favour_hifi
from mifi.learning.sb3.mirroring import mirror_samples
from mifi.learning.sb3.models import build_model, rate_schedule
from mifi.learning.sb3.rollout import Rollout
from mifi.learning.sb3.starts import load_start
from mifi.learning.sb3.state import ModelTrainer
from mifi.learning.schedule import first_kept_round
from mifi.spec.engines import beyond_exact_resume
from mifi.spec.stages import refill_end

_REFILLING = {"learning_starts": 0, "gradient_steps": 0}
"""With these, an off-policy model acts by its policy and makes no update."""


class _Halt(Exception):
    """Leaves `learn()` between two rounds."""


def train_alone(job: TrainingJob, progress: Progress) -> None:
    """Train the job's one run for as long as `progress` is running."""
    spec, saved = job.shared, progress.checkpoints
    ((run_id, run),) = progress.runs.items()
    members = [(run_id,)]
    with closing(TrainingEnvironments(job.spec, [run], 1, job.calibrations)) as environments:
        env = CurriculumEnv(environments, spec.n_envs, spec.round_length)
        model = build_model(spec, run, env, job.device)
        model.set_logger(Logger(None, []))
        store_as_floats(model)
        rollout = None if beyond_exact_resume(spec, run.algorithm) else Rollout(model, env)
        trainer = ModelTrainer(model, environments, spec.round_length, rollout)
        if share := spec.favoured_share(run):
            favour_hifi(
                model, share, lambda: (environments.steps_done - environments.hifi_since).clip(0)
            )
        if getattr(spec.hyperparameters.of(run.algorithm), "mirror_samples", False):
            mirror_samples(model, env.spaces)

        def flush_if_due(round_index: int) -> None:
            if trainer.experience:
                trainer.experience.keep_from(
                    first_kept_round(job.spec, environments.runs[0], round_index)
                )

        flush_if_due(progress.rounds_done)
        if job.resume:
            trainer.load(state := saved.load_state(spec))
            if trainer.experience:
                saved.load_experience(members, trainer.experience)
            restarted = saved.load_environments(environments, job.spec, members, [run])
            if trainer.experience:
                trainer.experience.truncate_newest(restarted.environments)
            if not restarted.environments.any():
                trainer.take_up_rollout(state)
        elif start := job.starts.get(run_id):
            load_start(model, start)
            if start.usage:
                environments.go_on([start.usage], progress.rounds_done)
        if progress.rounds_done:
            model.num_timesteps = progress.rounds_done * spec.round_steps
            # SB3 draws from global generators; unless the checkpoint has their state, the run's
            # seed would repeat its first draws.
            stream = np.random.SeedSequence([run.seed, progress.rounds_done])
            model.set_random_seed(int(stream.generate_state(1)[0]))

        refilled = refill_end(spec, run.algorithm, progress.stage)
        usual = {name: getattr(model, name) for name in _REFILLING} if refilled else {}

        def begin_round() -> None:
            if progress.rounds_done < refilled:
                vars(model).update(_REFILLING)

        def end_round() -> None:
            vars(model).update(usual)  # so that no file is written with the others
            flush_if_due(progress.rounds_done + 1)
            progress.end_round(trainer, members)
            if (now := progress.runs[run_id]).chosen_phases != environments.runs[0].chosen_phases:
                environments.reschedule([now])
                model.lr_schedule = FloatSchedule(rate_schedule(spec, now))
            begin_round()
            if not progress.running:
                raise _Halt

        env.on_round_end = end_round
        begin_round()
        try:
            remaining = spec.budget_steps - model.num_timesteps
            model.learn(remaining, rollout, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
            env.report_ended_round()
        except _Halt:
            pass
        except ValueError as error:
            # torch refuses a distribution whose parameters are not finite.
            if "of distribution " not in str(error):
                raise
            progress.fail((run_id,))
