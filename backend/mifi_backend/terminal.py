"""Text from files and archives, which a terminal must show and never obey."""

import re

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def inert(text: str) -> str:
    """With control characters but tab and newline spelt out, in a way that keeps JSON valid."""
    return _CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def show(text: str) -> None:
    """Print a result to stdout."""
    print(inert(text))
