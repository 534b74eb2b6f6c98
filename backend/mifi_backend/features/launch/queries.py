"""Specs before they are launched."""

from sqlalchemy import Connection

from mifi.analysis import hifi_steps
from mifi.spec import PRESETS, LaunchSpec, StudySpec, parse_spec, write_text
from mifi_backend.features.studies.estimates import estimate
from mifi_backend.results.models import Preset, Preview, Split
from mifi_backend.settings import Settings
from mifi_backend.store.scenario_sets import with_stored_sets


def list_presets() -> list[Preset]:
    return [
        Preset(name=name, description=description, spec=parse_spec({"preset": name}))
        for name, description in PRESETS.items()
    ]


def preview(connection: Connection, settings: Settings, spec: LaunchSpec) -> Preview:
    spec = with_stored_sets(connection, spec)
    trained = spec.curriculum
    return Preview(
        spec=spec,
        yaml=write_text(spec.essentials()),
        runs=len(spec.runs()),
        budget_steps=None if trained is None else trained.budget_steps,
        episodes=spec.episodes,
        splits=_splits(trained) if trained and spec.has_cells else [],
        estimate=estimate(connection, settings, spec),
    )


def _splits(spec: StudySpec) -> list[Split]:
    high = {percent: hifi_steps(spec, percent) for percent in spec.lofi_percent}
    return [
        Split(lofi_percent=percent, lofi_steps=spec.budget_steps - steps, hifi_steps=steps)
        for percent, steps in high.items()
    ]
