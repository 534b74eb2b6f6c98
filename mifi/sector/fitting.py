"""A scenario of a set, as the sector flies it. Nothing here needs a simulator."""

from mifi.core.scenario_sets import Fitted, WrittenScenario
from mifi.formats.scenario_reader import read_scenario
from mifi.sector.own_traffic import ScenarioFile, arrange
from mifi.sector.task import Task

OWNSHIP = "OWN"
"""The callsign of the ownship. Without it, that is the aircraft which is created first."""


def fit_to_sector(written: WrittenScenario, task: Task) -> Fitted:
    """Give the `OwnTraffic` of a `.scn` file, or of a cut of recorded traffic."""
    if written.form == "scn":
        file = read_scenario(written.value.encode())
    elif written.form == "traffic":
        file = ScenarioFile.model_validate(written.value)
    else:
        raise ValueError("the sector task flies .scn files and recorded traffic, not JSON")
    callsigns = [aircraft.callsign for aircraft in file.aircraft]
    traffic = arrange(file, OWNSHIP if OWNSHIP in callsigns else callsigns[0], task)
    unused = [r.model_copy(update={"reason": f"not used: {r.reason}"}) for r in traffic.unused]
    remarks = sorted(unused + traffic.adjusted, key=lambda remark: remark.line)
    return Fitted(traffic, list(map(str, remarks)))
