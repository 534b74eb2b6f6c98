"""The `mifi` command. Each command imports what it needs, so that `--help` is quick."""

import atexit
import gc
import io
import sys

from mifi_backend.cli.app import app
from mifi_backend.startup import collect_garbage_less_often


def main() -> None:
    collect_garbage_less_often()
    atexit.register(gc.freeze)  # or Python scans every module for garbage as it exits
    if isinstance(sys.stdout, io.TextIOWrapper):  # the locale's encoding may have no minus sign
        sys.stdout.reconfigure(encoding="utf-8")
    app(prog_name="mifi")
