"""The `mifi` command. Each command imports what it needs, so that `--help` is quick."""

from mifi_backend.cli.app import app
from mifi_backend.startup import collect_garbage_less_often


def main() -> None:
    collect_garbage_less_often()
    app(prog_name="mifi")
