"""Schedules, the flush and shared histories, as the engines really train them."""

import numpy as np
import pytest
import torch
from stable_baselines3.common.buffers import ReplayBuffer as Sb3Buffer

from mifi.analysis.figures.shares import buffer_lofi_share
from mifi.analysis.milestones import extend_milestones
from mifi.learning.cohort.replay_buffer import FixedEpisodeBuffer
from mifi.learning.interface import Directive
from mifi.learning.memory import MemoryFiles
from mifi.sector.batch import SectorBatch
from mifi.sector.training import TrainingBatch
from mifi.spec import ALGORITHMS, OFF_POLICY
from mifi.spec.lineage import trained_steps
from tests.learning.training import run, tiny

ENGINES = ["cohort", "sb3"]
PAUSE = Directive(checkpoint=True, stop=True)
VARIANTS = "variants={flushed: {keep_buffer: false}, mixed: {schedule: interleave}, %s}"


@pytest.fixture
def flown(monkeypatch):
    """The simulator of every episode, by its number. LoFi rewards are made positive."""
    rounds, reset, step = {}, TrainingBatch.reset, TrainingBatch.step

    def noting_reset(batch, rows, starts):
        rounds.update(dict.fromkeys(starts.indices.tolist(), batch._simulator.name))
        return reset(batch, rows, starts)

    def marking_step(batch, rows, actions):
        made = step(batch, rows, actions)
        return (
            made._replace(rewards=np.ones(len(rows))) if batch._simulator.name == "lofi" else made
        )

    monkeypatch.setattr(TrainingBatch, "reset", noting_reset)
    monkeypatch.setattr(TrainingBatch, "step", marking_step)
    return rounds


@pytest.fixture
def sampled(monkeypatch):
    """The rewards of each update's batch, in either engine."""
    batches = []
    for buffer, field in ((FixedEpisodeBuffer, "returns"), (Sb3Buffer, "rewards")):

        def noting(*arguments, sample=buffer.sample, field=field, **options):
            batch = sample(*arguments, **options)
            batches.append(getattr(batch, field).ravel().clone())
            return batch

        monkeypatch.setattr(buffer, "sample", noting)
    return batches


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("schedule", ["interleave", "blend"])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_gradual_schedule_flies_and_reports_its_share(algorithm, schedule, engine, flown):
    settings = ("seeds=1", "lofi_percent=50", "n_envs=4", "total_steps=240")
    result = run(tiny(algorithm, f"engine={engine}", f"schedule={schedule}", *settings))
    reported = [np.broadcast_to(report.simulator, 4).tolist() for report in result.rounds[0]]
    assert np.ravel(reported).tolist() == [flown[episode] for episode in range(24)]
    assert np.equal(reported, "lofi").sum() == 12
    assert any(len(set(simulators)) == 2 for simulators in reported)
    assert (list(result.trained), result.switched) == ([0], {})


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("algorithm", OFF_POLICY)
def test_a_flush_leaves_no_lofi_transition(algorithm, engine, flown, sampled):
    def lofi_in_updates(keep_buffer):
        sampled.clear()
        settings = (f"engine={engine}", "seeds=1", "lofi_percent=50", f"keep_buffer={keep_buffer}")
        result = run(tiny(algorithm, *settings))
        return result, [(batch > 0).float().mean().item() for batch in sampled]

    kept, with_buffer = lofi_in_updates(True)
    flushed, without = lofi_in_updates(False)
    # 25 updates before the switch, after a warm-up of 5 steps, and then 30.
    assert without == [1] * 25 + [0] * 30
    assert len(with_buffer) == 55
    assert min(with_buffer[25:35]) > 0.3
    assert flushed.switched == kept.switched


@pytest.mark.parametrize("engine", ENGINES)
def test_after_a_flush_the_trained_policy_acts_at_once(engine):
    """With weights that hardly move, only a second warm-up could change the episodes."""
    still = ("hyperparameters.TD3.learning_rate=1e-9", f"engine={engine}", "lofi_percent=50")
    kept, flushed = (run(tiny("TD3", *still, f"keep_buffer={k}"), [0]) for k in (True, False))
    assert np.allclose(flushed.rewards(0), kept.rewards(0), atol=1e-4)


