import json
import math
import shutil

import pytest

from sslbench import UserError, load_recipe
from sslbench.acoustics.receivers.heads import KEMAR
from sslbench.build.planning import make_plan
from sslbench.recipe.fields import Range
from sslbench.recipe.loading import built_in_recipes
from sslbench.recipe.schema import Recipe

SMALL = """
[splits]
test = 10
[[sounds]]
kind = "speech"
"""


def problems(tmp_path, text, *overrides):
    (tmp_path / "r.toml").write_text(text, encoding="utf-8")
    with pytest.raises(UserError) as refusal:
        load_recipe(tmp_path / "r.toml", overrides)
    return str(refusal.value).split("\n  - ")[1:] or [str(refusal.value)]


@pytest.mark.parametrize("name", built_in_recipes())
def test_every_built_in_recipe_loads_and_is_listed(name, cli):
    assert load_recipe(name).name == name
    assert f"\n  {name} " in cli("list").stdout


def test_all_problems_are_reported_at_once(tmp_path):
    text = """
    sample_rte = 16000
    field_of_view = "front"
    [splits]
    test = -1
    [[sounds]]
    kind = "speach"
    [receiver]
    head = "nobody.sofa"
    [room]
    rt60_s = { min = 0.8, max = 0.2 }
    reflections = "rays"
    [noise]
    snr_db = "loud"
    """
    found = problems(tmp_path, text)
    assert sorted(problem.split(":")[0] for problem in found) == [
        "noise.snr_db",
        "receiver.head.0",
        "room.reflections",
        "room.rt60_s",
        "sample_rte",
        "sounds.0",
        "splits.test",
    ]
    assert "sample_rte: unknown key. Did you mean 'sample_rate'?" in found
    assert "Did you mean 'speech'?" in "".join(found)
    assert "splits.test: found -1; expected greater than or equal to 0." in found


def test_problems_between_tables_are_reported_beside_those_within(tmp_path):
    text = "sed = 1\n" + SMALL + "[room]\nrt60_s = 0.3\n[source]\ndistance_m = 9\n[noise]\nsnr = 3"
    found = problems(tmp_path, text)
    assert [p.split(":")[0] for p in found] == [
        "noise.snr_db",
        "noise.snr",
        "sed",
        "source.distance_m",
    ]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("clip_s=true", "clip_s: found True"),
        ("source.azimuth_deg=nan", "from -360 to 360"),
        ("source.azimuth_deg=[]", "at least 1 item"),
        ("source.distance_m={min=1,mx=2}", "Did you mean 'max'"),
        ("source.speed_m_s=1", "need path"),
        ("source.distance_m={bands_hz=[1],values=[1]}", "a number, a list or"),
        ("room.materials=brickwerk", "Did you mean 'brickwork'"),
        ("room.rt60_s={bands_hz=[500,250],values=[1,1]}", "must rise"),
        ("name=../up", "names a folder"),
        ("sounds.kind=clap", "by its number from 0"),
        ("sounds.4.kind=clap", "by its number from 0"),
        ("splits.test=0", "no split has clips"),
        ("noize=none", "Did you mean 'noise'"),
        ("rom.count=none", "Did you mean 'room'"),
        ("sounds.0.fils=none", "Did you mean 'files'"),
        ("receiver.head=~nobody-here/me.sofa", "No SOFA file matches"),
        ("source.azimuth_deg=[-180,0,180]", "one direction"),
        ("source.azimuth_deg={min=0,max=360,step=5}", "one direction"),
        ("splits.test", "expected KEY=VALUE"),
    ],
)
def test_bad_values_are_named(tmp_path, override, message):
    assert message in "".join(problems(tmp_path, SMALL, override))


def test_overrides():
    recipe = load_recipe(
        "front10",
        [
            "room.rt60_s.max=1",
            "noise=none",
            "sounds[1].kind=noise",
            "sounds.2=none",
            "receiver.mics_m=[[0,0.1,0],[0,-0.1,0]]",
            "name = my set",
        ],
    )
    assert recipe.room.rt60_s == Range(min=0.2, max=1)
    assert (recipe.noise, recipe.receiver.head, recipe.name) == (None, None, "my set")
    assert [sound.kind for sound in recipe.sounds] == ["speech", "noise"]
    assert load_recipe(recipe, {"room.materials": "brickwork"}).room.rt60_s is None


def test_removing_keys_touches_nothing_else():
    recipe = load_recipe("front10", ["sounds.0=none", "sounds.1=none", "interferers.count=none"])
    assert ([sound.kind for sound in recipe.sounds], recipe.interferers) == (["music"], None)


def test_paths_start_from_the_recipe_and_overrides_from_the_working_directory(
    tmp_path, monkeypatch
):
    (tmp_path / "lab").mkdir()
    for folder in (tmp_path, tmp_path / "lab"):
        shutil.copy(KEMAR, folder / "me.sofa")
    (tmp_path / "lab/r.toml").write_text(SMALL + "files = 'a\\*.wav'\n[receiver]\nhead = 'me.sofa'")
    monkeypatch.chdir(tmp_path)
    recipe = load_recipe("lab/r.toml")
    assert recipe.sounds[0].files == [str(tmp_path / "lab/a/*.wav")]
    assert recipe.receiver.head == [str(tmp_path / "lab/me.sofa")]
    other = load_recipe("lab/r.toml", ["receiver.head=me.sofa"])
    assert other.receiver.head == [str(tmp_path / "me.sofa")]


def test_a_recipe_saved_on_windows_is_the_same(tmp_path):
    (tmp_path / "r.toml").write_text(SMALL)
    clean = load_recipe(tmp_path / "r.toml")
    (tmp_path / "r.toml").write_text(SMALL, encoding="utf-8-sig", newline="\r\n")
    assert load_recipe(tmp_path / "r.toml") == clean
    (tmp_path / "r.toml").write_text(SMALL, encoding="utf-16")
    with pytest.raises(UserError, match="Save it as UTF-8"):
        load_recipe(tmp_path / "r.toml")


def test_the_manifests_recipe_is_the_recipe():
    recipe = load_recipe("rooms360", {"noise.snr_db": [math.inf, 0]})
    stored = json.loads(make_plan(recipe).description.model_dump_json())["recipe"]
    assert Recipe.model_validate(stored) == recipe


def test_new_files_work_and_overwrite_nothing(tmp_path, cli):
    cli("new", "recipe", tmp_path / "mine.toml")
    assert load_recipe(tmp_path / "mine.toml") == load_recipe("front10", {"name": "mine"})
    assert "already there" in cli("new", "model", tmp_path / "mine.toml", ok=False).stderr
    assert "Did you mean 'front10'?" in cli("make-dataset", "front1", ok=False).stderr
