"""The token that the API asks for."""

import secrets

from filelock import FileLock

from mifi_backend.privacy import make_home
from mifi_backend.settings import Settings


def chosen_token(settings: Settings) -> str:
    """`MIFI_TOKEN`, or an empty string."""
    return settings.token.get_secret_value().strip() if settings.token else ""


def lab_token(settings: Settings) -> str:
    """`MIFI_TOKEN`, or else the token kept in the home, which the first call makes."""
    if token := chosen_token(settings):
        return token
    make_home(settings.home)
    path = settings.home / "token"
    with FileLock(f"{path}.lock"):
        path.touch(0o600)
        if not path.read_text().strip():
            path.write_text(secrets.token_urlsafe(32))
        return path.read_text().strip()
