"""The `mifi` command. Each command imports what it needs, so that `--help` is quick."""

from mifi_backend.cli.app import app


def main() -> None:
    app(prog_name="mifi")
