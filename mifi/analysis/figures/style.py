"""Colours. For colour-blind readers, scales are ordered in lightness and marks differ in shape."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from zlib import crc32

from mifi.analysis.figures.options import ThemeName

FONT = "system-ui, -apple-system, 'Segoe UI', Roboto, Helvetica, Arial, sans-serif"

# Okabe and Ito's palette, warm for on-policy algorithms.
ALGORITHM_COLOURS: Mapping[str, str] = {
    "A2C": "#E69F00",
    "PPO": "#D55E00",
    "DDPG": "#CC79A7",
    "SAC": "#0072B2",
    "TD3": "#009E73",
}
ALGORITHM_SYMBOLS: Mapping[str, str] = {
    "A2C": "triangle-up",
    "PPO": "triangle-down",
    "DDPG": "square",
    "SAC": "circle",
    "TD3": "diamond",
}
OTHER_SYMBOLS = ("star", "cross", "x", "pentagon", "hexagram")
_USUAL_OTHERS = ("TQC", "CROSSQ", "TRPO", "QRDQN", "DQN")
"""Those of sb3-contrib and SB3 that a plug-in or a log most often brings. No two look alike."""
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "triangle-down", "cross", "x", "star")
DASHES = ("solid", "7px,4px", "2px,3px", "9px,3px,2px,3px", "14px,6px", "9px,3px,2px,3px,2px,3px")


@dataclass(frozen=True)
class Theme:
    """The colours of the figures on a light or a dark page."""

    text: str
    muted: str
    axis: str
    grid: str
    surface: str
    """The background that the colours are chosen for."""
    algorithms: Mapping[str, str]
    other_algorithms: Sequence[str]
    modes: Mapping[str, str]
    lofi_scale: Sequence[str]
    sequential: Sequence[str]
    modelled: Sequence[str]
    """Greys, for what was not measured."""
    diverging: Sequence[str]
    """From worse to better."""
    studies: Sequence[str]

    def lofi(self, lofi_percent: float) -> str:
        """Give a split's colour on the LoFi scale, or the muted one if the split is unknown."""
        return on_scale(self.lofi_scale, lofi_percent / 100) if lofi_percent >= 0 else self.muted

    def algorithm(self, name: str) -> str:
        """An algorithm of a plug-in or a log gets a colour by its name."""
        return self.algorithms.get(name) or self.other_algorithms[_place_of_other(name)]


def algorithm_symbol(name: str) -> str:
    """The mark that goes with its colour."""
    return ALGORITHM_SYMBOLS.get(name) or OTHER_SYMBOLS[_place_of_other(name)]


def _place_of_other(name: str) -> int:
    if name in _USUAL_OTHERS:
        return _USUAL_OTHERS.index(name)
    return crc32(name.encode()) % len(OTHER_SYMBOLS)


THEMES: Mapping[ThemeName, Theme] = {
    "light": Theme(
        text="#1f2630",
        muted="#5a6472",
        axis="#8a93a0",
        grid="#e9ecf0",
        surface="#ffffff",
        algorithms=ALGORITHM_COLOURS,
        other_algorithms=("#882255", "#332288", "#999933", "#4a9fd0", "#555555"),
        modes={"hierarchy": "#0072B2", "hifi_only": "#D55E00"},
        lofi_scale=("#101a63", "#5b2bb5", "#a82a9c", "#dc4f6b", "#f2823a", "#e8b10c"),
        sequential=("#f2f8f6", "#bfe3dc", "#6bbcc4", "#2b7fae", "#173f78"),
        modelled=("#f3f4f6", "#4b535e"),
        diverging=("#a8430b", "#f0a868", "#f4f4f2", "#86b8d9", "#17568f"),
        studies=("#332288", "#44aa99", "#cc6677", "#999933", "#882255", "#4a9fd0"),
    ),
    "dark": Theme(
        text="#e4e9f0",
        muted="#9aa5b3",
        axis="#667180",
        grid="#272e38",
        surface="#161b22",
        algorithms={**ALGORITHM_COLOURS, "SAC": "#56B4E9"},
        other_algorithms=("#ffaabb", "#9d8df1", "#eedd88", "#aaeedd", "#bbbbbb"),
        modes={"hierarchy": "#56B4E9", "hifi_only": "#E69F00"},
        lofi_scale=("#4f74f5", "#a56cf0", "#e86bbd", "#ff8f7d", "#ffbc4f", "#f2f05a"),
        sequential=("#1d2836", "#1f4a6e", "#2a7b9b", "#5fb4bb", "#c2e8dd"),
        modelled=("#272d36", "#c3c9d2"),
        diverging=("#f5a55f", "#96552a", "#272d36", "#2d6591", "#86c5f0"),
        studies=("#9d8df1", "#44bb99", "#ee8866", "#eedd88", "#ffaabb", "#99ddff"),
    ),
}


def _channels(colour: str) -> bytes:
    return bytes.fromhex(colour.removeprefix("#"))


def on_scale(scale: Sequence[str], position: float) -> str:
    """The colour at a position from 0 to 1, mixed as Plotly mixes it."""
    place = position * (len(scale) - 1)
    index = min(int(place), len(scale) - 2)
    pairs = zip(_channels(scale[index]), _channels(scale[index + 1]), strict=True)
    return "#" + bytes(round(a + (b - a) * (place - index)) for a, b in pairs).hex()


def translucent(colour: str, opacity: float) -> str:
    """Give a colour an opacity, as a CSS `rgba` value."""
    return "rgba({},{},{},{})".format(*_channels(colour), opacity)


def ink_on(colour: str) -> str:
    """Black or white, whichever has more contrast by WCAG's measure. That is always over 4.5."""
    red, green, blue = (
        c / 255 / 12.92 if c <= 10 else ((c / 255 + 0.055) / 1.055) ** 2.4
        for c in _channels(colour)
    )
    return "#000000" if 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.179 else "#ffffff"
