"""A model from elsewhere acts as SB3's `predict(deterministic=True)` does, or is refused."""

import json
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, flatten
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from stable_baselines3.sac.policies import SACPolicy
from torch import nn

from mifi.core.simulator import Simulator
from mifi.core.spaces import Spaces
from mifi.formats.sb3_model import read_model
from mifi.formats.sb3_normalization import used_vec_normalize
from mifi.formats.sources import FormatError
from mifi.learning.activations import ACTIVATIONS
from mifi.learning.policy import load_policy
from mifi.learning.sb3.environment import SpacesEnv
from mifi.learning.sb3.models import build_model, make_model
from mifi.learning.sb3.rebuilding import rebuild_policy
from mifi.spec import RunSpec, Task, parse_spec
from mifi.studies.evaluation.normalization import Normalization
from tests.models.zips import Still, data_of, make, saved, shaken, torch_file, with_data, with_files
from tests.support.plugins import DOCKING, require_package

SEEN = Box(-3, 3, (2, 3))
LOPSIDED = Box(np.float32([-2, 0]), np.float32([2, 0.4]))
PARTS = Dict(a=Box(-1, 1, (2,)), b=Discrete(3), c=MultiBinary(2), d=MultiDiscrete([2, 3]))
PICTURE = Box(0, 255, (36, 40, 3), np.uint8)
SDE = {"use_sde": True}


