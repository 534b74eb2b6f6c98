"""Flies in unmodified BlueSky, through its own commands. Run as a script; imports nothing of ours.

Usage: stock_bluesky.py FOLDER. Reads flights.json there, and writes results.npz.
"""

import json
import sys
from pathlib import Path

import bluesky as bs
import numpy as np
from bluesky.tools import aero


def create(latitude_deg, longitude_deg, heading_deg, speed_mps, flight_level):
    bs.traf.reset()
    altitude_m = np.full(len(speed_mps), flight_level * 100 * aero.ft)
    names = [f"AC{i}" for i in range(len(speed_mps))]
    calibrated_mps = aero.vtas2cas(speed_mps, altitude_m)
    bs.traf.cre(names, "A320", latitude_deg, longitude_deg, heading_deg, altitude_m, calibrated_mps)


def fly(flight):
    """(steps, 4, aircraft): latitude, longitude, track and true airspeed after each step."""
    task, traffic = flight["task"], bs.traf
    create(*np.array(flight["start"]), task["flight_level"])
    trajectory = []
    for turn, change in flight["actions"]:
        heading_deg = (traffic.hdg[0] + turn * task["max_heading_change_deg"]) % 360
        speed_mps = traffic.tas[0] + change * task["max_speed_change_kt"] * aero.kts
        speed_mps = np.clip(speed_mps, task["min_speed_mps"], task["max_speed_mps"])
        bs.stack.stack(f"HDG AC0 {heading_deg:.13f}")
        bs.stack.stack(f"SPD AC0 {aero.vtas2cas(speed_mps, traffic.alt[0]) / aero.kts:.13f}")
        for _ in range(task["step_seconds"]):
            bs.sim.step()
        trajectory.append(np.array([traffic.lat, traffic.lon, traffic.trk, traffic.tas]))
    return np.array(trajectory)


def envelope(flight_level):
    """(4, speeds): true airspeed, its lowest and highest value, and the acceleration limit."""
    speed_mps = np.arange(100.0, 251)
    create(*np.zeros((3, len(speed_mps))), speed_mps, flight_level)
    bs.traf.perf.update(1.0)
    return np.array([speed_mps, *bs.traf.perf.currentlimits()[:2], bs.traf.perf.axmax])


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    request = json.loads((folder / "flights.json").read_text())
    bs.init(mode="sim", detached=True, workdir=folder)
    bs.stack.stack("DT 1")
    results = {name: fly(flight) for name, flight in request["flights"].items()}
    results["envelopes"] = np.array([envelope(level) for level in request["flight_levels"]])
    results["ceiling_m"] = bs.traf.perf.hmax[0]
    np.savez(folder / "results.npz", **results)
