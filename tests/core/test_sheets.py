import pytest
from hypothesis import given
from hypothesis import strategies as st

from sslbench.core.errors import UserError
from sslbench.core.sheets import parse_number, read_sheet

CLEAN = [("é/a.wav", 22.5), ("b.wav", -30.0)]


@pytest.fixture
def read(tmp_path):
    def run(text, **options):
        (tmp_path / "s.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        sheet = read_sheet(tmp_path / "s.csv", ["file", "azimuth_deg"], **options)
        return [(row.cells["file"], sheet.number(row, "azimuth_deg")) for row in sheet.rows]

    return run


@pytest.mark.parametrize(
    "text",
    [
        "file,azimuth_deg\né/a.wav,22.5\nb.wav,-30",
        "file;azimuth_deg\né/a.wav;22,5\nb.wav;-30\n",
        "file\tazimuth_deg\né/a.wav\t+22,5°\nb.wav\t−30\n",
        "\ufefffile,azimuth_deg\r\né/a.wav,22.5\r\nb.wav,-30 deg\r\n",
        "file,azimuth_deg\ré/a.wav,22.5\rb.wav,–030\r",
        'Azimuth (deg) , notes, FILE \n"22,5", "one, two\nthree", é/a.wav\n-3e1,, b.wav \n',
        'sep=;\nDay 2, "the lab\n;\n\nFile;Azimuth Deg;\n;;\né/a.wav;22,5\n\nb.wav;-30;\n;\n',
        "file,azimuth_deg\né/a.wav,22.5\nfile,azimuth_deg\nb.wav,-30\n",
    ],
)
def test_sheets_as_people_save_them(read, text):
    assert read(text) == CLEAN


def test_rows_know_their_line_in_the_file(tmp_path):
    (tmp_path / "s.csv").write_text('title\na,b\n\n1,"x\ny"\n2,z\n')
    assert [row.line for row in read_sheet(tmp_path / "s.csv", ["a", "b"]).rows] == [4, 6]


def test_an_alias_counts_only_where_the_name_is_absent(read):
    aliases = {"azimuth": "azimuth_deg"}
    assert read("file,azimuth\na,1", aliases=aliases) == [("a", 1)]
    assert read("file,azimuth,azimuth_deg\na,1,2", aliases=aliases) == [("a", 2)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("file,azimuth_deg\n", "no rows"),
        ("file,azimuth_rad\na,1", "no column azimuth_deg.*Did you mean 'azimuth_deg'"),
        ("file,azimuth_deg\na,22,5", "line 2: found 3 cells"),
        ("file,azimuth_deg,kind,\na,1,clap,\nb,22,5,clap,", "line 3: found 5 cells"),
        ("file,azimuth_deg,Azimuth deg\na,1,2", "2 columns are named azimuth_deg"),
        ('file,azimuth_deg,note\na,1,"open\nb,2,', "line 2.*quotation marks"),
        ("file,azimuth_deg\né,1".encode("cp1252"), "line 2.*CSV UTF-8"),
        ("file,azimuth_deg\na,1".encode("utf-16"), "CSV UTF-8"),
    ],
)
def test_a_refusal_names_the_cause(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text)


def test_other_numbers_settle_whether_a_mark_is_decimal(read):
    assert read("file;azimuth_deg\na;1,234\nb;2,5")[0] == ("a", 1.234)
    assert read("file,azimuth_deg\na,1.234")[0] == ("a", 1.234)
    for text in "file;azimuth_deg\na;1.234\nb;2,5", 'file,azimuth_deg\na,"1,234"':
        with pytest.raises(ValueError, match=r"line 2, azimuth_deg.*may mean 1\.234 or 1234"):
            read(text)


@pytest.mark.parametrize("text", ["1,234.5", "1.234,5", "1 234,5", "1'234.5"])
def test_thousands_beside_a_decimal_mark(text):
    assert parse_number(text) == 1234.5


@pytest.mark.parametrize("text", ["", "nan", "inf", "1e999", "1_0", "30 left", "3²", "1" * 999])
def test_what_is_no_number(text):
    with pytest.raises(ValueError, match="expected a number"):
        parse_number(text, degrees=True)


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_floats_come_back_exactly(value):
    assert parse_number(repr(value)) == value
