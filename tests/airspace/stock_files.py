"""Flies scenario files in unmodified BlueSky. Run as a script; imports nothing of ours.

Usage: stock_files.py FOLDER. Writes results.json there, which has by file and by aircraft its
latitude and longitude after each second.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

import bluesky as bs


def fly(path):
    positions = defaultdict(list)
    bs.stack.stack(f"IC {path}")
    bs.stack.process()
    while bs.sim.state != bs.HOLD:
        bs.sim.step()
        for name, *position in zip(bs.traf.id, bs.traf.lat, bs.traf.lon, strict=True):
            positions[name].append(position)
        assert bs.sim.simt <= 3000
    return positions


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    bs.init(mode="sim", detached=True, workdir=folder)
    results = {path.stem: fly(path) for path in folder.glob("*.scn")}
    (folder / "results.json").write_text(json.dumps(results))
