"""Training that goes on from trained weights: a run's own, or another's."""

from functools import cache
from io import BytesIO

import numpy as np
import pytest
import stable_baselines3

from mifi.core.streams import Stream
from mifi.formats.sb3_model import read_model
from mifi.learning.engines import train
from mifi.learning.interface import Directive, Start, TrainingJob
from mifi.learning.memory import MemoryFiles
from mifi.learning.policy import load_policy
from mifi.learning.sb3.environment import SpacesEnv
from mifi.spec import SpecError
from mifi.spec.extension import extended
from mifi.spec.fitting import check_fit
from tests.learning.test_plugin_learners import OFF_POLICY, SQUEEZED, checked, network, study
from tests.learning.training import Scripted, pooling, run, tiny, walking
from tests.learning.walk import Walk
from tests.support.plugins import LEARNERS, require_package

ENGINES = ["engine=cohort", "engine=sb3"]


@cache
def finished(make, algorithm, *settings):
    spec = make(algorithm, "seeds=1", *settings)
    return spec, run(spec)


def own_starts(result):
    ends = {run_id: rounds[-1].usage for run_id, rounds in result.rounds.items()}
    return {i: Start(trained.model_zip, ends[i]) for i, trained in result.trained.items()}


def go_on(spec, starts, directives=None, files=None, resume=None):
    listener = Scripted(directives)
    listener.round_steps = spec.round_steps
    runs = dict(enumerate(spec.runs()))
    train(TrainingJob(spec, runs, files or MemoryFiles(), resume, "cpu", starts), listener)
    return listener


def flown(*results):
    return {
        run_id: [
            (r.first_episode, r.step, r.simulator, r.reward.tolist(), [u.steps for u in r.usage])
            for result in results
            for r in result.rounds[run_id]
        ]
        for run_id in results[0].rounds
    }


def weights(result):
    return {run_id: trained.weights for run_id, trained in result.trained.items()}


def opened(algorithm, model_zip):
    return getattr(stable_baselines3, algorithm).load(BytesIO(model_zip), device="cpu")


@pytest.mark.parametrize(
    ("make", "algorithm", "engine"),
    [
        (tiny, "SAC", "engine=cohort"),
        (tiny, "A2C", "engine=cohort"),
        (walking, "TD3", "engine=cohort"),
        (walking, "PPO", "engine=cohort"),
        (tiny, "SAC", "engine=sb3"),
        (walking, "PPO", "engine=sb3"),
    ],
)
def test_an_extension_is_what_its_spec_trains_from_the_start(make, algorithm, engine):
    spec, first = finished(make, algorithm, engine)
    longer = extended(spec, 3 * spec.round_steps)
    more, whole = go_on(longer, own_starts(first)), run(longer)
    assert flown(first, more) == flown(whole)
    assert weights(more) == weights(whole) != weights(first)
    assert not more.switched
    for run_id, each in enumerate(longer.runs()):
        last, end = first.rounds[run_id][-1], more.rounds[run_id][-1]
        assert more.rounds[run_id][0].first_episode == last.first_episode + len(last.reward)
        added = [after.steps - was.steps for was, after in zip(last.usage, end.usage, strict=True)]
        assert added == [3 * spec.round_steps, 0][:: 1 if each.lofi_percent == 100 else -1]


@pytest.mark.parametrize(("make", "algorithm"), [(tiny, "SAC"), (walking, "PPO")])
def test_a_pause_within_an_extension_changes_nothing(make, algorithm):
    spec, first = finished(make, algorithm, "engine=cohort")
    longer, starts, files = extended(spec, 3 * spec.round_steps), own_starts(first), MemoryFiles()
    paused = go_on(longer, starts, {spec.rounds + 1: Directive(checkpoint=True, stop=True)}, files)
    resumed = go_on(longer, starts, files=files, resume=paused.checkpoints[0])
    straight = go_on(longer, starts)
    assert flown(paused, resumed) == flown(straight)
    assert weights(resumed) == weights(straight)


