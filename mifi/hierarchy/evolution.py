"""One run: its LoFi agents evolve first and freeze, and then its HiFi agents evolve."""

from dataclasses import dataclass

from mifi.hierarchy import coevolution
from mifi.hierarchy.agents import HIFI_WEIGHTS, LOFI_WEIGHTS
from mifi.hierarchy.coevolution import Populations
from mifi.hierarchy.rollouts import Team, fly
from mifi.hierarchy.scenarios import Singles, Stream, draw_starts, generator, layout, varied_start
from mifi.studies.hierarchy.spec import HierarchyRun, HierarchySpec

_LOFI_STEPS = 150
"""Half as many again as the longest of the varied starts needs."""
_LOFI_STARTS, _LOFI_FINAL_STARTS = 3, 100


@dataclass(frozen=True)
class Evolution:
    """All that a run carries from one generation to the next. Its random draws need no state."""

    lofi: Singles | None
    hifi: Populations


def evolve_lofi(spec: HierarchySpec, seed: int) -> Singles:
    """(aircraft, weights): of the last generation, the members that do best over many starts."""
    airports = layout(spec.aircraft)[0]
    rules = spec.task.model_copy(update={"max_steps": _LOFI_STEPS})
    rng = generator(Stream.LOFI, seed, 0)

    def judge(weights: Singles, starts: int) -> Populations:
        """Varied starts differ so much in difficulty that all members get the same ones."""
        teams = coevolution.newborn(weights)
        for _ in range(starts):
            flights = fly(rules, airports, varied_start(spec.aircraft, rng), Team(lofi=weights))
            teams = coevolution.credit(teams, flights.fitness, flights.active_steps)
        return teams

    teams = coevolution.first_populations((spec.population, spec.aircraft, LOFI_WEIGHTS), rng)
    for _ in range(spec.lofi_generations):
        teams = coevolution.next_generation(judge(teams.weights, _LOFI_STARTS), 0, rng)
    return coevolution.best_team(judge(teams.weights, _LOFI_FINAL_STARTS), 0)


def begin(spec: HierarchySpec, run: HierarchyRun) -> Evolution:
    """Start a run: evolve its LoFi agents, if it has any, and draw its first HiFi agents."""
    shape = spec.population, spec.aircraft, HIFI_WEIGHTS
    return Evolution(
        lofi=evolve_lofi(spec, run.seed) if run.mode == "hierarchy" else None,
        hifi=coevolution.first_populations(shape, generator(Stream.HIFI, run.seed, 0)),
    )


def advance(
    spec: HierarchySpec, seed: int, generation: int, before: Evolution
) -> tuple[Evolution, Team]:
    """Fly each team of this generation, counted from 0, and breed. Also gives its best team."""
    start_rng = generator(Stream.TRAINING, seed, generation)
    starts = draw_starts(spec.aircraft, spec.task, start_rng, spec.population)
    flights = fly(
        spec.task, layout(spec.aircraft)[0], starts, Team(before.lofi, before.hifi.weights)
    )
    judged = coevolution.credit(before.hifi, flights.fitness, flights.active_steps)
    rng = generator(Stream.HIFI, seed, generation + 1)
    return (
        Evolution(before.lofi, coevolution.next_generation(judged, spec.doubt, rng)),
        Team(before.lofi, coevolution.best_team(judged, spec.doubt)),
    )
