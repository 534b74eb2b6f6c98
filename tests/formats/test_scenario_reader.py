import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mifi.formats import scenario_reader
from mifi.formats.scenario_reader import read_scenario
from mifi.sector.own_traffic import ScenarioError

PLAIN = "00:00:00.00>CRE KL1,A320,52.5,-4.25,90,FL350,M0.78\n"


def only_aircraft(data):
    (aircraft,) = read_scenario(data.encode() if isinstance(data, str) else data).aircraft
    return aircraft.model_dump(exclude={"line"})


def test_an_aircraft_is_read_with_its_true_airspeed():
    assert only_aircraft("01:02:03.50>CRE KL1,A320,52.5,-4.25,-90,FL350,250") == {
        "callsign": "KL1",
        "type": "A320",
        "created_s": 3723.5,
        "latitude_deg": 52.5,
        "longitude_deg": -4.25,
        "heading_deg": 270,
        "altitude_ft": 35_000,
        "speed_mps": pytest.approx(219.8, abs=0.05),
    }
    assert only_aircraft(PLAIN)["speed_mps"] == pytest.approx(231.3, abs=0.05)


@pytest.mark.parametrize(
    "data",
    [
        "0:00:00:50>CRE KL1 A320 52.5N 4°15'W 90 FL350 M0.78",
        "0:0:0>DEFWPT GATE,52.5,-4.25;CRE KL1,A320,GATE,90,FL350,M0.78",
        "0:0:0>cre kl1 a320 52.5 -4.25 90 fl350 m0.78",
        "  00:00:00.00 > CREATE KL1, A320 , N52.5,W4.25,\t090T, 35000, .78  # a comment",
        "00:00:00.00>CRE 'KL1',\"A320\",N52'30'00\",W004°15',T090,3.5e4,M78,",
        "00:00:00.00>CRE KL1,A320,\\\n# between\n\n  +52.5,-425e-2,450,FL350,M.78 \\",
        "00:00:00.00>ASAS ON;CRE KL1,A320,52.5,-4.25,90,FL350,0.78;",
        b"\xef\xbb\xbf" + PLAIN.replace("\n", "\r\n").encode(),
        "# Zürich\r".encode("cp1252") + PLAIN.encode(),
    ],
)
def test_every_spelling_gives_the_same_aircraft(data):
    assert only_aircraft(data) == only_aircraft(PLAIN)


def test_every_command_is_used_or_listed():
    file = read_scenario(
        b"""# A comment is no command.
        00:01:00.00>CRE KL1,A320,1,1,90,FL350,250
        00:00:00.00>CRE KL1,A320,52,4,90,FL350,250;KL1 HDG 80
        00:00:00.00>POLY LINE,52,4,53,4
        00:00:00.00>POLYGON SECTOR,52,4,53,4,S0'30,5
        00:00:00.00>POLY OTHER,2,4,3,4,3,5
        00:00:00.00>CRE PARKED,A320,52,4
        CRE KL2,A320,52,4,90,FL350,250
        00:00:09.00>PCALL more.scn
        00:00:09.00>ZOOM 2"""
    )
    assert [(aircraft.callsign, aircraft.line) for aircraft in file.aircraft] == [("KL1", 3)]
    assert file.sector_deg == [(52, 4), (53, 4), (-0.5, 5)]
    expected = {
        2: "already created on line 3",
        3: "keep the course",
        4: "three corners",
        6: "an earlier POLY",
        7: "PARKED has no speed",
        8: "does not start with a time",
        9: "other files are not read",
        10: "only CRE, DEL, DEFWPT and POLY",
    }
    assert [remark.line for remark in file.unused] == list(expected)
    assert all(expected[remark.line] in remark.reason for remark in file.unused)
    assert file.unused[1].text == "KL1 HDG 80"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("CRE A,A320", "CRE has 2 arguments"),
        ("CRE A,A320,52,5,4,25,90,FL350,250", "decimals need a point"),
        ("CRE A,A320,NOWHERE,90,FL350,250", "latitude 'NOWHERE' .* waypoint or airport"),
        ("CRE A,A320,EHAM,RW06,90,FL350,250", "runways"),
        ("DEL NOBODY", "only an aircraft that flies"),
        ("CRE A,A320,91,4,90,FL350,250", "latitude '91'"),
        ("CRE A,A320,52,nan,90,FL350,250", "longitude 'NAN'"),
        ("CRE A,A320,52,4,090M,FL350,250", "magnetic"),
        ("CRE A,A320,52,4,SUGOL,FL350,250", "heading 'SUGOL'"),
        ("CRE A,A320,52,4,90,FL,250", "altitude 'FL'"),
        ("CRE A,A320,52,4,90,FL350,-250", "speed '-250'"),
        ("CRE 'A B',A320,52,4,90,FL350,250", "callsign 'A B' should be one word"),
        ("POLY S,52,4,53,4,53", "longitude ''"),
    ],
    ids=lambda text: text[:40],
)
def test_a_line_that_cannot_be_used_is_listed_with_the_cause(command, cause):
    file = read_scenario(f"{PLAIN}\n00:00:00.00>{command}".encode())
    (remark,) = file.unused
    assert (len(file.aircraft), remark.line) == (1, 3)
    assert re.search(cause, remark.reason)


