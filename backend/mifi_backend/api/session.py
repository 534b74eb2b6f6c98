"""The routes that need no token: health, and signing in."""

from typing import Literal

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel

from mifi_backend.api.access import Access
from mifi_backend.api.dependencies import Reader
from mifi_backend.results.rows import check_store
from mifi_backend.store.reserve import full_disk_reason

router = APIRouter(tags=["server"])


class Health(BaseModel):
    status: Literal["ok", "disk_full"]


class Login(BaseModel):
    token: str


@router.get("/health")
def get_health(connection: Reader) -> Health:
    """200 when the store answers. On a full disk it does, so that a study can be deleted."""
    check_store(connection)
    return Health(status="disk_full" if full_disk_reason(connection) else "ok")


@router.post("/login", status_code=204)
async def log_in(login: Login, request: Request, response: Response) -> None:
    """Trade the token for a browser's cookie."""
    access: Access = request.app.state.access
    if not access.accepts(login.token):
        raise HTTPException(401, "That is not this server's token.")
    access.sign_in(request, response)


@router.get("/login", status_code=303, response_class=RedirectResponse)
async def follow_login_link(request: Request, token: str = "") -> Response:
    """Go to the dashboard, which asks for the token unless this is the right one."""
    access: Access = request.app.state.access
    response = RedirectResponse("/", 303)
    if access.accepts(token):
        access.sign_in(request, response)
    return response
