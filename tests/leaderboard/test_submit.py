import json
import shutil

import pytest

import sslbench
from sslbench.leaderboard.records import slug

OVERLAP = ["3 sound groups"]


def test_an_entry_has_the_results_very_scores(lab, board):
    checked = {each.about.name: each for each in sslbench.check_leaderboard(board)}
    assert set(checked) == {"chance", "gcc-phat"}
    for name, each in checked.items():
        assert each.scores.metrics == sslbench.load_result(lab / name).metrics
        assert (each.status, each.about.authors) == ("re-scored", "Lab")
    assert checked["gcc-phat"].claim.notes == []


def test_no_local_path_is_published(cli, lab, tmp_path, snapshot):
    weights = tmp_path / "my secrets" / "angle.txt"
    weights.parent.mkdir()
    weights.write_text("20")
    (tmp_path / "code").mkdir()
    (tmp_path / "code/model.py").write_text(
        "def load(setup):\n"
        "    with open(setup.options['weights']) as file:\n"
        "        angle = float(file.read())\n"
        "    setup.notes.append(f'Loaded from {setup.folder}/model.py, 50/50.')\n"
        "    return lambda audio: [angle] * len(audio)\n"
    )
    result = sslbench.evaluate(
        tmp_path / "code/model.py", lab / "data", options={"weights": weights}
    )
    (folder,) = sslbench.submit(result, tmp_path / "board")
    for content in snapshot(tmp_path / "board").values():
        assert not any(word.encode() in content for word in (tmp_path.parent.name, "secrets"))
    claim = json.loads((folder / "result.json").read_text())
    assert claim["model"]["options"] == {"weights": ".../angle.txt"}
    assert claim["notes"] == ["Loaded from .../model.py, 50/50."]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--name", "chance", "--authors", "Others", "--replace"], "Choose another --name"),
        (["--name", "Chance", "--authors", "Lab", "--replace"], "Choose another --name"),
        (["--name", "chance", "--authors", "Lab"], "already holds other predictions"),
        (["--name", "new", "--link", "javascript:alert(1)"], "https://"),
        (["--name", "new", "--link", " JavaScript://example.org/%0Aalert(1)"], "https://"),
        (["--name", "new", "--link", "data:text/html,x"], "https://"),
        (["--name", "new", "--authors", "…"], "--authors is '…', which tells a reader nothing"),
        (["--name", "new", "--authors", "..."], "tells a reader nothing"),
        (["--name", "new", "--training-data", "…"], "--training-data is '…'"),
        (["--name", "chance", "--authors", "X", "--previous-authors", "Y"], "-authors Lab."),
        (["--name", " "], "expected some text"),
        (["--name", "x" * 81], "at most 80"),
    ],
)
def test_a_refusal_changes_nothing(cli, lab, board, snapshot, options, message):
    before = snapshot(board)
    assert message in cli("submit", lab / "gcc-phat", "--to", board, *options, ok=False).output
    assert snapshot(board) == before


def test_authors_may_repeat_or_replace_their_own_result(cli, lab, board, snapshot):
    before, mine = snapshot(board), ["--to", board, "--authors", "Lab", "--name", "chance"]
    cli("submit", lab / "chance", *mine)
    assert snapshot(board) == before
    cli("submit", lab / "gcc-phat", *mine, "--replace")
    one, other = sslbench.check_leaderboard(board)
    assert one.scores.metrics == other.scores.metrics


def test_authors_can_be_corrected_and_keep_their_link_and_marks(cli, lab, board):
    submit = ["submit", lab / "gcc-phat", "--to", board]
    cli(*submit, "--authors", "Lab", "--link", "https://example.org")
    cli(
        "leaderboard",
        "reproduce",
        board / "entries/gcc-phat/lab",
        "gcc-phat",
        "--data",
        lab / "data",
    )
    cli(*submit, "--authors", "The whole lab", "--previous-authors", "Lab")
    entry = sslbench.check_leaderboard(board)[1]
    assert (entry.about.authors, entry.about.link) == ("The whole lab", "https://example.org")
    assert entry.status == "reproduced"