def test_names_are_looked_up_near_the_last_position():
    file = read_scenario(
        b"""0:0:0>CRE A,A320,EHAM,90,FL350,250
        0:0:0>CRE B,A320,SPY,90,FL350,250
        0:0:0>CRE C,A320,SUGOL,90,0,3
        0:0:0>POLY S,N52'00'00",E004'00'00"E,SUGOL,53,5"""
    )
    places = [value for one in file.aircraft for value in (one.latitude_deg, one.longitude_deg)]
    assert places == pytest.approx([52.31, 4.76, 52.54, 4.85, 52.53, 3.97], abs=0.01)
    assert file.sector_deg == [(52, 4), tuple(places[4:]), (53, 5)]
    assert file.aircraft[2].speed_mps == pytest.approx(1.543, abs=0.001)
    assert "would take for a Mach number" in file.aircraft[2].cautions[0]


def test_a_callsign_is_free_again_once_its_aircraft_is_deleted():
    file = read_scenario(
        b"""0:0:0>CRE A,A320,52,4,90,FL350,250;CRE B,A320,51,4,90,FL350,250;B DEL
        0:0:30>DEL A
        0:1:00>CRE A,A320,53,5,180,FL350,250"""
    )
    assert [
        (one.callsign, one.latitude_deg, one.created_s, one.deleted_s) for one in file.aircraft
    ] == [
        ("A", 52, 0, 30),
        ("A_2", 53, 60, None),
    ]
    assert [remark.reason for remark in file.unused] == ["is deleted at once"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "creates no aircraft"),
        (b"\nCRE KL1,A320,52,4,90,FL350,250", "line 2: the line does not start with a time"),
        (PLAIN.encode("utf-16"), "save it as UTF-8"),
        (b" " * (scenario_reader.MAX_BYTES + 1), "the limit is 1,000,000"),
        (b"0:0:0>CRE A,A320,91,4,90,FL350,250", "line 1: the latitude '91'"),
        (b"0:0:0>POLY S" + b",1,1" * 1001, "line 1: POLY has over 1,000 corners"),
        (b"0:0:0>" + b"X;" * 20_001, "over 20,000 commands"),
        (b"".join(b"0:0:0>CRE A%d,A320,1,1,1,1,99\n" % i for i in range(5001)), "5,000 aircraft"),
    ],
    ids=range(8),
)
def test_a_file_that_cannot_be_used_is_refused(data, cause):
    with pytest.raises(ScenarioError, match=cause):
        read_scenario(data)


@settings(deadline=None, derandomize=True)
@given(st.integers(0, len(PLAIN)), st.text("0123456789 ,;:>#'\"\\\n.-EMNFLé", max_size=6))
def test_a_damaged_file_is_read_or_refused(place, damage):
    try:
        file = read_scenario((PLAIN[:place] + damage + PLAIN[place:]).encode())
    except ScenarioError:
        return
    assert file.model_validate_json(file.model_dump_json()) == file
