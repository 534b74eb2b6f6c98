"""From the joules that attempts have booked to kWh and CO₂."""

from collections.abc import Iterable, Sequence
from math import fsum
from statistics import fmean

from mifi_backend.energy_factors import EnergyFactors
from mifi_backend.results.energy_models import AlonePower, Amount, Source, Used
from mifi_backend.store.energy_tables import EnergyUse

JOULES_PER_KWH = 3.6e6

Parts = Sequence[tuple[EnergyUse, float]]
"""Each is an attempt's use, and the share of it that counts."""


def used_by(parts: Parts) -> Used | None:
    if not parts:
        return None

    def kwh(*names: str) -> float:
        return fsum(_kwh(use, share * sum(getattr(use, n) for n in names)) for use, share in parts)

    whole, co2_grams = _totals(parts)
    rapl, nvml = kwh("rapl_joules"), kwh("nvml_joules")
    estimated = kwh("estimated_cpu_joules", "estimated_gpu_joules")
    return Used(
        kwh=whole,
        co2_grams=co2_grams,
        source=_source(rapl + nvml, estimated),
        rapl_kwh=rapl,
        nvml_kwh=nvml,
        estimated_kwh=estimated,
        core_seconds=fsum(use.core_seconds * share for use, share in parts),
        gpu_seconds=fsum(use.gpu_seconds * share for use, share in parts),
    )


def mean_used(runs: Iterable[Parts]) -> Amount | None:
    """Over those that have a record."""
    if not (totals := [_totals(parts) for parts in runs if parts]):
        return None
    kwh, co2_grams = map(fmean, zip(*totals, strict=True))
    return Amount(kwh=kwh, co2_grams=co2_grams)


def _totals(parts: Parts) -> tuple[float, float]:
    """The kWh, and the grams of CO₂."""
    kwh = [_kwh(use, share * (use.cpu_joules + use.gpu_joules)) for use, share in parts]
    grids = (use.grid_grams_per_kwh for use, _ in parts)
    return fsum(kwh), fsum(own * grid for own, grid in zip(kwh, grids, strict=True))


def _kwh(use: EnergyUse, joules: float) -> float:
    return joules * use.pue / JOULES_PER_KWH


def factors_of(uses: Iterable[EnergyUse]) -> list[EnergyFactors]:
    names = EnergyFactors.model_fields
    distinct = sorted({tuple(getattr(use, name) for name in names) for use in uses})
    return [EnergyFactors(**dict(zip(names, own, strict=True))) for own in distinct]


def _source(measured: float, estimated: float) -> Source:
    return "estimated" if not measured else "partly measured" if estimated else "measured"


def mean_power(uses: Sequence[EnergyUse]) -> AlonePower | None:
    """A busy core for each thread, and a whole card if they had one, as these attempts drew.

    One power serves a whole study, or the luck of its jobs would show as a difference of splits.
    """
    used = used_by([(use, 1) for use in uses])
    if not (used and used.core_seconds and used.kwh):
        return None
    cpu_joules, gpu_joules = fsum(u.cpu_joules for u in uses), fsum(u.gpu_joules for u in uses)
    return AlonePower(
        cpu_watts=fsum(use.cpu_joules * use.threads for use in uses) / used.core_seconds,
        gpu_watts=gpu_joules / used.gpu_seconds if used.gpu_seconds else 0,
        source=used.source,
        pue=used.kwh * JOULES_PER_KWH / (cpu_joules + gpu_joules),
        grid_grams_per_kwh=used.co2_grams / used.kwh,
    )


def default_power(on_gpu: bool) -> AlonePower:
    """For a study without a record. It ignores the settings, which may change."""
    factors = EnergyFactors()
    return AlonePower(
        cpu_watts=factors.core_watts,
        gpu_watts=factors.gpu_watts * on_gpu,
        source="estimated",
        pue=factors.pue,
        grid_grams_per_kwh=factors.grid_grams_per_kwh,
    )


def drawn(power: AlonePower | None, seconds: float | None) -> Amount | None:
    if power is None or seconds is None:
        return None
    kwh = seconds * (power.cpu_watts + power.gpu_watts) * power.pue / JOULES_PER_KWH
    return Amount(kwh=kwh, co2_grams=kwh * power.grid_grams_per_kwh)
