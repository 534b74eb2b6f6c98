"""Simulators with parameters, whose keys and values are the user's own."""

import jsonschema
import pytest

from mifi.spec import SpecError, StudySpec, open_spec, parse_spec, read_text, write_text

PAIR = """
Task: {Name: Gymnasium, Metrics: [Crashes], wrappers: [{Name: Mine, Parameters: {Gain: 1e-2}}]}
high_fidelity: Heavy-v0
low_fidelity:
  Name: Light-v0
  Parameters: {G: 4, g: 3e-4, Mode: Fast, code: "007", tag: '1e3', sac: {Kp: [-.5, 010], at: 1:30}}
"""
PARAMETERS = {
    "G": 4,
    "g": 0.0003,
    "Mode": "Fast",
    "code": "007",
    "tag": "1e3",
    "sac": {"Kp": [-0.5, 10], "at": "1:30"},
}


def pair(more="", *settings):
    return parse_spec(read_text(PAIR + more), settings)


def test_parameters_keep_their_case_and_type():
    spec = pair()
    again = parse_spec(read_text(write_text(spec.model_dump(mode="json"))))
    for each in (spec, again):
        assert repr(each.low_fidelity.parameters) == repr(PARAMETERS)
        assert each.task.wrappers[0].parameters == {"Gain": 0.01}
        assert each.task.metrics[0].name == "Crashes"


def test_a_setting_changes_one_parameter():
    settings = ["LOW_fidelity.Parameters.sac.Kp=2e1", "high_fidelity.parameters.seeds=3"]
    spec = pair("", *settings, "task.metrics=A,b")
    assert spec.low_fidelity.parameters == PARAMETERS | {"sac": {"Kp": 20.0, "at": "1:30"}}
    assert spec.high_fidelity.label == "Heavy-v0(seeds=3)"
    assert [metric.name for metric in spec.task.metrics] == ["A", "b"]


@pytest.mark.parametrize(
    ("change", "name", "parameters"),
    [
        ("{low_fidelity: Other-v0}", "Other-v0", {}),
        ("{low_fidelity: Light-v0}", "Light-v0", {}),
        ("{low_fidelity: {name: Other-v0}}", "Other-v0", {}),
        ("{low_fidelity: {name: Other-v0, parameters: {G: 5}}}", "Other-v0", {"G": 5}),
        ("{low_fidelity: {name: Light-v0, parameters: {G: 5}}}", "Light-v0", PARAMETERS | {"G": 5}),
        ("{low_fidelity: {parameters: {G: 5e-1}}}", "Light-v0", PARAMETERS | {"G": 0.5}),
        ("{low_fidelity: {parameters: {sac: null}}}", "Light-v0", PARAMETERS | {"sac": None}),
    ],
)
def test_a_variant_keeps_parameters_only_of_the_same_simulator(change, name, parameters):
    spec = pair(f"variants: {{Parameters: {change}}}")
    for each in (spec, open_spec(spec.model_dump(mode="json"))):
        low = each.variant("parameters").low_fidelity
        assert (low.name, low.parameters) == (name, parameters)
        assert each.low_fidelity.parameters == PARAMETERS


def test_a_variant_gives_a_plain_simulator_a_parameter():
    spec = pair("variants: {low: {high_fidelity: {parameters: {G: 1}}}}")
    assert spec.variant("low").high_fidelity.label == "Heavy-v0(G=1)"


def test_a_high_fidelity_alone_is_a_study_even_over_a_preset():
    values = {"task": {"name": "gymnasium"}, "high_fidelity": "Heavy-v0"}
    assert parse_spec(values).lofi_percent == [0]
    with pytest.raises(SpecError, match=r"^low_fidelity: should name"):
        parse_spec(values | {"lofi_percent": 50})
    with pytest.raises(SpecError, match=r"^high_fidelity: should name"):
        parse_spec({"preset": "fast", "task": {"name": "gymnasium"}})


def test_the_schema_knows_each_task_and_form_of_simulator():
    accepts = jsonschema.Draft202012Validator(StudySpec.model_json_schema()).is_valid
    assert accepts(pair().model_dump(mode="json"))
    assert accepts({"task": {"name": "pettingzoo", "metrics": ["a"], "max_agents": 3}})
    assert accepts({"task": {"name": "mine", "anything": 1}})
    assert accepts({"task": {"episode_steps": 3}})
    assert not accepts({"task": {"name": "gymnasium", "episode_steps": 3}})
    assert not accepts({"task": {"metrics": []}})
    assert not accepts({"low_fidelity": {"name": "a", "arguments": {}}})
