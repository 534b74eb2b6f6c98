"""The competition's JSON form."""

import json

import pytest
from pydantic import ValidationError

from mifi.tasks.airspace.scenario import Scenario

FLIGHT = {"ac_id": "A1", "start": [52.0, 3.0], "goal": [52.0, 5.0], "heading": 90.0, "speed": 150.0}
WRITTEN = {
    "center": [52.0, 4.0],
    "sector": [[51.0, 2.0], [53.0, 2.0], [53.0, 6.0], [51.0, 6.0]],
    "obstacles": [{"vertices": [[51.9, 3.9], [52.2, 4.0], [51.9, 4.1]], "kind": "weather"}],
    "agents": [FLIGHT],
    "intruder_routes": [],
}


def test_a_scenario_is_written_as_it_was_read():
    assert json.loads(Scenario.model_validate(WRITTEN).model_dump_json()) == WRITTEN


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"agents": [FLIGHT, FLIGHT]}, "A1 is listed more than once"),
        ({"agents": [FLIGHT | {"speed": 250}]}, "less than or equal to 163"),
        ({"agents": [FLIGHT | {"goal": [52, -179]}]}, "180th meridian"),
        ({"sector": [[51, 2], [53, 2], [51, 2]]}, "three different corners"),
        ({"intruder_routes": [{"ac_id": "B"}]}, "the policy flies every aircraft"),
    ],
)
def test_what_cannot_be_flown_is_refused(change, reason):
    with pytest.raises(ValidationError, match=reason):
        Scenario.model_validate(WRITTEN | change)
