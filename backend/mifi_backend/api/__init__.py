"""The REST API."""

from mifi_backend.api.app import create_app
from mifi_backend.api.server import running, serve

__all__ = ["create_app", "running", "serve"]
