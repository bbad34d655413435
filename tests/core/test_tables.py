import csv
import io

import pytest

from sslbench.core import tables


def test_csv_cells_are_never_formulas_and_numbers_keep_their_digits():
    row = ["=1+1", " @x", "-x", 'a,"b"\nc', -0.1 - 0.2, None]
    header, cells = csv.reader(io.StringIO(tables.render(["+h", *"abcde"], [row], "csv")))
    assert header[0] == "'+h"
    assert cells == ["'=1+1", "' @x", "'-x", 'a,"b"\nc', "-0.30000000000000004", ""]


@pytest.mark.parametrize(
    ("format", "text", "shown"),
    [
        ("latex", "a_b & 50%", r"a\_b \& 50\%"),
        ("latex", r"\input{x}", r"\textbackslash{}input\{x\}"),
        ("latex", "[1cm] 5°", r"{[}1cm{]} 5\textdegree{}"),
        ("markdown", "<script>", r"\<script\>"),
        ("markdown", "a|b\n*c*", r"a\|b \*c\*"),
        ("markdown", "[x](javascript:y)", r"[x\](javascript:y)"),
        ("text", "\x1b[2Jx\ny", "[2Jx y"),
        ("text", "007", "007"),
    ],
)
def test_text_stays_text_in_cells_and_headers(format, text, shown):
    assert tables.render([text], [[text]], format).count(shown) == 2


def test_figures_are_aligned_to_the_right():
    lines = tables.render(["Model", "MAE"], [["a", "1.50"], ["b", 12.25], ["c", None]]).splitlines()
    assert lines[2:] == ["a         1.50", "b        12.25", "c            –"]


@pytest.mark.parametrize("format", tables.FORMATS)
def test_a_table_may_be_empty(format):
    assert "Model" in tables.render(["Model"], [], format)
