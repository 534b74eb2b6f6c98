"""The process that computes. It leaves the database to its worker."""

import faulthandler
import signal
import sys
import traceback
from types import ModuleType

from mifi_backend.startup import collect_garbage_less_often


def _skip_unused_imports() -> None:
    """Our libraries would spend a second loading these, for features that no job uses."""
    for optional in ("torch.utils.tensorboard", "pyarrow"):  # of SB3's logger, and of pandas
        sys.modules[optional] = None  # type: ignore[assignment]
    for tool in ("openap.extra.filters", "openap.extra.statistics"):  # for recorded flights
        sys.modules[tool] = ModuleType(tool)


def main() -> None:
    # A terminal or scheduler signals every process at once, and the worker decides what follows.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    faulthandler.enable()
    collect_garbage_less_often()
    _skip_unused_imports()
    from mifi_worker.link import Link, Raised, Returned

    link = Link()
    while True:
        call = link.calls.get()
        try:
            link.send(Returned(call.function(link, *call.arguments)))
        except Exception as error:
            traceback.print_exc()
            link.send(Raised(f"{type(error).__name__}: {error}"))


if __name__ == "__main__":
    main()
