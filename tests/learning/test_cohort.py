"""Runs in a cohort are independent, share trunks, and resume exactly."""

import weakref

import numpy as np
import pytest
import torch

from mifi.learning.cohort import draws
from mifi.learning.cohort.engine import Cohort
from mifi.learning.cohort.off_policy import OffPolicyLearner
from mifi.learning.interface import Directive
from mifi.learning.memory import MemoryFiles
from mifi.learning.policy import load_policy
from mifi.learning.sb3.models import export_policy
from mifi.sector.batch import SectorBatch
from mifi.spec import ALGORITHMS
from mifi.spec.lineage import trained_steps
from tests.learning.test_engines import OBSERVATIONS, PAUSE
from tests.learning.test_updates_match_sb3 import DEVICES
from tests.learning.training import Scripted, run, tiny

SAVE = Directive(checkpoint=True)


def started(spec, device="cpu"):
    runs = dict(enumerate(spec.runs()))
    cohort = Cohort(spec, runs, device)
    cohort.start([(run_id,) for run_id in runs])
    return cohort


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_each_run_and_branch_trains_as_it_would_alone(algorithm, device):
    spec = tiny(algorithm, "lofi_percent=[0, 33, 67, 100]")
    together = run(spec, device=device)
    for run_id in (0, 3, 4, 7):
        alone = run(spec, only=[run_id], device=device)
        assert np.allclose(together.rewards(run_id), alone.rewards(run_id), atol=1e-4)
        ours, theirs = (load_policy(r.trained[run_id].weights) for r in (together, alone))
        assert np.allclose(ours(OBSERVATIONS), theirs(OBSERVATIONS), atol=1e-4)


@pytest.mark.parametrize("sampler", [draws.normal, draws.fraction, draws.permutation])
def test_draws_depend_on_seed_purpose_and_position_alone(sampler):
    cohort, alone = (
        draws.Draws([7, 3, 9], "a", (5000,), sampler),
        draws.Draws([3], "a", (5000,), sampler),
    )
    in_order = [cohort[position][1] for position in range(20)]
    for position in (19, 0, 7):
        assert np.array_equal(alone[position][0], in_order[position])
    assert len({row.tobytes() for row in in_order}) == 20
    assert not np.array_equal(cohort[0][0], cohort[0][1])
    assert not np.array_equal(draws.Draws([3], "b", (5000,), sampler)[0], alone[0])


