"""The rows and curves that a hierarchy study exports."""

from collections.abc import Callable, Iterator
from typing import Any

from sqlalchemy import Connection, Engine, Row

from mifi.formats.event_files import Point
from mifi.hierarchy.interface import Score, TeamEvaluation
from mifi_backend.results.paging import Block, Columns, pages_of
from mifi_backend.store.tables import Generation

_OF_SCORE: Columns = dict.fromkeys(Score.model_fields, float)
OF_GENERATION: Columns = {"generation": int} | _OF_SCORE


def generation_pages(engine: Engine, run: Row[Any]) -> Iterator[Block]:
    for rows in pages_of(engine, run, Generation, list(OF_GENERATION)):
        yield list(zip(*rows, strict=True))


def generation_points(engine: Engine, run: Row[Any]) -> Iterator[list[Point]]:
    tags = [f"generation/{name}" for name in _OF_SCORE]
    for rows in pages_of(engine, run, Generation, list(OF_GENERATION)):
        yield [(row[0], zip(tags, row[1:], strict=True)) for row in rows]


def evaluations(
    connection: Connection, study: Row[Any]
) -> tuple[Columns, Callable[[bytes], Block]]:
    """By noise offset. A baseline has no noisy scores."""

    def block(data: bytes) -> Block:
        team = TeamEvaluation.model_validate_json(data)
        noisy = zip(study.spec["noise_offsets"], team.noisy, strict=False)
        rows = [(offset, *dict(score).values()) for offset, score in [(None, team.score), *noisy]]
        return list(zip(*rows, strict=True))

    return {"noise_offset": float} | _OF_SCORE, block
