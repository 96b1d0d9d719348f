"""Users' text in pictures, in whatever script it is."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from jaxdmon.support.wording import printable


def _families() -> Iterator[str]:
    """Those without serifs first, as Matplotlib's own is."""
    names = {font.name for font in font_manager.fontManager.ttflist if "Last" not in font.name}
    yield "DejaVu Sans"
    yield from sorted(names, key=lambda name: ("Sans" not in name, "Mono" in name, name))


@cache
def _letters(family: str) -> frozenset[int]:
    with suppress(OSError, RuntimeError, ValueError):
        file = font_manager.findfont(
            font_manager.FontProperties(family=[family]), fallback_to_default=False
        )
        return frozenset(FT2Font(file).get_charmap())
    return frozenset()


@cache
def _family_with(letter: str) -> str | None:
    return next((family for family in _families() if ord(letter) in _letters(family)), None)


def make_legible(figure: Any) -> Any:
    """Each letter gets an installed font that has it, or else is spelled as its code point."""
    for text in figure.findobj(lambda one: isinstance(one, Text) and not one.get_text().isascii()):
        lines = "\n".join(map(printable, text.get_text().split("\n")))
        families = {letter: _family_with(letter) for letter in lines if not letter.isascii()}
        lacking = {ord(one): f"U+{ord(one):04X} " for one, family in families.items() if not family}
        text.set_text(lines.translate(lacking))
        text.set_fontfamily(
            [*dict.fromkeys([*text.get_fontfamily(), *filter(None, families.values())])]
        )
    return figure