def test_a_trunk_is_simulated_once(monkeypatch):
    stepped, step = [], SectorBatch.step
    monkeypatch.setattr(SectorBatch, "step", lambda b, a: (stepped.append(len(a)), step(b, a))[1])
    spec = tiny("A2C", "lofi_percent=[0, 20, 40, 60, 80, 100]", "total_steps=100")
    run(spec)
    assert sum(stepped) == sum(trained_steps(spec, spec.runs()).values()) == 2 * 4 * 100


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_resume_repeats_bit_for_bit(algorithm, precision, device):
    spec, files = tiny(algorithm, f"precision={precision}"), MemoryFiles()
    whole = run(spec, directives={1: SAVE, 2: SAVE, 3: SAVE, 5: SAVE}, files=files, device=device)
    for checkpoint in whole.checkpoints[1:]:  # before, at and after the switch
        resumed = run(spec, files=files, resume=checkpoint, device=device)
        for run_id, episodes in checkpoint.episodes.items():
            assert np.array_equal(resumed.rewards(run_id), whole.rewards(run_id)[episodes // 2 :])
            assert resumed.trained[run_id].weights == whole.trained[run_id].weights


def test_a_checkpoint_writes_only_new_experience_and_lets_old_go():
    spec = tiny("SAC", "total_steps=200", "seeds=1", "lofi_percent=[50, 100]")
    checkpoints = run(spec, directives=dict.fromkeys(range(10), SAVE)).checkpoints
    chunks = [{name for name in each.files if "buffer" in name} for each in checkpoints]
    assert [len(b - a) for a, b in zip([set(), *chunks], chunks, strict=False)] == [1] * 5 + [2] * 4
    assert [len(each) for each in chunks] == [1, 2, 3, 4, 4, 5, 6, 7, 8]


def test_the_checkpoint_after_a_failed_one_is_whole():
    class FullDisk(MemoryFiles):
        def write(self, name, data):
            if "round2-state" in name:
                raise OSError("No space left on device")
            return super().write(name, data)

    spec, files, errors = tiny("SAC"), FullDisk(), []
    whole = Scripted({1: SAVE, 2: SAVE, 4: SAVE})
    whole.on_checkpoint_failed = errors.append
    run(spec, files=files, listener=whole)
    assert (len(errors), len(whole.checkpoints)) == (1, 2)
    resumed = run(spec, files=files, resume=whole.checkpoints[-1])
    assert resumed.trained[3].weights == whole.trained[3].weights


def test_cancelling_a_run_leaves_its_trunk_to_the_others():
    spec, files = tiny("SAC", "seeds=1"), MemoryFiles()
    first = run(spec, directives={1: Directive(cancelled=frozenset({0, 1})), 2: PAUSE}, files=files)
    assert (len(first.rounds[1]), first.checkpoints[0].episodes) == (1, {2: 4})
    resumed = run(spec, [2], files=files, resume=first.checkpoints[0])
    assert np.allclose(resumed.rewards(2), run(spec).rewards(2)[2:], atol=1e-4)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_run_that_diverges_fails_alone(algorithm, monkeypatch):
    spec, step, steps = tiny(algorithm, "lofi_percent=100"), SectorBatch.step, []
    healthy = run(spec)

    def poisoned(batch, actions):
        observations, rewards = step(batch, actions)
        steps.append(None)
        if len(rewards) == 4 and len(steps) > 20:
            rewards[:2] = np.inf
        return observations, rewards

    monkeypatch.setattr(SectorBatch, "step", poisoned)
    result = run(spec)
    assert list(result.failed) == [0]
    assert "diverged by step 60" in result.failed[0]
    assert list(result.trained) == [1]
    assert np.allclose(result.rewards(1), healthy.rewards(1), atol=1e-4)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_member_acts_on_its_newest_weights(algorithm, precision, device):
    fast = f"hyperparameters.{algorithm}.learning_rate=0.01"
    spec = tiny(algorithm, "lofi_percent=100", f"precision={precision}", fast)
    cohort = started(spec, device)
    before = load_policy(export_policy(cohort.model(1)))(OBSERVATIONS / 3)
    for round_index in range(3):
        cohort.train_round(SectorBatch(spec.task, 4), round_index)
    for weights in cohort.learner.weights.values():
        assert torch.equal(weights.compute.all, weights.master.all.to(weights.compute.all.dtype))

    output = cohort.learner.actor(torch.tensor(OBSERVATIONS / 3, device=device).expand(2, -1, -1))
    mean = output[1, :, :2].cpu()
    acted = mean.tanh() if isinstance(cohort.learner, OffPolicyLearner) else mean.clamp(-1, 1)
    exported = load_policy(export_policy(cohort.model(1)))(OBSERVATIONS / 3)
    assert np.allclose(acted, exported, atol=1e-5 if precision == "float32" else 0.03)
    assert not np.allclose(acted, before, atol=0.03)


@pytest.fixture(scope="module")
def meta_adam():
    """torch has no meta kernel for the form of fused Adam that reads its rate on the device."""
    torch.library.register_fake("aten::_fused_adam_.tensor_lr", lambda *args, **kwargs: None)


@pytest.mark.usefixtures("meta_adam")
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_learning_never_reads_back_to_the_host(algorithm, precision):
    """The meta device holds no data, so any such read raises."""
    learner = started(tiny(algorithm, f"precision={precision}"), "meta").learner
    observations, rewards = torch.empty(6, 2, 31, device="meta"), torch.empty(6, 2, device="meta")
    for step in range(12):
        learner.observe(step, observations, learner.act(step, observations), rewards, observations)
    assert {"diagnostics/actor_loss", "diagnostics/critic_loss"} <= learner.state().keys()
    with pytest.raises(NotImplementedError, match="meta"):
        learner.diagnostics()


@pytest.mark.parametrize("engine", ["cohort", "sb3"])
def test_much_new_experience_is_written_in_pieces(engine, monkeypatch):
    spec, files = tiny("SAC", f"engine={engine}"), MemoryFiles()
    (whole,) = run(spec, [0], {5: PAUSE}, files).checkpoints
    monkeypatch.setattr("mifi.learning.checkpoints.CHUNK_BYTES", 6000)
    (pieces,) = run(spec, [0], {5: PAUSE}, files).checkpoints
    assert len(pieces.files) > len(whole.files)
    ours, theirs = (run(spec, [0], files=files, resume=each) for each in (pieces, whole))
    assert ours.trained[0].weights == theirs.trained[0].weights


def test_a_replaced_learner_is_freed_at_once():
    cohort = started(tiny("SAC"))
    replaced = weakref.ref(cohort.learner)
    cohort.regroup(cohort.members[:2], 0)
    assert replaced() is None
