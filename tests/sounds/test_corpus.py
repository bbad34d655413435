import os
import pickle
import shutil

import numpy as np
import pytest
import soundfile
import xxhash

from sslbench.core import seeds
from sslbench.core.errors import UserError
from sslbench.sounds import audio, corpus, digests
from sslbench.sounds.corpus import find_sounds
from sslbench.sounds.finding import find_files


def lay_out(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(root / name, 0.1 * seeds.white(seeds.key(name), 4000), 8000)
    return root


@pytest.fixture(params=["small", "large"])
def any_size(request, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(corpus, "SMALL_FILES", 0)


def test_files_are_grouped_by_the_first_folder_or_by_file(tmp_path):
    lay_out(tmp_path, "19/a/1.flac", "19/b/2.flac", "26/c/3.flac", "loose.flac")
    found = find_sounds(tmp_path / "**/*.flac")
    assert found.groups == ("19", "26", "loose.flac")
    assert found.group_ids == tuple(str(tmp_path.resolve() / group) for group in found.groups)
    assert found.files == sorted(tmp_path.rglob("*.flac"))
    assert find_sounds(tmp_path) == found
    assert find_sounds(f"{tmp_path}/*/*/*.flac").groups == ("19", "26")
    assert find_sounds(tmp_path / "19", "file").groups == ("a/1.flac", "b/2.flac")
    assert find_sounds(tmp_path / "loose.flac").groups == ("loose.flac",)


def test_a_flat_corpus_is_grouped_by_an_expression(tmp_path):
    lay_out(tmp_path, "p225_001.wav", "p225_002.wav", "p226_001.wav")
    assert find_sounds(tmp_path, r"(p\d+)_").groups == ("p225", "p226")
    with pytest.raises(UserError, match=r"finds no group in 'p226_001\.wav'"):
        find_sounds(tmp_path, "(p225)")
    for wrong in ("speaker", "(a)(b)", "(a"):
        with pytest.raises(UserError, match='expected "folder", "file" or a regular'):
            find_sounds(tmp_path, wrong)


def test_patterns_may_overlap_or_name_one_speaker_each(tmp_path):
    lay_out(tmp_path, "ann/1.wav", "ann/2.flac", "bob/1.wav")
    assert find_sounds([tmp_path / "*/*.wav", tmp_path / "*/*"]) == find_sounds(tmp_path)
    assert find_sounds([tmp_path / "ann/*", tmp_path / "bob"]).groups == ("ann", "bob")


def test_glob_characters_in_existing_names_are_literal(tmp_path):
    root = lay_out(tmp_path / "takes [2024]", "a/x [1].wav", "b/y.wav")
    assert find_sounds(root / "**/*.wav").groups == ("a", "b")
    assert find_sounds(root / "a/x [1].wav").groups == ("x [1].wav",)


def test_sidecars_are_not_sounds_and_capital_endings_are(tmp_path):
    lay_out(tmp_path, "a/1.WAV", "b/2.wav")
    (tmp_path / "__MACOSX").mkdir()
    for name in (".DS_Store", "a/._1.WAV", "__MACOSX/._2.wav", "a/1.txt", "LICENSE", "README.md"):
        (tmp_path / name).write_text("words")
    for pattern in ("**/*", "**", "**/*.wav", "*/*.WAV"):
        assert [path.name for path in find_sounds(tmp_path / pattern).files] == ["1.WAV", "2.wav"]


def test_a_link_that_leads_in_a_circle_is_not_followed(tmp_path):
    lay_out(tmp_path, "a/1.wav", "b/2.wav")
    (tmp_path / "a/up").symlink_to(tmp_path)
    assert len(find_sounds(tmp_path).files) == 2


def test_no_match_says_what_was_found(tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(UserError, match=r"(?s)only other files \(\.txt\).*nothing like 'gone/\*"):
        find_sounds([tmp_path, tmp_path / "gone/*.wav"])


def test_unreadable_files_are_named_together(tmp_path, any_size):
    lay_out(tmp_path, "good.wav")
    (tmp_path / "phone.raw").write_bytes(bytes(999))
    (tmp_path / "empty.wav").touch()
    (tmp_path / "link.wav").symlink_to(tmp_path / "gone")
    with pytest.raises(UserError, match=r"(?s)empty\.wav.*link\.wav.*phone\.raw") as refusal:
        find_sounds(tmp_path)
    assert "good.wav" not in str(refusal.value)


def test_silent_and_nan_files_are_refused_at_planning_or_else_when_read(tmp_path, monkeypatch):
    soundfile.write(tmp_path / "nan.wav", np.full(999, np.nan), 8000, "FLOAT")
    soundfile.write(tmp_path / "offset.wav", np.full(999, 0.9), 8000)
    with pytest.raises(UserError, match=r"(?s)nan\.wav.*NaN.*offset\.wav.*silent"):
        find_sounds(tmp_path)
    monkeypatch.setattr(corpus, "SMALL_FILES", 1)
    large = find_sounds(tmp_path)
    for group in large.groups:
        with pytest.raises(UserError, match=group):
            large.excerpt(group, 0, 8000, 0, 100)


def test_copies_tie_their_groups_together(tmp_path, any_size, caplog):
    lay_out(tmp_path, "a/1.wav", "b/2.wav", "c/3.wav", "d/4.wav")
    shutil.copy(tmp_path / "d/4.wav", tmp_path / "c/copy.wav")
    shutil.copy(tmp_path / "c/3.wav", tmp_path / "a/other.wav")
    (tmp_path / "b/nearly.wav").write_bytes((tmp_path / "a/1.wav").read_bytes()[:-2] + b"\1\2")
    found = find_sounds(tmp_path)
    assert found.groups == ("a", "b")
    assert len(found.files) == 7
    assert "identical files" in caplog.text


def test_identities_show_what_two_corpora_share(tmp_path):
    lay_out(tmp_path, "x/a/1.wav", "x/b/2.wav", "y/3.wav")
    shutil.copy(tmp_path / "x/a/1.wav", tmp_path / "y/copy.wav")
    x, y = find_sounds(tmp_path / "x"), find_sounds(tmp_path / "y")
    shared = [(g, h) for g in x.groups for h in y.groups if {*x.identities(g)} & {*y.identities(h)}]
    assert shared == [("a", "copy.wav")]


@pytest.mark.parametrize("place", [0.3, 0.95])
@pytest.mark.parametrize("settled_ns", [-(10**12), 10**12])
def test_every_byte_of_a_large_corpus_counts(tmp_path, monkeypatch, place, settled_ns):
    monkeypatch.setattr(corpus, "SMALL_BYTES", 0)
    monkeypatch.setattr(digests, "SETTLED_NS", settled_ns)
    path = lay_out(tmp_path / "c", "a/1.wav", "b/2.wav") / "a/1.wav"
    before, status = find_sounds(tmp_path / "c").identity, path.stat()
    data = bytearray(path.read_bytes())
    data[int(place * len(data))] ^= 1
    while path.stat().st_ctime_ns == status.st_ctime_ns:  # as `cp -p` leaves it
        path.write_bytes(data)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert find_sounds(tmp_path / "c").identity != before


def test_a_large_corpus_is_read_once(tmp_path, monkeypatch):
    monkeypatch.setattr(corpus, "SMALL_BYTES", 0)
    monkeypatch.setattr(digests, "SETTLED_NS", -(10**12))
    first = find_sounds(lay_out(tmp_path / "c", "a/1.wav", "b/2.wav"))
    monkeypatch.delattr(digests, "digest")
    assert find_sounds(tmp_path / "c") == first


def test_files_of_any_kind_are_named_in_one_way(tmp_path):
    for name in ("b.sofa", "a.SOFA", "more/c.sofa", "._a.sofa", "notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()

    def found(named):
        return [path.name for path in find_files(named, {".sofa"}, "SOFA")]

    assert found(tmp_path) == ["a.SOFA", "b.sofa", "c.sofa"]
    assert found([tmp_path / "b.sofa", f"{tmp_path}/*.sofa"]) == ["b.sofa", "a.SOFA"]
    with pytest.raises(UserError, match="No SOFA file matches"):
        found(tmp_path / "n*")


def test_a_corpus_is_the_same_wherever_and_however_its_names_are_stored(tmp_path, any_size):
    here = lay_out(tmp_path / "here", "Zo\u00eb/1.wav", "Zo\u00eb/2.wav", "b/3.wav")
    there = shutil.copytree(here, tmp_path / "there")
    (there / "Zo\u00eb").rename(there / "Zoe\u0308")
    first, second = find_sounds(here), pickle.loads(pickle.dumps(find_sounds(there)))
    assert (first.groups, first.identity) == (second.groups, second.identity)
    for key in range(4):
        np.testing.assert_array_equal(
            *(c.excerpt("Zo\u00eb", key, 8000, 10, 500) for c in (first, second))
        )
    shutil.copy(lay_out(tmp_path, "new.wav") / "new.wav", there / "b/3.wav")
    assert find_sounds(there).identity != first.identity


def identity_in_the_first_release(path):
    return xxhash.xxh3_128_hexdigest(f"a\0a/{path.name}\0".encode() + digests.digest(str(path)))


def chained(data):
    return data + data


def without_length(data):
    return data.replace(b"Xing", bytes(4), 1).replace(b"Info", bytes(4), 1)


def without_delay(data):
    return data.replace(b"LAME", bytes(4), 1)


def of_size_zero(data):
    return data[:4] + (36).to_bytes(4, "little") + data[8:40] + bytes(4) + data[44:]


VARIABLE = {"bitrate_mode": "VARIABLE", "compression_level": 0.1}
CONSTANT = {"bitrate_mode": "CONSTANT", "compression_level": 0.5}


@pytest.mark.parametrize(
    ("name", "options", "edit", "read_short"),
    [
        ("1.wav", {}, bytes, False),
        ("1.flac", {}, bytes, False),
        ("1.aiff", {}, bytes, False),
        ("1.ogg", {}, bytes, False),
        ("1.mp3", VARIABLE, bytes, False),
        ("1.mp3", CONSTANT, without_length, False),  # as in the track `measured`
        ("1.mp3", VARIABLE, without_length, True),
        ("1.mp3", CONSTANT, without_delay, True),
        ("1.mp3", CONSTANT, chained, True),
        ("1.ogg", {}, chained, True),
        ("1.wav", {}, of_size_zero, True),
    ],
)
def test_only_a_file_that_was_read_short_changes_the_identity(
    tmp_path, monkeypatch, any_size, name, options, edit, read_short
):
    monkeypatch.setattr(digests, "SETTLED_NS", -(10**12))
    path = tmp_path / "c/a" / name
    path.parent.mkdir(parents=True)
    loud_then_quiet = np.where(np.arange(24_000) < 6000, 0.1, 0.0)
    soundfile.write(path, loud_then_quiet * seeds.white(1, 24_000), 16_000, **options)
    path.write_bytes(edit(path.read_bytes()))
    assert (soundfile.info(path).frames < audio.read(path).shape[1]) == read_short
    found = find_sounds(tmp_path / "c")
    assert (found.identity != identity_in_the_first_release(path)) == read_short
    assert found.identities("a")[0] == digests.digest(str(path))[:6].hex()  # overlap still shows
    assert find_sounds(tmp_path / "c") == found
