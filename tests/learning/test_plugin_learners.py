"""Algorithms and feature extractors from plug-ins: checked, trained, resumed and flown."""

import io
import sys

import numpy as np
import pytest
import safetensors.torch
import torch

from mifi.analysis.differences import from_base
from mifi.formats.sb3_model import read_model
from mifi.learning.engines import train
from mifi.learning.interface import Directive, Start, TrainingJob
from mifi.learning.memory import MemoryFiles, Recorder
from mifi.learning.policy import load_policy
from mifi.learning.sb3.classes import algorithm_class, releases_behind
from mifi.spec import open_spec, parse_spec
from mifi.spec.checking import check_spec
from mifi.spec.fitting import check_fit
from tests.learning.training import TINY, run
from tests.support.plugins import LEARNERS, require_package
from tests.tasks.studies import refusal

SMALL = {"policy_kwargs": {"net_arch": [8]}}
OFF_POLICY = SMALL | {"batch_size": 8, "learning_starts": 10, "train_freq": 5}
SQUEEZED = {"features_extractor_class": "squeeze", "features_extractor_kwargs": {"Gain": 2}}
CARTPOLE = {"task": {"name": "gymnasium"}, "high_fidelity": "CartPole-v1", "total_steps": 800}


@pytest.fixture(autouse=True)
def plugins(monkeypatch):
    require_package("sb3_contrib")
    monkeypatch.setenv("MIFI_PLUGINS", LEARNERS)


def study(algorithm, chosen, **fields):
    own = {"algorithms": algorithm, "hyperparameters": {algorithm: chosen}}
    return parse_spec(TINY | {"lofi_percent": 0, "seeds": 1} | own | fields)


def checked(spec):
    """As a server opens it afterwards."""
    found = check_spec(spec)
    return open_spec(found.spec, found.descriptions)


def network(**changes):
    return {"policy_kwargs": {"net_arch": [8]} | changes}


def saved_state(files, checkpoint):
    (name,) = (name for name in checkpoint.files if name.endswith("state.safetensors"))
    return safetensors.torch.load(files.read(name))


