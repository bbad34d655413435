"""What all HTML pages share. A page is one file: it fetches nothing and escapes all text."""

import base64
import io
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np
from markupsafe import Markup

from sslbench import __version__
from sslbench.core import tables

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which people with any colour vision can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#444444")
_STYLE: dict[Any, Any] = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": "#e8eaed",
    "font.size": 9,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3 fonts
    "svg.fonttype": "none",  # text stays text, in the browser's fonts
    "text.parse_math": False,  # a $ in a user's name is not a formula
}


@cache
def _environment(package: str) -> jinja2.Environment:
    loaders = [jinja2.PackageLoader(name) for name in (package, "sslbench.reports")]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["version"] = __version__
    return environment


def render(template: str, package: str = "sslbench.reports", /, **values: Any) -> str:
    """Fill a template from `package`'s ``templates`` folder. It may extend ``base.html``."""
    return _with_font(_environment(package).get_template(template).render(values))


@contextmanager
def figure(width_in: float = 4.2, height_in: float = 3.0) -> Iterator["Figure"]:
    """A figure in the pages' style. Draw it, and call `svg` or ``savefig``, inside the block."""
    from matplotlib import rcsetup, style

    from sslbench.reports.fonts import LegibleFigure

    colours = {"axes.prop_cycle": rcsetup.cycler(color=COLOURS)}
    with style.context(["default", _STYLE | colours]):
        yield LegibleFigure((width_in, height_in), layout="constrained")


def shortened(names: Sequence[str], width: int) -> list[str]:
    """Names cut in the middle to about `width` Latin letters. Those left alike are numbered."""
    cut = [_cut(tables.plain(name), width) for name in names]
    return [
        f"{name} ({cut[: place + 1].count(name)})" if cut.count(name) > 1 else name
        for place, name in enumerate(cut)
    ]


def text_width(text: str) -> int:
    """Its width in Latin letters. A Japanese letter is as wide as two."""
    return len(text) + sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)


def _cut(name: str, width: int) -> str:
    if text_width(name) <= width:
        return name
    half = max(1, (width - 1) * len(name) // text_width(name) // 2)
    return f"{name[:half]}…{name[-half:]}"


def svg(drawing: "Figure", description: str) -> Markup:
    """A figure as an inline image. `description` is what a screen reader says."""
    from matplotlib import rc_context

    text = io.StringIO()
    with rc_context({"svg.hashsalt": description}):  # the same figure gives the same page
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        drawing.savefig(text, format="svg", metadata=metadata, transparent=True)
    rest = _with_font(text.getvalue().partition("<svg ")[2])
    return Markup('<svg role="img" aria-label="{}" ').format(description) + Markup(rest)


def _with_font(markup: str) -> str:
    """A page or an SVG image, carrying the shapes of its Japanese letters if it has any."""
    wide = {letter for letter in set(markup) if unicodedata.east_asian_width(letter) in "WFH"}
    if not wide:
        return markup
    from sslbench.reports.fonts import font_face

    # First in each list: Chromium keeps the boxes that it drew while a later font was loading.
    in_images = "text { font-family: Names, sans-serif !important; }"
    return markup.replace("</style>", f"{font_face(wide)} {in_images}</style>", 1)


def audio_tag(audio: np.ndarray, sample_rate: int, description: str) -> Markup:
    """A player for the first two channels of (channel, sample) audio, turned up by one gain."""
    import soundfile

    pair, sound = audio[:2], io.BytesIO()
    gain = 0.7 / max(float(np.abs(pair).max()), 1e-9)
    soundfile.write(sound, gain * pair.T, sample_rate, "PCM_16", format="WAV")
    return Markup('<audio controls aria-label="{}" src="data:audio/wav;base64,{}"></audio>').format(
        description, base64.b64encode(sound.getvalue()).decode()
    )
