"""Labels by frame, and `export` and `import` as inverses."""

import json

import numpy as np
import pytest

import sslbench
from sslbench.core.errors import UserError

TETRAHEDRON = "[[0.04,0.04,0.04], [0.04,-0.04,-0.04], [-0.04,0.04,-0.04], [-0.04,-0.04,0.04]]"
RECIPE = """
clip_s = 0.5
{top}
[splits]
train = 2
test = 6
[[sounds]]
kind = "speech"
[noise]
snr_db = [5, 20]
{tables}
"""
SCENES = {
    "head": ("", "[room]\nrt60_s = 0.3"),
    "people": ("", '[receiver]\nhead = "sadie"'),
    "array": (
        'scored = ["azimuth", "elevation"]',
        f"[receiver]\nmics_m = {TETRAHEDRON}\n[source]\nelevation_deg = {{ min = -40, max = 60 }}",
    ),
    "frames": (
        'scored = ["azimuth", "elevation"]',
        "[receiver]\nambisonics = 1\n[source]\ncount = [1, 2]\nelevation_deg = [-20, 30]\n"
        "azimuth_deg = { min = -180, max = 180 }\nspeed_m_s = 1\npath = 'arc'",
    ),
}


def to_six_decimals(text):
    return round(float(text), 6)


@pytest.mark.parametrize("scene", SCENES)
def test_a_round_trip_gives_the_same_clips_labels_and_scores(scene, tmp_path, cli):
    top, tables = SCENES[scene]
    (tmp_path / "scene.toml").write_text(RECIPE.format(top=top, tables=tables))
    first = sslbench.make_dataset(tmp_path / "scene.toml", tmp_path / "first", workers=1)
    sslbench.export(first, tmp_path / "wav")
    cli("import", tmp_path / "wav", "-o", tmp_path / "again", "--workers", 1)
    for split in "train", "test":
        one, other = (sslbench.open_dataset(tmp_path / name, split) for name in ("first", "again"))
        np.testing.assert_array_equal(other.read(range(len(other))), one.read(range(len(one))))
        for name, column in one.labels.items():
            if name.endswith("azimuth_deg"):  # these are kept to nine decimals
                np.testing.assert_allclose(other.labels[name], column, atol=1e-9)
            elif column.ndim != 2:  # places in the room are not read back
                np.testing.assert_array_equal(other.labels[name], column, err_msg=name)
    np.testing.assert_array_equal(other.responses(), one.responses())
    scores = [
        sslbench.evaluate("srp-phat", tmp_path / name, output=tmp_path / f"{name}-result").metrics
        for name in ("first", "again")
    ]
    one, other = (json.loads(json.dumps(each), parse_float=to_six_decimals) for each in scores)
    assert one == other


@pytest.fixture
def talkers(put, hear):
    """Two seconds: 40° for 1.2 s, and then −60°."""
    put("a.wav", np.hstack([hear(40), hear(-60, 1, seconds=0.8)]))
    rows = [f"a.wav,{frame},anna,40,{int(frame < 6)}" for frame in range(7)]
    rows += [f"a.wav,{frame},bert,-60,1" for frame in range(6, 10)]
    return ["file,frame,source,azimuth_deg,active", *rows]


def test_frames_are_cut_with_their_audio(talkers, sheet, imported):
    talkers[1] = talkers[1].replace("anna", "Anna")
    data = imported(frames=sheet(*talkers), frame_s=0.2)
    nan = np.nan
    expected = [[[40, nan]] * 5, [[40, nan], [40, -60], [nan, -60], [nan, -60], [nan, -60]]]
    np.testing.assert_array_equal(data.labels["frame_azimuth_deg"], expected)
    assert data.labels["frame_active"][1].tolist() == [[True, False]] + [[False, True]] * 4
    assert (data.labels["start_s"].tolist(), data.manifest.frame_s) == ([0, 1], 0.2)


@pytest.mark.parametrize(
    ("row", "frame_s", "message"),
    [
        ("", None, "--frame-s SECONDS"),
        ("", 0.4, r"last frame begins at 3\.60 s"),
        ("a.wav,3,anna,41,1", 0.2, "line 13: frame 3 is labelled twice"),
        ("a.wav,0.5,bert,41,1", 0.2, "found the frame 0.5"),
        ("a.wav,1e12,bert,41,1", 0.2, "found the frame 1e"),
        ("a.wav,1,bert,41,maybe", 0.2, "'maybe' under active"),
        ("b.wav,1,bert,41,1", 0.2, "no sound file 'b.wav'"),
    ],
)
def test_faulty_frames_are_refused(talkers, sheet, imported, row, frame_s, message):
    with pytest.raises(UserError, match=message):
        imported(frames=sheet(*talkers, row), frame_s=frame_s)


def test_mirrored_frame_labels_are_found(put, hear, sheet, imported):
    azimuths = [60, -45, 30, -70]
    put("a.wav", np.hstack([hear(azimuth, n, seconds=1.0) for n, azimuth in enumerate(azimuths)]))
    rows = [f"a.wav,{frame},{-azimuths[frame // 10]}" for frame in range(40)]
    frames = sheet("file,frame,azimuth_deg", *rows)
    with pytest.raises(UserError, match="mirrored"):
        imported(frames=frames, frame_s=0.1)
    data = imported(frames=frames, frame_s=0.1, azimuth_positive="right")
    assert data.labels["azimuth_deg"].tolist() == azimuths
