"""Why a process ended, in words."""

import signal


def describe_exit(code: int) -> str:
    """`code` is negative for a signal, as `subprocess` gives it."""
    if code >= 0:
        return f"its process exited with code {code}"
    hint = ", perhaps for lack of memory" if -code == signal.SIGKILL else ""
    return f"its process was ended by signal {-code} ({signal.strsignal(-code)}){hint}"
