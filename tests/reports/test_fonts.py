import base64
import io
import warnings
from importlib import resources

import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from fontTools.ttLib import TTFont
from matplotlib import font_manager

from sslbench.reports import fonts, pages


@pytest.fixture
def installed(monkeypatch):
    """The paths of the system's fonts: none, until a test adds one."""
    paths = []
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: paths)
    monkeypatch.setattr(font_manager.fontManager, "ttflist", [*font_manager.fontManager.ttflist])
    fonts._families.cache_clear()
    yield paths
    fonts._families.cache_clear()


def toy_font(path, letters):
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    pen.lineTo((500, 800))
    pen.lineTo((900, 0))
    pen.closePath()
    glyphs = dict.fromkeys([".notdef", "peak"], pen.glyph())
    font = FontBuilder(1000)
    font.setupGlyphOrder(list(glyphs))
    font.setupCharacterMap({ord(letter): "peak" for letter in letters})
    font.setupGlyf(glyphs)
    font.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "Toy", "styleName": "Regular", "psName": "Toy"})
    font.setupOS2(usWeightClass=400)
    font.setupPost()
    font.save(path)
    return str(path)


def saved_texts(format):
    with pages.figure() as drawing, warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        axes = drawing.subplots()
        axes.set_xticks([0, 1], ["拍手", "박수 2"])
        axes.set_title("拍手.wav")
        drawing.savefig(io.BytesIO(), format=format)
        return [text.get_text() for text in [axes.title, *axes.get_xticklabels()]]


@pytest.mark.parametrize("format", ["png", "pdf"])
def test_japanese_is_drawn_and_words_that_no_font_has_are_numbered(installed, caplog, format):
    assert saved_texts(format) == ["拍手.wav", "拍手", "[1] 2"]
    assert "shows [1] for '박수'." in caplog.text


@pytest.mark.parametrize("format", ["png", "pdf"])
def test_an_installed_font_is_used(installed, tmp_path, format):
    (tmp_path / "broken.ttf").write_text("no font")
    installed += [str(tmp_path / "broken.ttf"), toy_font(tmp_path / "toy.ttf", "박수")]
    assert saved_texts(format) == ["拍手.wav", "拍手", "박수 2"]


def test_svg_keeps_every_letter(installed):
    assert saved_texts("svg") == ["拍手.wav", "拍手", "박수 2"]


def test_an_image_carries_its_own_japanese_letters_and_no_others():
    with pages.figure() as drawing:
        assert "@font-face" not in pages.svg(drawing, "clap")
        drawing.suptitle("拍手 at 30°")
        packed = pages.svg(drawing, "clap").split("base64,")[1].split(")")[0]
    assert set(TTFont(io.BytesIO(base64.b64decode(packed))).getBestCmap()) == set(map(ord, "拍手"))


def test_long_names_are_cut_and_stay_apart():
    names = ["clap", "a long recording 1", "a long recording 2", "とても長い録音の名前です"]
    assert pages.shortened(names, 11) == ["clap", "a lon…ing 1", "a lon…ing 2", "とて…です"]
    alike = ["speech of men, loud", "speech of women, loud"]
    assert pages.shortened(alike, 9) == ["spee…loud (1)", "spee…loud (2)"]


def test_a_browser_draws_a_name_that_is_all_japanese(page, tmp_path):
    name = "拍手の音"
    with pages.figure() as drawing:
        drawing.suptitle(name, fontsize=10)
        image = pages.svg(drawing, "clap")
    style = resources.files("sslbench.reports").joinpath("templates/style.css").read_text()
    markup = f"<meta charset='utf-8'><style>{style}</style>{image}<p><span>{name}</span></p>"
    (tmp_path / "page.html").write_text(pages._with_font(markup), encoding="utf-8")
    page.goto((tmp_path / "page.html").as_uri())
    page.evaluate("document.fonts.ready")
    # Japanese letters are square, and the boxes that stand for missing ones are narrow.
    assert page.locator("span").bounding_box()["width"] == pytest.approx(4 * 16, abs=1)
    width = page.locator("text").evaluate("text => text.getComputedTextLength()")
    assert width == pytest.approx(4 * 10, abs=1)
