"""A process of its own for each contender, all held to the same core."""

import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context


def pinned_process(core: int = 0) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, get_context("spawn"), initializer=_pin, initargs=(core,))


def _pin(core: int) -> None:
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    if hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, {cores[core % len(cores)]})
