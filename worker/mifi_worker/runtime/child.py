"""The process that computes. It leaves the database to its worker."""

import faulthandler
import signal
import traceback

from mifi_backend.startup import collect_garbage_less_often, loading_libraries


def main() -> None:
    # A scheduler signals every process at once, and the worker decides what follows.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    faulthandler.enable()
    collect_garbage_less_often()
    with loading_libraries():
        from mifi.core.episodes import SimulatorError
        from mifi.core.errors import SpecError
        from mifi.core.plugins import PluginError
        from mifi_worker.runtime.link import Link, Raised, Returned

    link = Link()
    while True:
        call = link.calls.get()
        try:
            link.send(Returned(call.function(link, *call.arguments)))
        except (SimulatorError, SpecError, PluginError) as error:
            traceback.print_exc()
            link.send(Raised(str(error), is_mistake=True))
        except Exception as error:
            traceback.print_exc()
            link.send(Raised(f"{type(error).__name__}: {error}"))


if __name__ == "__main__":
    main()