@pytest.mark.parametrize("engine", ENGINES)
def test_optimisers_go_on_and_wait_for_the_buffer(engine):
    spec, first = finished(tiny, "SAC", engine)
    more = go_on(extended(spec, 60), own_starts(first))
    before, after = (opened("SAC", result.trained[0].model_zip) for result in (first, more))
    counts = [next(iter(m.critic.optimizer.state.values()))["step"] for m in (before, after)]
    assert counts == [55, 55 + 20]  # the first of the three rounds only refills
    assert (after.num_timesteps, after.gradient_steps, after.learning_starts) == (180, 1, 10)


@pytest.mark.parametrize("engine", ENGINES)
def test_trained_weights_refill_the_buffer_by_their_own_actions(engine):
    _, first = finished(tiny, "TD3", "engine=cohort")
    source = first.trained[0]
    settings = "seeds=5,6", "lofi_percent=50", "hyperparameters.TD3.learning_starts=60"
    spec = tiny("TD3", engine, "init_from=1", *settings)
    result = go_on(spec, dict.fromkeys(range(2), Start(source.model_zip)))
    policy = load_policy(source.weights)
    for run_id, seed in enumerate(spec.seeds):
        alone = spec.task.evaluate(policy, spec.low_fidelity, Stream.TRAINING, seed, range(6))
        assert result.rewards(run_id)[:3].ravel() == pytest.approx(alone["reward"], rel=1e-4)
        assert result.switched[run_id] == source.weights != result.trained[run_id].weights
        assert opened("TD3", result.switch_models[run_id]).learning_starts == 60


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("algorithm", ["SAC", "A2C"])
def test_every_weight_of_the_source_is_taken(algorithm, engine):
    source = finished(tiny, algorithm, "engine=cohort")[1].trained[0].model_zip
    still = f"hyperparameters.{algorithm}.learning_rate=1e-9"
    spec = tiny(algorithm, engine, still, "init_from=1", "seeds=9", "lofi_percent=0")
    result = go_on(spec, {0: Start(source)}).trained[0].model_zip
    theirs, ours = opened(algorithm, source), opened(algorithm, result)
    for name, values in theirs.policy.state_dict().items():
        if "target" not in name:  # those go on following the others
            assert ours.policy.state_dict()[name] == pytest.approx(values, abs=1e-6)
    if algorithm == "SAC":
        assert ours.log_ent_coef.item() == pytest.approx(theirs.log_ent_coef.item(), abs=1e-6)


def test_weights_of_another_shape_are_refused_with_both():
    source = finished(tiny, "SAC", "engine=cohort")[1].trained[0].model_zip
    spec = tiny("SAC", "init_from=1", "hyperparameters.SAC.policy_kwargs.net_arch=8,16")
    with pytest.raises(SpecError, match=r"init_from: .* is \[16, 31\] there, and \[8, 31\]"):
        go_on(spec, dict.fromkeys(range(6), Start(source)))
    with pytest.raises(SpecError, match="init_from: needs that run's model"):
        run(spec)


@pytest.mark.parametrize("engine", ENGINES)
def test_the_model_at_the_switch_acts_as_its_policy_does(engine):
    _, result = finished(tiny, "SAC", engine)
    model = opened("SAC", result.switch_models[1])
    seen = np.random.default_rng(0).uniform(-1, 1, (5, 31)).astype(np.float32)
    actions = model.predict(seen, deterministic=True)[0]
    assert actions == pytest.approx(load_policy(result.switched[1])(seen), abs=1e-6)
    assert model.num_timesteps == 60


@pytest.mark.parametrize(
    ("algorithm", "chosen", "other", "misfit"),
    [
        (
            "SAC",
            network(encoder="attention", encoder_arch=[4], net_arch={"pi": [8], "qf": [8, 4]}),
            network(encoder="set", encoder_arch=[4], net_arch={"pi": [8], "qf": [8, 4]}),
            "has encoder attention, and this study's SAC has encoder set",
        ),
        (
            "TQC",
            network(**SQUEEZED),
            network(activation_fn="tanh", **SQUEEZED),
            "has activation_fn relu, and this study's TQC has activation_fn tanh",
        ),
    ],
)
def test_other_networks_and_algorithms_go_on_too(algorithm, chosen, other, misfit, monkeypatch):
    require_package("sb3_contrib")
    monkeypatch.setenv("MIFI_PLUGINS", LEARNERS)
    first = run(spec := checked(study(algorithm, OFF_POLICY | chosen)))
    longer = extended(spec, 60)
    assert weights(go_on(longer, own_starts(first))) == weights(run(longer)) != weights(first)
    saved = read_model("model.zip", first.trained[0].model_zip)
    check_fit(spec, "base", algorithm, saved)
    with pytest.raises(SpecError, match=misfit):
        check_fit(checked(study(algorithm, OFF_POLICY | other)), "base", algorithm, saved)


