"""The dashboard: pages rendered from the same results as the API gives."""

from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse

from mifi_backend.pages.rendering import page


def mount_pages(app: FastAPI) -> None:
    # Imported here because the routes use the API's dependencies, and its guard the pages below.
    from mifi_backend.pages import (
        assets,
        importing,
        lab,
        launch,
        replays,
        report,
        simulators,
        stress,
        study,
        traffic,
    )

    for module in (
        *(assets, lab, launch, importing, simulators),
        *(study, replays, stress, traffic, report),
    ):
        app.include_router(module.router, include_in_schema=False)


def sign_in_page(request: Request, problem: str = "") -> HTMLResponse:
    return page(request, "sign_in.html", HTTPStatus.UNAUTHORIZED, problem=problem)


def error_page(request: Request, status: int, message: str) -> HTMLResponse:
    heading = HTTPStatus(status).phrase.capitalize()
    return page(request, "error.html", status, heading=heading, message=message)