@pytest.mark.parametrize("setting", ["schedule=switch", "schedule=interleave", "keep_buffer=false"])
def test_the_plotted_buffer_share_is_what_updates_draw(setting, flown, sampled):
    spec = tiny(
        "DDPG", "seeds=1", "lofi_percent=50", "hyperparameters.DDPG.batch_size=8000", setting
    )
    (rounds,) = run(spec).rounds.values()
    at_round_ends = [(batch > 0).float().mean().item() for batch in sampled[4::10]]
    simulators = np.concatenate([np.broadcast_to(each.simulator, 2) for each in rounds])
    marks = extend_milestones(b"", np.full(len(simulators), 10), simulators == "lofi", 0)
    ends, flush = np.array([each.step for each in rounds]), 0 if spec.keep_buffer else 60
    plotted = buffer_lofi_share(marks, ends, 70, np.unique([0, flush]), spec.round_steps)
    assert np.allclose(at_round_ends, plotted, atol=0.02)


@pytest.mark.parametrize("algorithm", ["PPO", "SAC"])
def test_variants_train_as_they_would_alone_but_share_their_history(algorithm, monkeypatch):
    settings = ("seeds=1", "lofi_percent=[0, 67]")
    others = "small: {n_envs: 1}, cheap: {high_fidelity: lofi}, rich: {low_fidelity: twin}"
    spec = tiny(algorithm, *settings, VARIANTS % others)
    steps, step = [], SectorBatch.step
    with monkeypatch.context() as patch:
        patch.setattr(SectorBatch, "step", lambda b, a: (steps.append(b.size), step(b, a))[1])
        together = run(spec)
    assert sum(steps) == sum(trained_steps(spec, spec.runs()).values()) < 12 * 120
    for run_id, each in enumerate(spec.runs()):
        alone = run(spec.variant(each.variant), [run_id % 2])
        assert np.array_equal(together.rewards(run_id), alone.rewards(run_id % 2))
    weights = [together.trained[run_id].weights for run_id in range(6)]
    assert weights[0] == weights[2] == weights[4]
    assert (weights[1] == weights[3]) == (algorithm == "PPO")
    assert weights[1] != weights[5]


@pytest.mark.parametrize("stop", [2, 3, 4])
def test_variants_resume_bit_for_bit(stop):
    spec, files = tiny("SAC", VARIANTS % "blended: {schedule: blend}"), MemoryFiles()
    first = run(spec, directives={1: Directive(checkpoint=True), stop: PAUSE}, files=files)
    resumed, whole = run(spec, files=files, resume=first.checkpoints[-1]), run(spec)
    assert len(resumed.trained) == 24
    assert all(resumed.trained[i].weights == whole.trained[i].weights for i in whole.trained)


@pytest.mark.parametrize("stop", [2, 3, 4])
def test_sb3_resumes_a_flushed_buffer(stop, flown, sampled):
    settings = ("engine=sb3", "keep_buffer=false", "hyperparameters.SAC.batch_size=2000")
    spec, files = tiny("SAC", *settings), MemoryFiles()
    first = run(spec, [2], {1: Directive(checkpoint=True), stop: PAUSE}, files)
    run(spec, [2], files=files, resume=first.checkpoints[-1])
    assert not (torch.cat(sampled[25:]) > 0).any()
    assert len(sampled[-1].unique()) == 60  # every transition since the flush


@pytest.mark.parametrize("algorithm", ["A2C", "SAC"])
def test_a_restarted_decay_changes_only_what_follows_the_switch(algorithm):
    decaying = f"hyperparameters.{algorithm}.learning_rate=lin_6e-3"
    spec = tiny(algorithm, "seeds=1", decaying, "variants={again: {restart_decay: true}}")
    again = spec.variant("again")
    rates = [again.learning_rate(spec.runs()[4], steps) for steps in (0, 60, 70, 120)]
    assert rates == pytest.approx([6e-3, 3e-3, 5e-3, 0])
    result = run(spec)
    weights = [result.trained[run_id].weights for run_id in range(6)]
    assert result.switched[1] == result.switched[4]
    assert (weights[0], weights[2]) == (weights[3], weights[5])
    assert weights[1] != weights[4] == run(again, [1]).trained[1].weights
