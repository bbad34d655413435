import unicodedata

import pytest

from sslbench.core.errors import UserError
from sslbench.corpora.listing import list_recordings
from sslbench.corpora.patterns import Pattern
from sslbench.recipe.recordings import LabelledFiles


@pytest.fixture
def touch(folder):
    def run(*names):
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).touch()

    return run


@pytest.mark.parametrize(
    ("pattern", "name", "azimuth"),
    [
        ("{kind}/{azimuth}deg/{group}.wav", "speech/030deg/a.WAV", 30),
        ("{azimuth}/*.wav", "-30deg/a.wav", -30),
        ("{azimuth}\\*.wav", "−22,5°/a.wav", -22.5),
        ("**/*{azimuth}deg.wav", "a/b/take 2 -122.5deg.wav", -122.5),
        ("{group}-{azimuth}.wav", "a-b-30.wav", 30),
        ("{group}-{azimuth}.wav", "a--30.wav", -30),
        ("{group}{azimuth}.wav", "sweep+40.wav", 40),
        ("az{azimuth}.wav", "azm30.wav", -30),
        ("(a) [{azimuth_deg}].wav", "(a) [5].wav", 5),
        ("{azimuth}/{azimuth}.wav", "030/30.wav", 30),
    ],
)
def test_angles_in_names(pattern, name, azimuth):
    assert float(Pattern(pattern).match(name)["azimuth"]) == azimuth


def test_a_name_with_two_readings_is_not_guessed():
    with pytest.raises(ValueError, match="both 1 and 30"):
        Pattern("*_{azimuth}_*.wav").match("a_1_30_b.wav")


@pytest.mark.parametrize(
    ("pattern", "message"), [("{azimut}.wav", "Did you mean 'azimuth'"), ("*.wav", "no {azimuth}")]
)
def test_bad_patterns(pattern, message):
    with pytest.raises(UserError, match=message):
        Pattern(pattern)


def test_sidecars_are_passed_over_and_strays_are_named(folder, touch):
    touch("30/a.wav", "30/._a.wav", ".DS_Store", "__MACOSX/30/._a.wav", "notes.txt", "x/b.m4a")
    (folder / "30" / "loop").symlink_to(folder)
    listing = list_recordings(folder, LabelledFiles(pattern="{azimuth}/*.wav"))
    assert [recording.name for recording in listing.recordings] == ["30/a.wav"]
    assert [line.split(":")[0] for line in listing.unpaired] == ["x/b.m4a"]


@pytest.mark.parametrize(
    "cell",
    ["Zoë/a.wav", ".\\zoë\\A.WAV", "recordings/Zoë/a.wav", "D:\\old\\recordings\\Zoë\\a.wav"],
)
def test_paths_as_people_write_them(folder, touch, sheet, cell):
    touch(unicodedata.normalize("NFD", "Zoë/a.wav"))
    listing = list_recordings(folder, LabelledFiles(labels=str(sheet("file,azimuth", f"{cell},5"))))
    assert [recording.name for recording in listing.recordings] == ["Zoë/a.wav"]
    assert listing.recordings[0].paths[0].exists()


def test_a_sheets_mistakes_are_all_found(folder, touch, sheet):
    touch(*(f"{name}.wav" for name in "abcdefg"))
    labels = sheet(
        "file,azimuth_deg,group,split,start_s,end_s",
        "a.wav,left,x,test",
        "b.wav,400,x,test",
        "c.wav,0,,test",
        "d.wav,0,x,holdout",
        "e.wav,0,x,test,3,2",
        "f.wav,0,x,test,0,2",
        "f.wav,10,x,test,1,3",
        "gg.wav,0,x,test",
    )
    listing = list_recordings(folder, LabelledFiles(labels=str(labels)))
    expected = ["line 2, azimuth_deg", "azimuth 400", "its group", "'holdout'", "3 s to 2", "twice"]
    assert all(words in line for words, line in zip(expected, listing.mistakes, strict=True))
    assert "Did you mean 'g.wav'" in listing.unpaired[0]
    assert listing.unpaired[1] == "g.wav: no label in labels.csv."


def test_one_group_spelt_two_ways_is_one_group(folder, touch):
    touch("0/Take1.wav", "30/take01.wav", "30/take10.wav")
    recordings = list_recordings(folder, LabelledFiles(pattern="{azimuth}/{group}.wav")).recordings
    assert [recording.group for recording in recordings] == ["Take1", "Take1", "take10"]


def test_a_column_left_blank_is_no_column(folder, touch, sheet):
    touch("a.wav")
    labels = sheet("file,azimuth_deg,kind,group,split", 'a.wav,0,"hand\tclap 👩\u200d🔬",,')
    (recording,) = list_recordings(folder, LabelledFiles(labels=str(labels))).recordings
    assert (recording.kind, recording.group, recording.split) == ("hand clap 👩\u200d🔬", "", "")