@pytest.fixture(autouse=True)
def one_thread():
    """On a busy machine, torch's threads wait for each other at every small convolution."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def check_actions(model, spaces, normalization=None, as_trained=lambda seen: seen):
    weights = rebuild_policy(read_model("model.zip", saved(model)), spaces, normalization)
    spaces.observation.seed(0)
    seen = [spaces.observation.sample() for _ in range(24)]
    rows = np.float32([flatten(spaces.observation, each) for each in seen])
    policy = load_policy(weights, spaces)
    expected = [np.ravel(model.predict(as_trained(each), deterministic=True)[0]) for each in seen]
    np.testing.assert_allclose(policy(rows), expected, atol=2e-5)
    assert len(np.unique(expected, axis=0)) > 1
    assert np.array_equal(policy(rows)[5:6], policy(rows[5:6]))


@pytest.mark.parametrize(
    ("algorithm", "seen", "done", "network", "arguments"),
    [
        ("SAC", SEEN, LOPSIDED, {"net_arch": {"pi": [7, 5], "qf": [3]}}, {}),
        ("SAC", SEEN, LOPSIDED, {"net_arch": [8]}, SDE),
        ("SAC", SEEN, LOPSIDED, {"net_arch": [8], "clip_mean": 0.5}, SDE),
        ("SAC", SEEN, LOPSIDED, {"net_arch": [8], "clip_mean": 0}, SDE),
        ("SAC", PARTS, LOPSIDED, {"net_arch": []}, {}),
        ("TD3", SEEN, LOPSIDED, {"net_arch": [6] * 7, "activation_fn": nn.Tanh}, {}),
        ("DDPG", Discrete(5), LOPSIDED, {}, {}),
        ("PPO", SEEN, LOPSIDED, {}, {}),
        ("PPO", SEEN, LOPSIDED, {"squash_output": True}, SDE),
        ("PPO", PARTS, MultiDiscrete([3, 4]), {"net_arch": {"pi": [], "vf": [4]}}, {}),
        ("PPO", SEEN, MultiBinary(3), {"share_features_extractor": False}, {}),
        ("A2C", SEEN, LOPSIDED, {"activation_fn": nn.LeakyReLU}, SDE),
        ("A2C", SEEN, Discrete(4), {"net_arch": {"pi": [5], "vf": [9, 9]}}, {}),
        ("DQN", SEEN, Discrete(4), {"net_arch": [9]}, {}),
        ("PPO", PICTURE, LOPSIDED, {"net_arch": [4]}, {}),
        (
            "PPO",
            PICTURE,
            LOPSIDED,
            {"features_extractor_kwargs": {"features_dim": 9}},
            {"policy": "CnnPolicy"},
        ),
        ("TD3", Dict(x=PICTURE, a=SEEN), LOPSIDED, {"net_arch": [8]}, {"buffer_size": 1}),
    ],
)
def test_its_actions_are_those_of_predict(algorithm, seen, done, network, arguments):
    model = make(algorithm, seen, done, policy_kwargs=dict(network), **arguments)
    check_actions(shaken(model, 0.4), Spaces(seen, done))


@pytest.mark.parametrize("algorithm", ["TQC", "TRPO"])
def test_so_are_those_of_sb3_contrib(algorithm):
    require_package("sb3_contrib")
    import sb3_contrib

    small = {"buffer_size": 1} if algorithm == "TQC" else {}
    env, network = Still(SEEN, LOPSIDED), {"net_arch": [8]}
    model = getattr(sb3_contrib, algorithm)(
        "MlpPolicy", env, policy_kwargs=network, seed=1, **small
    )
    assert read_model("model.zip", saved(model)).algorithm == algorithm
    check_actions(shaken(model), Spaces(SEEN, LOPSIDED))


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_each_activation_is_torchs(name):
    x = np.float32([-200, -30, *np.linspace(-7, 7, 57), 30, 200])
    found = ACTIVATIONS[name](x.copy())
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, getattr(nn, name)()(torch.tensor(x)), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    ("algorithm", "encoder"),
    [("SAC", "set"), ("TD3", "attention"), ("PPO", "attention"), ("A2C", "mlp")],
)
def test_so_are_those_of_the_labs_own_models(algorithm, encoder):
    network = {"net_arch": [8], "encoder": encoder, "encoder_arch": [5, 6]}
    spec = parse_spec(
        {"hyperparameters": {algorithm: {"policy_kwargs": network}}, "total_steps": 3000}
    )
    spaces = spec.task.spaces(spec.high_fidelity)
    check_actions(shaken(build_model(spec, RunSpec(algorithm, 0, 1), spaces), 0.2), spaces)


@pytest.mark.parametrize(
    ("algorithm", "network"),
    [
        ("SAC", {"features_extractor_class": "Squeeze", "features_extractor_kwargs": {"Gain": 3}}),
        ("PPO", {"features_extractor_class": "Squeeze"}),
        ("TQC", {"encoder": "set", "encoder_arch": [5]}),
    ],
)
def test_so_are_those_of_a_plug_ins_classes(algorithm, network, monkeypatch):
    require_package("sb3_contrib")
    monkeypatch.setenv("MIFI_PLUGINS", DOCKING.replace("docking.py", "learners.py"))
    spaces = Task().spaces(Simulator(name="lofi"))
    chosen = {"policy_kwargs": {"net_arch": [8]} | network}
    chosen |= {} if algorithm == "PPO" else {"buffer_size": 1}
    model = make_model(algorithm, SpacesEnv(spaces, 1), chosen, seed=1)
    check_actions(shaken(model, 0.2), spaces)


def test_a_dicts_keys_may_have_had_another_order():
    model = make("PPO", Dict(list(PARTS.items())[::-1]), LOPSIDED)
    check_actions(shaken(model), Spaces(PARTS, LOPSIDED))


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).with_name("released").glob("*.zip")), ids=lambda p: p.stem
)
def test_a_model_of_an_old_release_acts_as_it_did_there(path):
    model = read_model(path.name, path.read_bytes())
    assert f"{model.sb3_version}-{model.algorithm}" == path.stem
    spaces = Spaces(model.observation_space, model.action_space)
    predicted = json.loads(zipfile.ZipFile(path).read("predicted.json"))
    actions = load_policy(rebuild_policy(model, spaces))(np.float32(predicted["rows"]))
    np.testing.assert_allclose(actions, np.reshape(predicted["actions"], (12, -1)), atol=2e-5)


@pytest.mark.parametrize(
    ("algorithm", "seen"), [("PPO", SEEN), ("SAC", PARTS), ("TD3", Box(5, 9, (4,)))]
)
def test_vec_normalize_is_noticed_and_its_statistics_are_applied(algorithm, seen):
    def trained(env):
        arguments = {"n_steps": 8, "batch_size": 8} if algorithm == "PPO" else {}
        return make(algorithm, seen, env=env, **arguments).learn(16)

    if is_dict := isinstance(seen, Dict):
        seen = Dict(seen.spaces | {"a": Box(5, 9, (2,), np.float64)})
    plain = partial(Still, seen, LOPSIDED)
    env = VecNormalize(
        DummyVecEnv([plain] * 2), clip_obs=1.2, norm_obs_keys=["a"] if is_dict else None
    )
    model = shaken(trained(env))
    assert used_vec_normalize(read_model("model.zip", saved(model))) is True
    without = used_vec_normalize(read_model("model.zip", saved(trained(plain()))))
    assert without is (False if algorithm == "PPO" else None)

    rms = env.obs_rms["a"] if is_dict else env.obs_rms
    values = {"mean": rms.mean.ravel().tolist(), "variance": rms.var.ravel().tolist()}
    given = Normalization(**{k: {"a": v} if is_dict else v for k, v in values.items()}, clip=1.2)
    check_actions(model, Spaces(seen, LOPSIDED), given.columns(seen), env.normalize_obs)


class Unlisted(BaseFeaturesExtractor):
    def __init__(self, space, activation=None):
        super().__init__(space, 3)


class OwnPolicy(SACPolicy):
    pass


@pytest.mark.parametrize(
    ("network", "policy", "cause"),
    [
        ({"activation_fn": nn.PReLU}, None, r"activation_fn is torch\S*PReLU"),
        ({"activation_fn": partial(nn.LeakyReLU, 0.3)}, None, "activation_fn is functools.partial"),
        ({"features_extractor_class": Unlisted}, None, "Unlisted is not SB3's, and no plug-in has"),
        (
            {
                "features_extractor_class": Unlisted,
                "features_extractor_kwargs": {"activation": nn.ELU},
            },
            None,
            "are not all plain values",
        ),
        ({}, OwnPolicy, "policy class is from tests.models.test_rebuilding"),
    ],
)
def test_what_only_a_pickle_holds_is_refused(network, policy, cause):
    content = saved(make("SAC", policy=policy, policy_kwargs={"net_arch": [4]} | network))
    with pytest.raises(FormatError, match=f"cannot be rebuilt without unpickling it: .*{cause}"):
        rebuild_policy(read_model("model.zip", content), Spaces(Box(-1, 1, (3,)), Box(-2, 2, (1,))))


def test_weights_and_settings_that_do_not_belong_together_are_refused():
    model, spaces = make("SAC"), Spaces(Box(-1, 1, (3,)), Box(-2, 2, (1,)))
    content, weights = saved(model), model.policy.state_dict()
    for changes, cause in [
        ({"actor.latent_pi.1.running_mean": torch.ones(8)}, "is of no plain layer"),
        ({"actor.latent_pi.1.weight": torch.ones(8)}, "has a layer that is not a Linear"),
        ({"actor.latent_pi.0.weight": torch.ones(8, 4)}, "its first layer takes 4 numbers"),
        ({"actor.mu.weight": torch.ones(1, 9)}, "not those of its policy"),
        ({"actor.mu.weight": torch.ones(2, 8), "actor.mu.bias": torch.ones(2)}, "end in 1 output"),
        ({"actor.features_extractor.scale": torch.ones(3)}, "does not work with its weights"),
    ]:
        changed = with_files(content, {"policy.pth": torch_file(weights | changes)})
        with pytest.raises(FormatError, match=cause):
            rebuild_policy(read_model("model.zip", changed), spaces)
    future = data_of(content)["policy_kwargs"] | {"dropout": 0.1}
    with pytest.raises(FormatError, match="'dropout', whose effect is not known"):
        rebuild_policy(read_model("model.zip", with_data(content, policy_kwargs=future)), spaces)
