"""Scenario files as users have them, with figures that a test can work out by hand."""

import json

START = 1_656_324_000
"""2022-06-27 10:00:00 UTC."""
HEADER = (
    "time,icao24,lat,lon,velocity,heading,vertrate,callsign,onground,alert,spi,squawk,"
    "baroaltitude,geoaltitude,lastposupdate,lastcontact"
)
FL350_M = 10668.0


def state(icao24, lat, lon, heading, seconds=0, **changes):
    """One row of OpenSky's table."""
    time = START + seconds
    values = dict.fromkeys(HEADER.split(","), "False") | {
        "time": time,
        "icao24": icao24,
        "lat": lat,
        "lon": lon,
        "velocity": 230.5,
        "heading": heading,
        "vertrate": 0.0,
        "callsign": f"X{icao24}".upper().ljust(8),
        "squawk": "1000",
        "baroaltitude": FL350_M,
        "geoaltitude": 10900.5,
        "lastposupdate": time,
        "lastcontact": time,
    }
    return ",".join(map(str, (values | changes).values()))


def recording(*rows):
    return "\n".join([HEADER, *rows]) + "\n"


def meeting(seconds=0, apart_deg=0.3):
    """Two aircraft that fly at each other along a meridian, and pass 0.6 NM apart."""
    return [state("3e1234", 0.0, 4.0, 0, seconds), state("00ab12", apart_deg, 4.01, 180, seconds)]


def head_on(miss_nm):
    """The ownship passes the other aircraft at this distance, after about 70 s."""
    return (
        "00:00:00.00>CRE KL1,A320,52,4,0,FL350,M0.76\n"
        f"00:00:00.00>CRE LH2,A320,52.28,{4 + miss_nm / 60.04 / 0.6137:.6f},180,FL350,M0.76\n"
    )


def airspace_scenario(goal_latitude=52.3, **changes):
    flight = {"ac_id": "KL001", "start": [52, 4], "goal": [goal_latitude, 4], "heading": 0}
    return {
        "center": [52, 4],
        "sector": [[51, 3], [53, 3], [53, 5], [51, 5]],
        "obstacles": [{"vertices": [[52.1, 3.9], [52.1, 4.1], [52.15, 4]], "kind": "weather"}],
        "agents": [flight | {"speed": 150} | changes],
    }


def write(folder, files):
    """Each is text, bytes, or a value for JSON."""
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return [folder / name for name in files]