def test_a_placeholder_that_was_published_still_opens_and_can_be_replaced(lab, board):
    (board / "entries/chance/entry.json").write_text('{"name": "chance", "authors": "\\u2026"}')
    assert sslbench.check_leaderboard(board)[0].about.authors == "…"
    sslbench.submit(lab / "chance", board, authors="Lab", replace=True)
    assert sslbench.check_leaderboard(board)[0].about.authors == "Lab"


def test_the_official_board_takes_no_result_with_overlap(cli, lab, official, empty_official):
    result = sslbench.load_result(lab / "chance").model_copy(update={"allowed_overlap": OVERLAP})
    with pytest.raises(sslbench.UserError, match=r"--allow-overlap.*3 sound groups"):
        sslbench.submit(result, empty_official, authors="Lab")

    entry = shutil.copytree(official / "entries/music", empty_official / "entries/music")
    claim = entry / "circle/result.json"
    claim.write_text(json.dumps(json.loads(claim.read_text()) | {"allowed_overlap": OVERLAP}))
    assert "--allow-overlap" in cli("leaderboard", "check", empty_official, ok=False).output


def test_a_private_board_shows_overlap_in_every_table(lab, board, tmp_path):
    result = sslbench.load_result(lab / "chance").model_copy(update={"allowed_overlap": OVERLAP})
    sslbench.submit(result, board, name="leaky", authors="Lab")
    site = sslbench.build_leaderboard(board, tmp_path / "site").parent
    for name in ["index.html", "headline.md", "tracks/lab.html", "tracks/lab.tex"]:
        assert (site / name).read_text("utf-8").count("trained on test data") == 1, name
    for name in ["entries/leaky.html", "leaderboard.csv", "leaderboard.json"]:
        assert OVERLAP[0] in (site / name).read_text("utf-8")


def test_one_fault_stops_all_results(cli, lab, tmp_path):
    edited = shutil.copytree(lab / "chance", tmp_path / "edited")
    record = json.loads((edited / "result.json").read_text())
    record["metrics"]["accuracy_5deg"] = 0.99
    (edited / "result.json").write_text(json.dumps(record))
    said = cli("submit", lab / "gcc-phat", edited, "--to", tmp_path / "new", ok=False).output
    assert "accuracy_5deg is stated as 0.99" in said
    both = [lab / "gcc-phat", lab / "chance", "--name", "one"]
    assert "would both be" in cli("submit", *both, "--to", tmp_path / "new", ok=False).output
    assert not (tmp_path / "new").exists()


def test_two_versions_of_a_dataset_never_share_a_table(cli, lab, board, tmp_path):
    sslbench.evaluate("chance", lab / "lab.toml", overrides=["seed=7"], output=tmp_path / "other")
    sslbench.evaluate("chance", lab / "data", split="val", output=tmp_path / "val")
    mine = ["--to", board, "--authors", "Lab"]
    assert "cannot be ranked together" in cli("submit", tmp_path / "other", *mine, ok=False).output
    cli("submit", tmp_path / "other", *mine, "--track", "lab 2")
    cli("submit", tmp_path / "val", *mine)
    tracks = [c.track.name for c in sslbench.check_leaderboard(board) if c.slug == "chance"]
    assert tracks == ["lab", "lab-2", "lab-val"]


def test_a_folder_of_other_things_does_not_become_a_board(cli, lab, tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    assert "is no leaderboard" in cli("submit", lab / "chance", "--to", tmp_path, ok=False).output
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_folder_names_are_safe_and_distinct():
    names = ["x", "../x", "<script>", "script", "=1+1", "a_b & 50%", "..", "定位", "声源", "NUL"]
    slugs = [slug(name) for name in names]
    assert len(set(slugs)) == len(names)
    assert all(s.replace("-", "").isalnum() and s.isascii() and slug(s) == s for s in slugs)
    assert (slug("My Model v2.1"), slugs[-1] != "nul") == ("my-model-v2-1", True)
