"""What the OpenAPI document says beyond the routes' signatures."""

from typing import Any

from fastapi import FastAPI

from mifi.spec import PRESETS
from mifi.spec.kinds import KINDS

_SPEC = {"schema": {"$ref": "#/components/schemas/SpecRequest"}, "example": {"preset": "demo"}}
SPEC_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/json": _SPEC, "application/yaml": _SPEC},
    }
}


def with_preset(spec_schema: dict[str, Any]) -> dict[str, Any]:
    preset = {"enum": list(PRESETS), "description": "A preset to lay the other keys over."}
    return spec_schema | {"properties": {"preset": preset, **spec_schema["properties"]}}


def gives(media_type: str, description: str) -> dict[int | str, dict[str, Any]]:
    """The `responses` of a route that builds its own."""
    return {200: {"description": description, "content": {media_type: {}}}}


def describe(app: FastAPI) -> None:
    generate = app.openapi

    def document() -> dict[str, Any]:
        found = generate()
        components = found["components"]
        kinds = [with_preset(components["schemas"][kind.__name__]) for kind in KINDS.values()]
        components["schemas"]["SpecRequest"] = {"title": "SpecRequest", "anyOf": kinds}
        components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        found["security"] = [{"token": []}]
        return found

    app.openapi = document  # type: ignore[method-assign]