@pytest.mark.parametrize("seen", ["task.observations=dict", "task.observations=image"])
def test_a_model_fits_the_spaces_that_it_trained_on(seen):
    spec = walking(
        "PPO", seen, "task.actions=multi", "seeds=1", "lofi_percent=0", "total_steps=200"
    )
    result = run(extended(spec, 200))
    saved = read_model("model.zip", result.trained[0].model_zip)
    check_fit(spec, "base", "PPO", saved)
    with pytest.raises(SpecError, match=r"discrete actions of size 2, .* continuous .* size 3"):
        check_fit(walking("PPO", seen), "base", "PPO", saved)


def test_an_encoder_is_a_source_for_a_set_of_another_size():
    one_run = "seeds=1", "lofi_percent=100", "total_steps=60"
    source = run(pooling("PPO", "set", *one_run)).trained[0]
    saved = read_model("model.zip", source.model_zip)
    settings = *one_run, "init_from=1", "hyperparameters.PPO.learning_rate=1e-9"
    fewer = pooling("PPO", "set", *settings, "task.observed_aircraft=3")
    check_fit(fewer, "base", "PPO", saved)
    ours = go_on(fewer, {0: Start(source.model_zip)}).trained[0]
    vectors = (opened("PPO", t.model_zip).policy.parameters_to_vector() for t in (source, ours))
    assert next(vectors) == pytest.approx(next(vectors), abs=1e-6)
    with pytest.raises(SpecError, match=r"has 3 own numbers, .* this task has 5 own numbers"):
        check_fit(pooling("PPO", "set", *settings, "task.fine_drift=true"), "base", "PPO", saved)


def test_a_model_from_stock_sb3_is_a_source():
    still = "hyperparameters.PPO.learning_rate=1e-9", "init_from=1", "seeds=9", "lofi_percent=0"
    spec = tiny("PPO", "hyperparameters.PPO.policy_kwargs.net_arch=64,64", *still)
    theirs = stable_baselines3.PPO("MlpPolicy", SpacesEnv(spec.task.spaces(spec.low_fidelity), 1))
    theirs.save(file := BytesIO())
    saved = read_model("theirs.zip", file.getvalue())
    check_fit(spec, "base", "PPO", saved)
    with pytest.raises(SpecError, match=r"net_arch \[64, 64\], and .* net_arch \[16, 16\]"):
        check_fit(tiny("PPO", *still), "base", "PPO", saved)
    ours = opened("PPO", go_on(spec, {0: Start(saved.content)}).trained[0].model_zip)
    vectors = (model.policy.parameters_to_vector() for model in (theirs, ours))
    assert next(vectors) == pytest.approx(next(vectors), abs=1e-6)


def test_runs_that_went_on_from_different_best_policies_stay_apart(monkeypatch):
    """Their settings train alike, and by the third stage their best policies are of one age."""
    rewards = {"windy": iter([1, 2, 3, 4]), "calm": iter([1, 0, 3, 4])}

    def scripted(task, policies, simulator, *episodes):
        return [{"reward": np.array([next(rewards[simulator.name], 5.0)])} for _ in policies]

    monkeypatch.setattr(Walk, "evaluate_each", scripted)
    judged = ("final_policy=best", "eval_every=200", "variants={own: {high_fidelity: calm}}")
    spec = extended(walking("A2C", "seeds=1", "lofi_percent=100", "total_steps=400", *judged), 400)
    before = run(spec)
    after = go_on(extended(spec, 400), own_starts(before))
    assert weights(before)[0] != weights(before)[1]
    assert weights(after)[0] != weights(after)[1]
