"""The table of a simulator comparison follows each panel's own zoom."""

from mifi.analysis.figures import FigureOptions
from mifi.analysis.figures.simulators import error_curves
from mifi.sector.comparison import SimulatorErrors
from tests.analysis.figures import table

RISING = [0.0, 1.0, 2.0, 3.0]
ERROR, TRACK = {"mean": RISING, "p95": RISING}, {"x_nm": RISING, "y_nm": RISING}
COMPARISON = SimulatorErrors(
    request={},
    seconds=[0, 10, 20, 30],
    **dict.fromkeys(["position_nm", "heading_deg", "speed_mps"], ERROR),
    example={"scenario": 0, "first": TRACK, "second": TRACK},
)


def columns(**options):
    rows = table(error_curves(COMPARISON, FigureOptions(**options)))
    return [[row[name] for row in rows] for name in ("speed_mps_p95", "second_north_nm")]


def test_a_zoom_in_time_leaves_the_typical_flight_whole():
    assert columns(x_min=5, x_max=25) == [["", "1", "2", ""], ["0", "1", "2", "3"]]


def test_a_zoom_of_the_map_cuts_only_the_flight():
    assert columns(zoom=["x4:1.5:9"]) == [["0", "1", "2", "3"], ["", "", "2", "3"]]
    assert columns(zoom=["x4:1.5:9"], x_min=5, x_max=25) == [["1", "2", ""], ["", "2", "3"]]
