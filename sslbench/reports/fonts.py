"""Fonts for users' names. Matplotlib's own has no Japanese, and neither have many servers."""

import base64
import io
import logging
import re
import warnings
from collections.abc import Callable
from functools import cache
from importlib import metadata
from typing import Any

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

log = logging.getLogger(__name__)

_OWN_FAMILY = "DejaVu Sans"
# IPAexGothic. Its package is not imported, as that would change the user's own plots.
_JAPANESE = str(
    metadata.distribution("matplotlib-fontja").locate_file("matplotlib_fontja/fonts/ipaexg.ttf")
)


class LegibleFigure(Figure):
    """A figure that is saved with no empty box in place of a letter."""

    def savefig(self, fname: Any, **options: Any) -> None:
        """Save it in the ``format`` given. SVG keeps text as text, for the reader's own fonts."""
        if options["format"] == "svg":
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
                super().savefig(fname, **options)
        else:
            self._choose_fonts()
            super().savefig(fname, **options)

    def _choose_fonts(self) -> None:
        """Draw with any installed font that has the letters, and number the words that none has."""
        texts = self.findobj(Text)
        letters = {letter for text in texts for letter in text.get_text()} - {"\n"}
        families, lacking = _families(frozenset(letters))
        for text in texts:
            text.set_fontfamily(families)
        if not lacking:
            return
        marks: dict[str, str] = {}
        word = re.compile(f"[{re.escape(''.join(lacking))}]+")

        def mark(found: re.Match[str]) -> str:
            return marks.setdefault(found[0], f"[{len(marks) + 1}]")

        self._reword(lambda text: word.sub(mark, text))
        log.warning(
            "No installed font can draw some names, so a figure shows %s. Install a font that "
            "can, such as one of the Noto fonts, or save the figure as SVG.",
            ", ".join(f"{number} for {name!r}" for name, number in marks.items()),
        )

    def _reword(self, change: Callable[[str], str]) -> None:
        # An axis writes its labels anew at each drawing, so they are changed through it.
        for axis in [axis for axes in self.axes for axis in (axes.xaxis, axes.yaxis)]:
            labels = [label.get_text() for label in axis.get_ticklabels()]
            if (changed := list(map(change, labels))) != labels:
                axis.set_ticks(axis.get_ticklocs(), changed)
        for text in self.findobj(Text):
            text.set_text(change(text.get_text()))


def font_face(letters: set[str]) -> str:
    """CSS that carries those of `letters` that the Japanese font has, as the family "Names"."""
    from fontTools import subset, ttLib

    font, packed = ttLib.TTFont(_JAPANESE, recalcTimestamp=False), io.BytesIO()
    codes = sorted(set(map(ord, letters)) & set(font.getBestCmap()))
    if not codes:
        return ""
    cutter = subset.Subsetter()
    cutter.populate(unicodes=codes)
    cutter.subset(font)
    font.save(packed)
    source = f"url(data:font/ttf;base64,{base64.b64encode(packed.getvalue()).decode()})"
    covered = ",".join(f"U+{code:X}" for code in codes)
    return f"@font-face {{ font-family: Names; src: {source}; unicode-range: {covered}; }}"


@cache
def _families(letters: frozenset[str]) -> tuple[list[str], frozenset[str]]:
    """The font families that draw `letters` between them, and the letters that none draws."""
    families = [_OWN_FAMILY]
    lacking = _lacking(FT2Font(font_manager.findfont(_OWN_FAMILY)), letters)
    if not lacking:
        return families, lacking
    # The system is asked, as Matplotlib's own list misses fonts that were installed after it.
    for path in [_JAPANESE, *sorted(font_manager.findSystemFonts())]:
        try:
            font = FT2Font(path)
            left = _lacking(font, lacking)
            if left != lacking and "LastResort" not in font.family_name:  # macOS's font of boxes
                font_manager.fontManager.addfont(path)
                families, lacking = [*families, font.family_name], left
        except (OSError, RuntimeError):  # a damaged font, or one of bitmaps
            continue
    return families, lacking


def _lacking(font: FT2Font, letters: frozenset[str]) -> frozenset[str]:
    return frozenset(letter for letter in letters if not font.get_char_index(ord(letter)))