@pytest.mark.parametrize(
    ("algorithm", "chosen", "fields"),
    [
        ("TQC", OFF_POLICY | network(n_quantiles=5), {}),
        (
            "TQC",
            OFF_POLICY | network(encoder="set", encoder_arch=[4]) | {"mirror_samples": True},
            {},
        ),
        ("CROSSQ", OFF_POLICY, {}),
        ("TRPO", SMALL | {"n_steps": 10, "batch_size": 20, "n_critic_updates": 1}, {}),
        ("DQN", OFF_POLICY | {"train_freq": 50}, CARTPOLE),
        ("TD3", OFF_POLICY | network(**SQUEEZED), {}),
        ("A2C", network(**SQUEEZED), {}),
    ],
)
def test_it_trains_across_a_pause_and_its_zip_acts_as_its_policy(algorithm, chosen, fields):
    spec, files = checked(study(algorithm, chosen, **fields)), MemoryFiles()
    first = run(spec, directives={2: Directive(checkpoint=True, stop=True)}, files=files)
    second = run(
        spec, directives={3: Directive(checkpoint=True)}, files=files, resume=first.checkpoints[0]
    )
    before, after = (saved_state(files, each.checkpoints[0]) for each in (first, second))
    assert 0 < before["updates"] < after["updates"]
    assert all(name.endswith((".json", ".safetensors")) for name in files.files)
    if algorithm == "DQN":  # its own counter, which says when to copy the target network
        assert after["numbers/_n_calls"] == 3 * spec.round_length

    spaces, trained = spec.task.spaces(spec.high_fidelity), second.trained[0]
    seen = np.random.default_rng(0).uniform(-1, 1, (9, spaces.observation_size)).astype("f")
    generator, policy = torch.get_rng_state(), load_policy(trained.weights, spaces)
    assert torch.get_rng_state().equal(generator)
    assert (policy(seen) == np.concatenate([policy(row[None]) for row in seen])).all()
    model = algorithm_class(algorithm).load(io.BytesIO(trained.model_zip), device="cpu")
    expected = model.predict(seen, deterministic=True)[0].reshape(9, -1)
    assert np.allclose(policy(seen), expected, atol=1e-5)
    if "features_extractor_class" in chosen["policy_kwargs"]:
        extractor = getattr(model, "actor", model.policy).features_extractor
        assert (type(extractor), extractor.gain) == (sys.modules["learners"].Squeeze, 2)

    check_fit(spec, "base", algorithm, read_model("Its own", trained.model_zip))
    steps, further = spec.budget_steps, Recorder()
    longer = spec.changed({"total_steps": steps * 3 // 2, "extended_at": [steps]})
    starts = {0: Start(trained.model_zip, second.rounds[0][-1].usage)}
    train(TrainingJob(longer, {0: spec.runs()[0]}, MemoryFiles(), starts=starts), further)
    assert further.rounds[0][0].step > steps
    assert further.trained[0].weights != trained.weights


def test_the_check_adds_the_classes_own_defaults():
    spec = checked(study("TQC", OFF_POLICY, keep_buffer=False, lofi_percent=50))
    chosen = spec.model_dump()["hyperparameters"]["TQC"]
    assert (chosen["top_quantiles_to_drop_per_net"], chosen["batch_size"]) == (2, 8)
    assert (chosen["policy_kwargs"]["n_quantiles"], chosen["off_policy"]) == (25, True)
    assert spec.flush_round(spec.runs()[0]) == 3
    assert parse_spec(spec.essentials()).hyperparameters == spec.hyperparameters
    assert releases_behind("TQC", None).keys() == {"sb3_contrib"}

    spec = checked(study("PATIENT", SMALL | {"n_steps": 10}))
    chosen = spec.model_dump()["hyperparameters"]["PATIENT"]
    assert (chosen["patience"], chosen["gamma"], chosen["off_policy"]) == (3, 0.5, False)
    assert "n_epochs" not in chosen


@pytest.mark.parametrize(
    ("algorithm", "chosen", "field", "words"),
    [
        ("TQC", {"top_quantiles_to_drop": 1}, ".top_quantiles_to_drop", "mean top_quantiles_to_"),
        ("TQC", {"tau": 2}, ".tau", "less than or equal to 1"),
        ("TQC", network(n_quantiles="many"), ".policy_kwargs.n_quantiles", "whole number"),
        ("TQC", SMALL | {"ent_coef": "automatic_x"}, ".ent_coef", "makes TQC fail with ValueError"),
        ("TQC", {"tensorboard_log": "logs"}, ".tensorboard_log", "for the lab to set"),
        ("TQC", {"off_policy": False, "n_steps": 5}, ".off_policy", "is true for TQC"),
        ("CROSSQ", {"tau": 0.1}, ".tau", "unknown key"),
        ("DQN", network(encoder="set"), ".policy_kwargs.encoder", "no actor"),
        (
            "SAC",
            OFF_POLICY | network(features_extractor_class="NatureCNN"),
            ".policy_kwargs.features_extractor_class",
            "they have Squeeze",
        ),
        (
            "SAC",
            OFF_POLICY | network(**SQUEEZED | {"features_extractor_kwargs": {"feature_dim": 3}}),
            ".policy_kwargs.features_extractor_kwargs.feature_dim",
            "did you mean features_dim?",
        ),
        (
            "SAC",
            OFF_POLICY | network(**SQUEEZED | {"features_extractor_kwargs": {"features_dim": 0}}),
            ".policy_kwargs.features_extractor_kwargs.features_dim",
            "makes SAC fail",
        ),
        ("QRDQN", {}, "", "no plug-in has the algorithm QRDQN"),
        ("ARS", {}, "", "no OnPolicyAlgorithm"),
        ("DQN", {}, "", "only supports"),
        ("RECURRENTPPO", {}, "", "it is recurrent"),
        ("MASKABLEPPO", {}, "", "action"),
        ("CURIOUS", {}, "", "would lack `predictor`"),
        ("PICKY", {}, "", "its own kind of buffer"),
    ],
)
def test_the_check_names_the_field(algorithm, chosen, field, words):
    found, message = refusal(study(algorithm, chosen))
    assert found == (f"hyperparameters.{algorithm}{field}" if field else "algorithms")
    assert words in message


def test_variants_and_the_ends_of_a_search_are_checked_too():
    variants = {"wide": {"hyperparameters": {"TQC": network(n_quantile=9)}}}
    field, _ = refusal(study("TQC", OFF_POLICY, variants=variants))
    assert field == "variants.wide.hyperparameters.TQC.policy_kwargs.n_quantile"

    search = {"kind": "search", "algorithm": "TQC", "hyperparameters": {"TQC": OFF_POLICY}}
    assert refusal(parse_spec(search | {"space": {"ent_coef": [1, "x"]}}))[0] == "space.ent_coef"
    spec = checked(parse_spec(search, ["space.top_quantiles_to_drop_per_net={low: 0, high: 3}"]))
    assert isinstance(spec.space["top_quantiles_to_drop_per_net"].high, int)
    assert spec.finishing_study(1, {"top_quantiles_to_drop_per_net": 3}).is_off_policy("TQC")


def test_a_comparison_shows_what_only_one_side_has_set():
    changes = network(n_quantiles=9, features_extractor_kwargs={"Gain": 3})
    variants = {"other": {"hyperparameters": {"TQC": changes | {"mirror_samples": True}}}}
    spec = study("TQC", OFF_POLICY | network(features_extractor_class="Squeeze"), variants=variants)
    found = {each.field.split(".")[-1] for each in from_base(checked(spec), "other", "TQC")}
    assert found == {"n_quantiles", "mirror_samples", "features_extractor_kwargs"}


def test_a_name_that_no_plugin_has_imports_nothing(tmp_path, monkeypatch):
    for name in ("MINE", "Mine", "mine"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("MIFI_PLUGINS", "")
    extracting = study("A2C", network(features_extractor_class="Mine"))
    for spec in (study("MINE", {}), study("TQC", {}), extracting):
        assert "must be listed in the workers' MIFI_PLUGINS" in refusal(spec)[1]


def test_the_check_does_not_warn_that_its_own_episodes_do_not_repeat(caplog):
    checked(study("A2C", network(**SQUEEZED), n_envs=1))
    assert "did not repeat" not in caplog.text
