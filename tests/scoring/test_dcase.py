"""The DCASE challenge's files, in the layouts of its different years."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import sslbench
from sslbench.core.errors import UserError

FORMAT_1 = Path(__file__).parents[1] / "format_1"
TRUTH = [(1, 0, 20), (2, 0, 30), (2, 1, -60)]  # the frames, sources and azimuths of `moving`


@pytest.fixture
def theirs(write):
    """Writes the same text for each clip of `moving`."""

    def write_all(text):
        paths = [write(text, f"theirs/test-{n:06d}.csv") for n in range(4)]
        return paths[0].parent

    return write_all


def perfect(row, truth=TRUTH):
    return "".join(
        row.format(f=f, s=s, az=az, x=np.cos(np.radians(az)), y=np.sin(np.radians(az))) + "\n"
        for f, s, az in truth
    )


@pytest.mark.parametrize(
    ("header", "row", "layout"),
    [
        ("\ufeff", "{f},5,{az},10\r", "frame,class,azimuth,elevation"),
        ("", "{f},5,{s},{az},0", "frame,class,source,azimuth,elevation"),
        ("", "{f};5;{s};{az},0;-10;", "frame,class,source,azimuth,elevation"),
        ("", "{f},5,{x:.6f},{y:.6f},0.0", "frame,class,x,y,z"),
        ("", "{f},5,{az},10,150", "frame,class,azimuth,elevation,distance"),
        ("", "{f},5,{s},{az},0,150", "frame,class,source,azimuth,elevation,distance"),
        ("", "{f},5,0,{x},{y},0.2", "frame,class,source,x,y,z"),
        ("", "{f},0,0,{x},{y},0.0,0", "frame,class,source,x,y,z,distance"),
        ("frame,class,source,azimuth,distance,onscreen\n", "{f},5,{s},{az},150,1", "onscreen"),
        ('"Class", "Frame", "y", "x"\n', "5,{f},{y},{x}", "Class,Frame,y,x"),
    ],
)
def test_perfect_answers_score_zero_in_every_layout(moving, theirs, header, row, layout):
    result = sslbench.evaluate(theirs(header + perfect(row)), moving)
    assert result.metrics["ospa_deg"] == pytest.approx(0, abs=1e-4)
    assert f"{layout}." in result.notes[0]
    assert any("Classes are not scored" in note for note in result.notes)


@pytest.mark.parametrize(
    ("text", "columns", "azimuth_deg"),
    [
        ("1,0,20,5,150\n", "frame,class,azimuth,elevation,distance", 20),
        ("1,0,20,5,150\n", "frame,class,source,azimuth,elevation", 5),
        ("1,0,2.5,2.5,0.3\n", "frame,class,x,y,z", 45),
        ("1,0,0,0,1,0\n", "frame,class,source,x,y,z", 90),
    ],
)
def test_ambiguous_columns_are_the_users_to_name(moving, theirs, text, columns, azimuth_deg):
    with pytest.raises(UserError, match=f"ambiguous: .*{columns}.*--option columns="):
        sslbench.evaluate(theirs(text), moving)
    result = sslbench.evaluate(theirs(text), moving, options=[f"columns={columns}"])
    assert result.predictions["frame_azimuth_deg"][0, 1, 0] == pytest.approx(azimuth_deg)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("3,0,0,20,0\n", "line 1: found frame 3; expected a whole number, 0 to 2"),
        ("1,0,0,20,0\n" * 40, "40 directions"),
        ("1,0,0,20,0\n1,0,0,20,5,0\n", "line 2 has 6 values, but .* has 5"),
        ("1,0,-20,150,1\n", "fit none"),
        ("1,0,0,0,0,1,0\n", "line 1: x and y are both 0"),
        ("1,0,0,left,0\n", "line 1: found 'left'"),
        ("frame,angle\n1,20\n", "expected frame, with azimuth or x and y"),
    ],
)
def test_bad_rows_are_explained(moving, theirs, text, words):
    with pytest.raises(UserError, match=words):
        sslbench.evaluate(theirs(text), moving)


def test_a_header_alone_is_no_source_but_a_missing_file_is_no_answer(moving, theirs):
    folder = theirs("frame,class,source,azimuth,distance,onscreen\n")
    assert sslbench.evaluate(folder, moving).metrics["localisation_recall"] == 0
    (folder / "test-000003.csv").unlink()
    with pytest.raises(UserError, match=r"have no row .* 'test-000003'"):
        sslbench.evaluate(folder, moving)


def test_labels_are_polar_in_a_splits_folder_and_predictions_cartesian(cli, moving, tmp_path):
    out = tmp_path / "out"
    result = sslbench.evaluate(lambda audio: [30] * len(audio), moving, output=out, dcase=True)
    assert [path.name for path in (out / "dcase/labels").iterdir()] == ["test"]
    labels = np.loadtxt(out / "dcase/labels/test/test-000002.csv", delimiter=",")
    assert labels.tolist() == [[frame, 0, source, azimuth, 0] for frame, source, azimuth in TRUTH]
    last = np.loadtxt(out / "dcase/predictions/test-000002.csv", delimiter=",")[-1]
    assert last == pytest.approx([2, 0, 0, 3**0.5 / 2, 0.5, 0, 0])
    assert sslbench.evaluate(out / "dcase/predictions").metrics == pytest.approx(result.metrics)
    assert sslbench.evaluate(out / "dcase/labels/test", moving).metrics["ospa_deg"] == 0
    assert "Classes are not scored" in " ".join(result.notes)


@pytest.mark.parametrize(
    ("source", "elevations_deg"),
    [
        ({"elevation_deg": 30, "path": "arc"}, [30, 30, 30]),
        # Straight away at 2 m/s, from 1 m above and 1 m beside the receiver in the middle frame.
        (
            {"elevation_deg": 45, "distance_m": 2**0.5, "path": "line", "heading_deg": 0},
            np.degrees(np.arctan2(1, [0.8, 1, 1.2])),
        ),
    ],
)
def test_labels_hold_each_sources_true_elevation(tmp_path, source, elevations_deg):
    changes = {f"source.{key}": value for key, value in source.items()}
    changes |= {"source.count": 2, "source.speed_m_s": 2}
    recipe = FORMAT_1 / "moving.toml"
    sslbench.evaluate("chance", recipe, overrides=changes, output=tmp_path / "out", dcase=True)
    rows = np.loadtxt(tmp_path / "out/dcase/labels/test/test-000001.csv", delimiter=",")
    assert set(rows[:, 2]) == {0, 1}
    assert rows[:, 4] == pytest.approx([elevations_deg[int(frame)] for frame in rows[:, 0]])


def test_the_files_of_an_earlier_release_go_when_their_result_is_replaced(write, tmp_path):
    out = shutil.copytree(FORMAT_1 / "moving-result", tmp_path / "out")
    for name in ["labels/test-000000.csv", "predictions/test-000000.csv", "predictions/mine.csv"]:
        write("0,0,0,1.0,0\n", f"out/dcase/{name}")
    sslbench.evaluate("chance", FORMAT_1 / "moving", output=out, replace=True)
    assert [path.name for path in out.glob("dcase/*/*")] == ["mine.csv"]
