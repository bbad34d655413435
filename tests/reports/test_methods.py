from pathlib import Path

import pytest

import sslbench
from sslbench.core import words
from sslbench.core.credit import Credit
from sslbench.recipe.recordings import ImportRecipe
from sslbench.recipe.schema import Recipe
from sslbench.reports import settings
from sslbench.reports.methods import methods

UNPHRASED = ("room.materials", "room.air_absorption", "interferers.sounds.groups")
RECIPE = """
name = "lab"
sample_rate = 11025
clip_s = 0.2
[splits]
train = 2
test = 4
[[sounds]]
kind = "noise"
[receiver]
head = "sphere"
scale = 1.125
[source]
azimuth_deg = [-22.5, 112.5]
elevation_deg = 15
distance_m = 1.25
[interferers]
sir_db = 7.5
[noise]
snr_db = [inf, 12.5]
"""


@pytest.fixture(scope="module")
def split(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    (folder / "lab.toml").write_text(RECIPE)
    data = sslbench.make_dataset(folder / "lab.toml", folder / "data", workers=1)
    return sslbench.open_dataset(data, "test")


@pytest.fixture(scope="module")
def result(split):
    return sslbench.evaluate(lambda audio: [0.0] * len(audio), split.folder)


def changed(result, **changes):
    """The result, as if its dataset's description were otherwise."""
    return result.model_copy(update={"dataset": result.dataset.model_copy(update=changes)})


def keys(schema, prefix=""):
    for name, field in schema.model_fields.items():
        inner = settings.table_of(field.annotation)
        if inner and prefix + name not in settings.TOLD_ELSEWHERE:
            yield from keys(inner, f"{prefix}{name}.")
        else:
            yield prefix + name


def nested(key, value):
    name, _, rest = key.partition(".")
    if not rest:
        return {name: value}
    named = {"sounds": {"kind": "speech"}, "measured_rooms": {"name": "hall"}}
    return {name: named.get(name, {}) | nested(rest, value)}


@pytest.mark.parametrize("schema", [Recipe, ImportRecipe])
def test_every_key_of_the_schema_is_told(schema):
    base = {"recordings": {}} if schema is ImportRecipe else {}
    told = set(keys(schema)) - settings.TOLD_ELSEWHERE
    assert len(told) > 8
    for key in told:
        value = 7.125
        if key in ("source.count", "source.path", "source.directivity", "receiver.position_m"):
            value = [value]
        elif key == "room.corners_m":
            value = [[0, 0], [value, 0], [0, 1]]
        (sentence,) = settings.settings(base | nested(key, value))
        is_switch = key.endswith(("swap_channels", "centred", "keep_labels", "skip_unusable"))
        is_path = key.endswith((".files", ".frames"))
        assert "7.125" in sentence or is_switch or is_path or key == "near_field", key
        assert f"{key} = " not in sentence or key.startswith(UNPHRASED), key


def test_only_keys_that_exist_are_excused():
    assert {*keys(Recipe), *keys(ImportRecipe)} >= settings.TOLD_ELSEWHERE


def test_a_key_without_a_phrase_is_quoted():
    said = settings.settings({"source": {"wobble_hz": 2.125}, "rain": "/home/me/rain.wav"})
    assert said == ["Sources: source.wobble_hz = 2.125.", "General: rain = rain.wav."]


def test_defaults_are_left_out_and_numbers_kept_whole(result, split):
    text = methods(result, split)
    for part in [
        "4 clips of 0.2 s at 11.025 kHz",
        "2 azimuths from −22.5 to 112.5°",
        "the elevation is 15°, the distance is 1.25 m, the head's scale is 1.125",
        "the SNR is 12.5 dB and no noise is added to 2 clips",
        "Interferers: 1 in a clip; a signal-to-interferer ratio of 7.5 dB.",
        "This is not an official track's test split.",
    ]:
        assert part in text
    for default in ["turning", "swapped", "motion", " = "]:
        assert default not in text


def test_motion_and_rooms_are_told():
    recipe = sslbench.load_recipe("tracking").model_dump(mode="json", exclude_none=True)
    text = " ".join(settings.settings(recipe))
    for part in ["turning at −10 to 10°/s", "motion arc or line", "−0.8 to 0.8 m/s", "3 m high"]:
        assert part in text


@pytest.mark.parametrize(
    ("value", "said"),
    [
        ({"min": 0.2, "max": 0.85, "step": 0.1}, "0.2, 0.3, … or 0.8"),
        ({"min": 0.25, "max": 0.5, "step": 0.25}, "0.25 or 0.5"),
        ([0.2, 0.4, 0.6, 0.8], "0.2, 0.4, … or 0.8"),
        ([0.2, 0.2, 0.5], "0.2 (×2) or 0.5"),
        ({"bands_hz": [250.0, 1000.0], "values": [0.6, 0.6]}, "(at 250 and 1000 Hz) 0.6 and 0.6"),
    ],
)
def test_each_form_of_a_quantity(value, said):
    assert settings.settings({"room": {"rt60_s": value}}) == [f"Rooms: an RT60 of {said} s."]


def test_an_import_is_told(result):
    table = {"folder": "/home/me", "pattern": "{azimuth}.wav", "swap_channels": True}
    recipe = ImportRecipe(recordings=table | {"cut": "onsets", "test_only": True})
    text = methods(changed(result, recipe=recipe.model_dump(mode="json", exclude_none=True)))
    for part in ["recordings of noise", "channels swapped", "cut by onsets", "no other split"]:
        assert part in text
    assert "/home" not in text


@pytest.mark.parametrize("tested", [["c.sofa"], ["b.sofa", "c.sofa"]])
def test_the_heads_are_the_test_splits_own(result, split, monkeypatch, tested):
    files = ["a.sofa", "b.sofa", "c.sofa"]
    several = changed(
        result,
        recipe=result.dataset.recipe | {"receiver": {"head": [f"/heads/{f}" for f in files]}},
        receiver=result.dataset.receiver.model_copy(update={"name": "a.sofa"}),
        credits=[Credit(what=f"Responses in {f}", who=f"Lab {f[0]}", licence="MIT") for f in files],
    )
    monkeypatch.setitem(split.labels, "head", split.labels["head"].astype(object))
    split.labels["head"][:] = (tested * 4)[:4]
    text = methods(several, split)
    assert f" {' and '.join(tested)}. " in text
    assert "a.sofa" not in text
    assert "Lab a" in text
    monkeypatch.delitem(several.labels, "head")  # as in results of 0.1.0
    assert "heard by some of the recipe's heads" in methods(several)


def test_an_allowed_overlap_is_told(result):
    assert "overlap" not in methods(result)
    text = methods(result.model_copy(update={"allowed_overlap": ["sounds: p225"]}))
    assert "overlaps this split (sounds: p225; 1 in all). The overlap was allowed" in text


def test_ears_that_were_swapped_unasked_are_told(result):
    assert "swapped" not in methods(result)
    assert "the right ear first: a.sofa." in methods(changed(result, swapped_heads=["a.sofa"]))


def test_rooms_are_not_claimed_on_the_word_of_a_record_alone(result):
    text = methods(changed(result, held_out=["sounds", "rooms"]))
    assert "Whether splits share rooms was not checked." in text


def test_the_reader_can_match_the_fingerprints(result, split):
    fingerprint = result.dataset.fingerprint[:12]
    assert fingerprint in methods(result)
    assert fingerprint in str(sslbench.inspect(split.folder))


@pytest.mark.parametrize("name", ["still", "moving"])
def test_results_of_format_1_have_methods(name):
    folder = Path(__file__).parents[1] / "format_1"
    stored = sslbench.open_dataset(folder / name, "test")
    text = methods(sslbench.load_result(folder / f"{name}-result"), stored)
    assert f"the test split of the dataset {name}" in text


def test_stated_numbers_keep_their_digits_and_drawn_ones_get_three():
    values = [1.25, -112.25, 0.0005, 0.3000000119, 1.23456789, -0.0]
    assert [*map(words.number, values)] == ["1.25", "−112.25", "0.0005", "0.3", "1.23", "0"]
