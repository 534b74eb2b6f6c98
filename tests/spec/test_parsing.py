import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mifi.spec import PRESETS, SpecError, StudySpec, parse_spec, read_text, write_text
from mifi.spec.kinds import KINDS


def test_the_defaults_are_the_papers_protocol():
    spec = parse_spec({})
    assert len(spec.runs()) == 210
    assert (spec.episodes, spec.budget_steps, spec.lofi_rounds(60)) == (20_000, 3_000_000, 12_000)
    assert parse_spec({"preset": "paper", "name": spec.name}) == spec


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_survives_json_and_yaml(preset):
    spec = parse_spec({"preset": preset})
    values = spec.model_dump(mode="json")
    assert type(spec).model_validate(values) == spec
    assert parse_spec(read_text(write_text(values))) == spec
    assert parse_spec(read_text(json.dumps(values, indent="\t"))) == spec


def test_a_presets_buffer_is_a_third_of_its_budget_unless_given():
    smaller = ["total_steps=3e5", "hyperparameters.td3.buffer_size=5e3"]
    chosen = parse_spec({"preset": "paper"}, smaller).hyperparameters
    assert (chosen.SAC.buffer_size, chosen.TD3.buffer_size) == (100_000, 5000)


def test_budgets_round_to_whole_rounds():
    spec = parse_spec({"total_steps": 100_000, "n_envs": 32, "algorithms": ["SAC"]})
    assert (spec.rounds, spec.budget_steps, spec.lofi_rounds(60)) == (21, 100_800, 13)


@pytest.mark.parametrize(
    "text",
    [
        b"algorithms: [sac]\ntotal_steps: 3e6\nseeds: [10]\nname: 2027-01-02",
        b"Algorithms: Sac\r\n\r\nTOTAL_STEPS: 3_000_000\r\nseeds: 010\r\nname: 2027-01-02",
        b"algorithms: [SAC]\nseeds: [10]\nname: ' 2027-01-02'\ntask:\nhyperparameters:\n",
        b"\xef\xbb\xbf# Title\nalgorithms:\n- SAC\nseeds: [1e1]\nengine: Auto\nname: 2027-01-02",
        '{"algorithms": ["sac"], "seeds": [10.0], "name": "2027-01-02"}'.encode("utf-16"),
    ],
)
def test_specs_as_people_type_them(text):
    assert parse_spec(read_text(text)) == StudySpec(
        algorithms=["SAC"], seeds=[10], name="2027-01-02"
    )


def test_settings_lie_over_the_spec():
    spec = parse_spec(
        {"preset": "paper", "hyperparameters": {"SAC": {"tau": 0.1}}},
        ["seeds=1,2", "name=a: b # c", "hyperparameters.sac.batch_size=512", "task.spawn=inside"],
    )
    assert (spec.seeds, spec.name, spec.task.spawn) == ([1, 2], "a: b # c", "inside")
    assert (spec.hyperparameters.SAC.tau, spec.hyperparameters.SAC.batch_size) == (0.1, 512)


def sac(**values):
    return {"hyperparameters": {"SAC": values}}


@pytest.mark.parametrize(
    ("values", "field", "words"),
    [
        ({"sedes": [1]}, "sedes", "did you mean seeds"),
        ({"algorithms": ["DQN"]}, "algorithms", "DQN"),
        ({"algorithms": ["sac", "SAC"]}, "algorithms", "more than once"),
        ({"hyperparameters": {"DQN": {}}}, "hyperparameters.dqn", "unknown key"),
        (
            {"high_fidelity": {"name": "twin", "parameters": {"a": {"b": [1e999]}}}},
            "high_fidelity.parameters.a.b",
            "finite number",
        ),
        (sac(clip_range=0.1), "hyperparameters.SAC.clip_range", "unknown key"),
        (sac(use_sde=True) | {"engine": "cohort"}, "hyperparameters.SAC.use_sde", "engine: sb3"),
        (sac(learning_rate="fast"), "hyperparameters.SAC.learning_rate", "lin_"),
        (sac(buffer_size=1e9), "hyperparameters.SAC.buffer_size", "50000000"),
        (
            sac(policy_kwargs={"net_arch": [9999]}),
            "hyperparameters.SAC.policy_kwargs.net_arch",
            "2048",
        ),
        (sac(learning_starts=3e6), "total_steps", "first update"),
        ({"lofi_percent": [0, 101]}, "lofi_percent", "100"),
        ({"lofi_percent": [-1]}, "lofi_percent", "0"),
        ({"lofi_percent": ["nan"]}, "lofi_percent", "finite"),
        ({"seeds": [1, 2, 1]}, "seeds", "1 is listed more than once"),
        ({"seeds": [True]}, "seeds", "number"),
        ({"seeds": list(range(200))}, "seeds", "5,000"),
        ({"total_steps": 300}, "total_steps", "lofi_percent 20"),
        ({"total_steps": 1500}, "total_steps", "PPO's first update"),
        ({"total_steps": "1e99"}, "total_steps", "1e+99"),
        ({"total_steps": 2.5}, "total_steps", "whole number"),
        ({"engine": "sb3", "precision": "bfloat16"}, "precision", "engine: cohort"),
        ({"name": "two\nlines"}, "name", "one line"),
        ({"preset": "../paper"}, "preset", "demo"),
    ],
)
def test_a_bad_spec_names_its_field(values, field, words):
    with pytest.raises(SpecError) as refusal:
        parse_spec(values)
    (problem,) = refusal.value.problems
    assert problem.field == field
    assert words in problem.message


_ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("seeds: [1]\nname: x\nseeds: [2]", "seeds: is given twice (line 3)"),
        ("seeds: [1]\nSeeds: [2]", "seeds is given twice"),
        ('{"seeds": [1], "seeds": [2]}', "seeds: is given twice"),
        ("name: x\nseeds: [1", "line 2"),
        ("name:\xa0x\nseeds: [1]", "no-break spaces"),
        ("- 1", "mapping"),
        ("", "mapping"),
        ("[" * 5000, "12 levels"),
        (_ALIASES, "20,000 values"),
        ("a: &a [*a]", "refers to itself"),
        ("name: !!python/name:os.getcwd", "not valid YAML"),
        ("#" * 300_000, "256 KiB"),
        (b"name: caf\xe9", "UTF-8"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_bad_text_names_the_cause(text, words):
    with pytest.raises(SpecError) as refusal:
        parse_spec(read_text(text))
    assert words in str(refusal.value)


_KEYS = st.sampled_from([*StudySpec.model_fields, "SAC", "ent_coef", "policy_kwargs", "preset"])
_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_KEYS | st.integers(), inner),
    max_leaves=5,
)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.dictionaries(_KEYS, _VALUES, max_size=2))
def test_any_values_give_a_spec_or_a_refusal(values):
    try:
        outcome = parse_spec(values).runs()
    except SpecError as error:
        outcome = error.problems
    assert outcome


@pytest.mark.parametrize("model", KINDS.values())
def test_the_schema_states_limits_in_json_schemas_own_words(model):
    schema = model.model_json_schema()
    assert schema["properties"]["seeds"]["items"]["maximum"] == 2**31 - 1
    assert not re.search(r'"(ge|gt|le|lt)":', json.dumps(schema))
