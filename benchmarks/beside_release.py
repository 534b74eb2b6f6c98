"""This checkout beside a release, on the rows of `environments`, `updates` and `dashboard`, and on
the time to the reward of 0.2.0's `tuned`.

Each version runs its own copy of those benchmarks, with the libraries that are installed here.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from inspect import getsource
from pathlib import Path
from statistics import median

from benchmarks.dashboard import Size, _call_times, _measure
from benchmarks.dashboard_pages import NOTE_REDRAWS
from benchmarks.environments import PEER, ROWS
from mifi.learning.devices import has_bfloat16
from mifi.spec import ALGORITHMS, ON_POLICY

RELEASES = {"0.2.0": "9ec0a1a"}
SHORT_TUNED = """
preset: tuned
total_steps: 2160000
n_envs: 300
hyperparameters: {SAC: {batch_size: 768, buffer_size: 200000}}
"""
_CALCULATOR = """
import sys
from benchmarks.processes import _pin
_pin(0)
from benchmarks import environments, processes, updates
for line in sys.stdin:
    print(eval(line), flush=True)
"""
_SHARED_METHOD = getsource(Size) + getsource(_measure) + getsource(_call_times)
_RELEASE_DASHBOARD = f"""
from benchmarks import dashboard, dashboard_pages
from mifi_backend.startup import collect_garbage_less_often
collect_garbage_less_often()
dashboard_pages._NOTE_REDRAWS = {NOTE_REDRAWS!r}
dashboard.empty_store = dashboard._empty_store
exec({_SHARED_METHOD!r}, vars(dashboard))
dashboard.main()
"""
"""0.2.0's benchmark, by the present method."""


@dataclass(frozen=True)
class Version:
    folder: Path
    environment: dict[str, str]

    def start(self, *arguments: str) -> "subprocess.Popen[str]":
        return subprocess.Popen(
            [sys.executable, *arguments],
            cwd=self.folder,
            env=os.environ | self.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )


def unpack(commit: str, folder: Path) -> Version:
    source, installed = folder / "source", folder / "installed"
    subprocess.run(["git", "clone", "--quiet", ".", source], check=True)
    subprocess.run(["git", "checkout", "--quiet", commit], cwd=source, check=True)
    install = ["install", "--quiet", "--no-deps", "--no-build-isolation", "--target", installed]
    subprocess.run([sys.executable, "-m", "pip", *map(str, install), source], check=True)
    return Version(source, {"PYTHONPATH": str(installed)})


@contextmanager
def _calculator(version: Version) -> Iterator[Callable[[str], float]]:
    """Evaluates expressions in a process of that version, held to one core."""
    with version.start("-c", _CALCULATOR) as process:

        def calculate(expression: str) -> float:
            assert process.stdin and process.stdout  # noqa: PT018
            print(expression, file=process.stdin, flush=True)
            return float(process.stdout.readline())

        yield calculate


def rates(versions: Sequence[Version], rows: dict[str, str], turns: int) -> None:
    """The versions take turns at each row's expression, which gives steps per second."""
    print("| Row | Release (steps/s) | Now (steps/s) | Ratio |\n|---|--:|--:|--:|")
    with ExitStack() as stack:
        calculators = [stack.enter_context(_calculator(version)) for version in versions]
        for name, expression in rows.items():
            pairs = [[calculate(expression) for calculate in calculators] for _ in range(turns)]
            before, now = map(median, zip(*pairs, strict=True))
            ratio = median(second / first for first, second in pairs)
            print(f"| {name} | {before:,.0f} | {now:,.0f} | {ratio:.2f} |", flush=True)


def environment_rows(home: str) -> dict[str, str]:
    return {
        f"`{row.simulator}`, {row.num_envs or 1}": (
            f"environments._measure(environments.Row({row.simulator!r}, {row.num_envs}), "
            f"0.4, {home!r})"
        )
        for row in ROWS
        if row != PEER
    }


def update_rows() -> dict[str, str]:
    off_policy = ["float32", "bfloat16"] if has_bfloat16("cpu") else ["float32"]
    return {
        f"{algorithm}, cohort of {runs}, {precision}": (
            f"updates._steps_per_second(updates.Contender('cohort', {runs}, {precision!r}), "
            f"{algorithm!r}, 'cpu')"
        )
        for algorithm in ALGORITHMS
        for precision in (["float32"] if algorithm in ON_POLICY else off_policy)
        for runs in (1, 12 if algorithm in ON_POLICY else 4)
    }


def dashboard(versions: Sequence[Version], database: str, turns: int) -> None:
    """The versions take turns at the whole benchmark. A figure is the median of its turns."""
    release, now = versions
    options = ("--scale", "1", "--database", database)
    tables = [
        [
            # 0.2.0's can time out while it waits for a page's figures.
            _dashboard_rows(release, ("-c", _RELEASE_DASHBOARD, *options), tries=3),
            _dashboard_rows(now, ("-m", "benchmarks.dashboard", *options), tries=1),
        ]
        for _ in range(turns)
    ]
    print(f"| Measure, on {database} | Release | Now |\n|---|--:|--:|")
    for row in tables[0][-1]:
        cells = (_median_cell([table[row] for table in own]) for own in zip(*tables, strict=True))
        print(f"| {row} | {' | '.join(cells)} |", flush=True)


def _dashboard_rows(version: Version, arguments: Sequence[str], tries: int) -> dict[str, str]:
    for _ in range(tries):
        table = (process := version.start(*arguments)).communicate()[0]
        if not process.returncode:
            print(table, file=sys.stderr)  # so that the spread between turns can be seen
            return dict(re.findall(r"^\| (.+) \| (.+) \|$", table, re.MULTILINE)[1:])
    raise RuntimeError(f"the dashboard benchmark failed in {version.folder}")


def _median_cell(cells: Sequence[str]) -> str:
    """Of cells such as `0.57 / 0.76`, figure by figure."""
    figures = zip(*(cell.split(" / ") for cell in cells), strict=True)
    ordered = (sorted(own, key=lambda text: float(text.replace(",", ""))) for own in figures)
    return " / ".join(own[len(own) // 2] for own in ordered)


def time_to_reward(versions: Sequence[Version], folder: Path) -> None:
    """Each version's whole `mifi run` on one core, with no kernel compiled yet."""
    (short := folder / "short.yaml").write_text(SHORT_TUNED)
    print("| Version | Wall time (s) | Reward in BlueSky |\n|---|--:|--:|")
    for name, version, spec in zip(("Release", "Now"), versions, ("tuned", short), strict=True):
        cold = {"NUMBA_CACHE_DIR": str(folder / f"{name}-kernels")}
        with _calculator(Version(version.folder, version.environment | cold)) as calculate:
            arguments = f"{str(spec)!r}, {str(folder / name)!r}"
            seconds = calculate(f"(done := processes.timed_run({arguments}))[0]")
            reward = calculate("done[1]['cells'][0]['eval_reward']['mean']")
        print(f"| {name} | {seconds:.0f} | {reward:.2f} |", flush=True)


def main() -> None:
    parts = ["environments", "updates", "sqlite", "postgres", "tuned"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", choices=RELEASES, default=max(RELEASES))
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--turns", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        versions = [unpack(RELEASES[options.release], Path(folder)), Version(Path.cwd(), {})]
        for part in options.only:
            if part == "environments":
                rates(versions, environment_rows(folder), options.turns)
            elif part == "updates":
                rates(versions, update_rows(), options.turns)
            elif part == "tuned":
                time_to_reward(versions, Path(folder))
            else:
                dashboard(versions, part, options.turns)
            print()


if __name__ == "__main__":
    main()
