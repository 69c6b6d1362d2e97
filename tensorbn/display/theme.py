"""Colours.

No text lies on the page's own background, and lines are of a middle grey, so either theme is
legible on a page of the other.
"""

from typing import Literal, TypeAlias

Theme: TypeAlias = Literal["auto", "light", "dark"]

_RULES = {
    "text": ("fill:{}", "#1c2430", "#e8edf4"),
    ".muted": ("fill:{}", "#525e70", "#aab5c5"),
    ".card": ("fill:{};stroke:{}", "#ffffff #b4bfce", "#1b222d #4d5a6d"),
    ".chance": ("fill:{};stroke:{}", "#e9f1fc #7c9cc9", "#223550 #587db0"),
    ".observed": ("fill:{};stroke:{}", "#ffe8b8 #d18a12", "#57400f #e0a537"),
    ".intervened": ("fill:{};stroke:{}", "#fde0dc #cf5545", "#5a2821 #e0796a"),
    ".decision": ("fill:{};stroke:{}", "#dcf3e4 #3f9a66", "#1b4430 #4fb07a"),
    ".utility": ("fill:{};stroke:{}", "#f3e4fa #a266c2", "#432a54 #b27fd0"),
    ".heading": ("fill:{}", "#eef2f7", "#283140"),
    ".track": ("fill:{}", "#e8ecf2", "#2e3848"),
    ".bar": ("fill:{}", "#3b7ddd", "#5b9bf5"),
    ".seen": ("fill:{}", "#e39a1c", "#eab045"),
    ".shade": ("fill:{}", "#7db1f5", "#2c62ad"),
    ".loss": ("fill:{}", "#f4a08f", "#a04434"),
    ".rule": ("fill:none;stroke:{}", "#dde3ec", "#364153"),
    ".curve": ("fill:none;stroke-width:2;stroke-linejoin:round;stroke:{}", "#3b7ddd", "#5b9bf5"),
    ".arc": ("fill:none;stroke-width:1.3;stroke:{}", "#778396", "#8793a6"),
    ".solid": ("fill:{}", "#778396", "#8793a6"),
    ".outline": ("fill:none", "", ""),
    ".strong": ("font-weight:600", "", ""),
    ".dashed": ("stroke-dasharray:6 4", "", ""),
    ".dotted": ("stroke-dasharray:1.5 3.5;stroke-linecap:round", "", ""),
    ".faint": ("opacity:.45", "", ""),
}
"""By selector: the declarations, then their colours in the light and in the dark."""


def stylesheet(theme: Theme) -> str:
    """Rules for the class `tbn-THEME` alone, as a page may hold the picture inline."""

    def rules(dark: bool) -> str:
        return "".join(
            f".tbn-{theme} {selector}{{{rule.format(*colours[dark].split())}}}"
            for selector, (rule, *colours) in _RULES.items()
        )

    if theme == "auto":
        return f"{rules(False)}@media(prefers-color-scheme:dark){{{rules(True)}}}"
    return rules(theme == "dark")
