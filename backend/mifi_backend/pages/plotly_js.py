"""The part of the `plotly` package's plotly.js that our figures need.

Three quarters of that file is maps, 3-D and other kinds of trace, which a browser takes over a
second to parse. The file is a row of modules, each a function that runs when another first calls
it, so those that nothing calls can be left out.
"""

import re
from collections.abc import Iterator
from importlib.resources import files

TRACE_TYPES = ("heatmap",)
"""Besides scatter, which is part of the core."""
TESTED_VERSION = "4.4.0"
_COMPILE_WHILE_DOWNLOADING = "//# allFunctionsCalledOnLoad"  # V8 then does so on another thread

# How this version is laid out. `K` wraps a CommonJS module, and `La` an ES module.
_OPENING = '"use strict";var Plotly=(()=>{'
_MODULE_START = re.compile(r";var ([\w$]+)=K\([\w$(),]+=>\{")
_ES_MODULE = re.compile(r"=La\(\(\)=>")
_LAST_NAME = re.compile(r"[\w$]+$")
_CALL = re.compile(r"(?<![\w$])([\w$]{2,3})\(\)")
_ENTRY = re.compile(r"var [\w$]+=(?P<core>[\w$]+)\(\);.*?\}\)\(\);(?P<licences>.*\*/)", re.DOTALL)


def plotly_js() -> bytes:
    """The whole file, if it is of a version that the tests have not seen cut."""
    whole = (files("plotly") / "package_data" / "plotly.min.js").read_bytes()
    if f"plotly.js v{TESTED_VERSION}\n".encode() not in whole[:100]:
        return whole
    return _needed_part(whole.decode()).encode()


def _needed_part(whole: str) -> str:
    wrapper, _, body = whole.partition(_OPENING)
    helpers, *modules, last = _split(body)
    entry = _ENTRY.search(last)
    assert entry
    traces = [
        next(_names(module))
        for module in modules
        if any(f'moduleType:"trace",name:"{name}"' in module for name in TRACE_TYPES)
    ]
    registered = ",".join(f"{name}()" for name in traces)
    start = f";window.Plotly={entry['core']}();window.Plotly.register([{registered}])"
    code = "".join([helpers, *_called_from(start, modules), start])
    banner = wrapper[: wrapper.index("*/") + 2]
    script = f'(function(){{"use strict";{code}}})();'
    return "\n".join([_COMPILE_WHILE_DOWNLOADING, banner, script, entry["licences"]])


def _split(body: str) -> list[str]:
    """At each CommonJS module. ES modules have no clear start, and stay with the one before."""
    cuts = [match.start() for match in _MODULE_START.finditer(body)]
    return [body[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]


def _names(module: str) -> Iterator[str]:
    yield module.removeprefix(";var ").partition("=")[0]
    for match in _ES_MODULE.finditer(module):
        yield from _LAST_NAME.findall(module[match.start() - 5 : match.start()])


def _called_from(start: str, modules: list[str]) -> list[str]:
    places = {name: place for place, module in enumerate(modules) for name in _names(module)}
    needed: set[int] = set()
    unread = [start]
    while unread:
        called = {places[name] for name in _CALL.findall(unread.pop()) if name in places}
        unread += [modules[place] for place in called - needed]
        needed |= called
    return [modules[place] for place in sorted(needed)]
