"""Logs whose episodes differ in length, so that each run has its own count and switch."""

import numpy as np

from mifi.formats.sources import open_path
from mifi_backend.features.exchange.importing import ImportOptions, import_source
from tests.formats.log_files import ATC_HEADER, phase_path, write

SEEDS = (1, 2, 3)
SPLITS = (0, 30, 60)
BUDGET_STEPS = 40_000


def phases(algorithm, percent, seed):
    """The episode lengths and rewards in LoFi, and in HiFi. PPO dips for good, and SAC briefly."""
    random = np.random.default_rng([algorithm == "PPO", int(percent), seed])
    found = []
    for share in percent, 100 - percent:
        lengths = random.integers(50, 151, 1000)
        lengths = lengths[lengths.cumsum() <= BUDGET_STEPS * share / 100]
        found.append(np.array([lengths, random.normal(-10, 1, len(lengths))]))
    found[1][1, : None if algorithm == "PPO" else 20] -= percent
    return found


def write_uneven_experiments(folder):
    for seed in SEEDS:
        root = folder / f"ATC_RL.{seed}"
        for algorithm in "PPO", "SAC":
            durations = "percentage,lofi-duration,hifi-duration\n"
            for percent in SPLITS:
                both = zip(("LoFi", "HiFi"), phases(algorithm, percent, seed), strict=True)
                for phase, (lengths, rewards) in both:
                    rows = enumerate(zip(lengths.cumsum(), rewards, strict=True), 1)
                    text = "".join(f"{step:.0f},{n},{reward}\n" for n, (step, reward) in rows)
                    write(phase_path(root, phase, algorithm, float(percent)), ATC_HEADER + text)
                durations += f"{percent:.1f},{percent or ''},100\n"
            write(root / f"{algorithm}_ts.csv", durations)
    return folder


def import_logs(store, path):
    with open_path(path) as source:
        return import_source(store, source, ImportOptions()).id
