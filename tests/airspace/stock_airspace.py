"""A policy flies in unmodified BlueSky, through `enter_competition`. Run as a script.

The environment here has the interface of the competition's. It uses only BlueSky's own commands,
distances and areas. Usage: stock_airspace FOLDER, where it writes results.json.
"""

import json
import sys
from collections import Counter
from dataclasses import make_dataclass
from pathlib import Path

import bluesky as bs
import numpy as np
from bluesky.tools import areafilter, geo
from pettingzoo import ParallelEnv

from mifi.tasks.airspace import enter_competition
from mifi.tasks.airspace.task import AirspaceTask
from tests.airspace.flying import EVENTFUL, restless

TASK = AirspaceTask(route_hint=False, min_speed_mps=125)


class StockAirspace(ParallelEnv):
    action_frequency, d_heading, d_speed = 10, 45.0, 20 / 3

    def reset(self, seed=None, options=None):
        fields = EVENTFUL.model_dump()
        self.scenario = make_dataclass("Scenario", fields)(**fields)
        self.agents = EVENTFUL.callsigns
        self.goals = {flight.ac_id: flight.goal for flight in EVENTFUL.agents}
        for number, polygon in enumerate(EVENTFUL.polygons):
            areafilter.defineArea(f"P{number}", "POLY", np.ravel(polygon).tolist())
        for flight in EVENTFUL.agents:
            bs.traf.cre(flight.ac_id, "A320", *flight.start, flight.heading, 350, flight.speed)
        self.scores = {agent: Counter() for agent in self.agents}
        self.positions = {agent: [] for agent in self.agents}
        self.violations = {}
        self.sample(0)
        return dict.fromkeys(self.agents), self.scores

    def step(self, actions):
        for at, agent in enumerate(self.agents):
            turn, change = actions[agent]
            bs.stack.stack(f"HDG {agent} {(bs.traf.hdg[at] + turn * self.d_heading) % 360:.12f}")
            bs.stack.stack(f"SPD {agent} {bs.traf.cas[at] * 1.94384 + change * self.d_speed:.12f}")
        for _ in range(self.action_frequency):
            if self.agents:
                bs.sim.step()
                self.sample(1)
        return dict.fromkeys(actions), {}, {}, {}, self.scores

    def sample(self, seconds):
        traffic, places = bs.traf, list(zip(bs.traf.lat, bs.traf.lon, strict=True))
        in_sector, *in_areas = (
            areafilter.checkInside(f"P{number}", traffic.lat, traffic.lon, traffic.alt)
            for number in range(len(EVENTFUL.polygons))
        )
        for at, agent in enumerate(self.agents):
            apart_nm = dict(zip(self.agents, geo_nm(places[at], places), strict=True))
            now = {
                "intrusion": {other for other, nm in apart_nm.items() if nm < 5} - {agent},
                "restricted_area": {area for area, inside in enumerate(in_areas) if inside[at]},
                "sector_exit": set() if in_sector[at] else {"out"},
            }
            scores = self.scores[agent]
            for kind, present in now.items():
                scores[f"{kind}_events"] += len(present - self.violations.get((agent, kind), set()))
                self.violations[agent, kind] = present
            scores["flight_time"] += seconds
            scores["intrusion_time"] += seconds * len(now["intrusion"])
            scores["time_in_restricted_area"] += seconds * bool(now["restricted_area"])
            scores["time_outside_sector"] += seconds * bool(now["sector_exit"])
            scores["waypoint_reached"] = int(geo_nm(places[at], [self.goals[agent]])[0] < 5 / 1.852)
            self.positions[agent].append(places[at])
        for agent in [agent for agent in self.agents if self.scores[agent]["waypoint_reached"]]:
            traffic.delete(traffic.id2idx(agent))
            self.agents.remove(agent)


def geo_nm(point, others):
    return [geo.kwikdist(*point, *other) for other in others]


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    bs.init(mode="sim", detached=True, workdir=folder)
    bs.stack.stack("DT 1")
    env, act = enter_competition(StockAirspace(), restless, TASK)
    observations, _ = env.reset()
    while env.agents:
        observations, *_ = env.step({agent: act(observations[agent]) for agent in env.agents})
    results = {"scores": env.unwrapped.scores, "positions": env.unwrapped.positions}
    (folder / "results.json").write_text(json.dumps(results))
