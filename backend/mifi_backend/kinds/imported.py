"""A study that was read from logs. It has cells, as a curriculum has, but no worker trains it."""

from dataclasses import replace
from functools import partial

from mifi.studies.imported.spec import FORMAT_NAMES, ImportedSpec
from mifi_backend.kinds.curriculum.kind import CURRICULUM
from mifi_backend.kinds.curriculum.text import summary_text


def _grid(spec: ImportedSpec) -> str:
    names = " and ".join(FORMAT_NAMES[name] for name in spec.formats)
    return f"{names} logs" + (f" of {', '.join(spec.algorithms)}" if spec.algorithms else "")


IMPORTED = replace(
    CURRICULUM,
    launch=None,
    evaluations=None,
    validations=None,
    grid=_grid,
    summary_text=partial(summary_text, imported=True),
    replay_view=None,
)
