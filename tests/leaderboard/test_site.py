import csv
import itertools
import json
import shutil
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest

import sslbench

NAMES = ["<script>alert(1)</script>", "=1+1", "a_b & 50%", "../x", "$x^$ 定位"]
SIDES = [("x", "width"), ("y", "height")]


@pytest.fixture(scope="module")
def site(lab, _board, tmp_path_factory):
    """gcc-phat, then chance with five copies under awkward names."""
    board = shutil.copytree(_board, tmp_path_factory.mktemp("awkward") / "board")
    for name in NAMES:
        link = "https://example.org/?a=1&b='2'"
        sslbench.submit(lab / "chance", board, name=name, authors=name, link=link, hardware=name)
    return sslbench.build_leaderboard(board, board.with_name("site")).parent


def column(page, number):
    return page.locator(f"#table-lab tbody td:nth-child({number})").all_inner_texts()


def test_ties_share_a_rank(lab, site):
    (track,) = json.loads((site / "leaderboard.json").read_text("utf-8"))["tracks"]
    assert [row["rank"] for row in track["results"]] == [1, 2, 2, 2, 2, 2, 2]
    best, result = track["results"][0], sslbench.load_result(lab / "gcc-phat")
    assert (best["metrics"], best["tied_with"], track["official"]) == (result.metrics, [], False)
    assert best["intervals"]["mae_deg"] == pytest.approx(result.intervals["mae_deg"])
    assert [row["clips"] for row in best["breakdowns"]["part"]] == [60, 60]


def test_names_stay_text_in_sheets_latex_and_paths(site):
    with (site / "leaderboard.csv").open(encoding="utf-8") as file:
        names = {row["name"] for row in csv.DictReader(file)}
    assert names == {"gcc-phat", "chance", "'=1+1", *NAMES} - {"=1+1"}
    latex = (site / "tracks/lab.tex").read_text("utf-8")
    assert r"a\_b \& 50\%" in latex
    assert r"\textless{}script\textgreater{}" in latex
    assert r"\<script\>" in (site / "headline.md").read_text("utf-8")
    assert {path.name for path in site.parent.iterdir()} == {"board", "site"}
    assert len(list(site.glob("entries/*.html"))) == len(list(site.glob("../board/entries/*"))) == 7


def test_tables_sort(site, page):
    page.goto((site / "index.html").as_uri())
    assert column(page, 1) == ["1", *["2="] * 6]
    assert set(column(page, 2)) == {"gcc-phat", "chance", *NAMES}
    page.get_by_role("button", name="MAE (°)").click()
    page.get_by_role("button", name="MAE (°)").click()
    assert column(page, 2)[-1] == "gcc-phat"
    page.get_by_role("button", name="Within 5°").click()  # here higher is better
    assert column(page, 2)[0] == "gcc-phat"
    page.get_by_role("button", name="Entry").click()
    assert column(page, 2)[-3:] == ["a_b & 50%", "chance", "gcc-phat"]
    page.get_by_role("link", name=NAMES[0]).click()
    assert page.locator("h1").inner_text() == NAMES[0]


def test_every_page_fits_a_phone_has_working_links_and_fetches_nothing(site, page):
    requests, dialogs = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("dialog", lambda dialog: (dialogs.append(dialog.message), dialog.dismiss()))
    page.set_viewport_size({"width": 360, "height": 700})
    addresses = [path.as_uri() for path in sorted(site.rglob("*.html"))]
    for address in addresses:
        page.goto(address)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, address
        assert page.locator("script").count() == 1
        for link in map(urlsplit, page.evaluate("[...document.links].map(a => a.href)")):
            assert link.netloc == "example.org" or Path(url2pathname(link.path)).is_file()
    assert (requests, dialogs) == (addresses, [])
    assert NAMES[-1] in page.locator("#compute svg").text_content()


def test_long_and_japanese_names_stay_apart_and_inside_the_plot(lab, board, tmp_path, page):
    names = ["両耳音源定位のための畳み込みニューラルネットワーク" * 3 + end for end in "甲乙"]
    for name in [*names, "W" * 80]:
        sslbench.submit(lab / "chance", board, name=name, authors="Lab")
    site = sslbench.build_leaderboard(board, tmp_path / "site").parent
    page.goto((site / "tracks/lab.html").as_uri())
    frame = page.locator("#compute svg").bounding_box()
    labels = page.locator("#compute svg text", has_text="…").all()
    boxes = [label.bounding_box() for label in labels]
    assert len({label.text_content() for label in labels}) == 3
    for one, other in itertools.permutations(boxes, 2):
        assert frame["x"] <= one["x"] <= frame["x"] + frame["width"] - one["width"]
        apart = [one[at] + 0.6 * one[size] <= other[at] for at, size in SIDES]
        apart += [other[at] + 0.6 * other[size] <= one[at] for at, size in SIDES]
        assert any(apart)
    table = page.locator("#table-lab").bounding_box()
    assert table["x"] + table["width"] <= page.viewport_size["width"]


def test_building_replaces_only_its_own_files(cli, board, tmp_path, snapshot):
    (tmp_path / "www").mkdir()
    (tmp_path / "www/index.html").write_text("my home page")
    for output in (tmp_path / "www", tmp_path / "www/index.html", board, board / "entries/site"):
        before = snapshot(tmp_path)
        assert str(output) in cli("leaderboard", "build", board, "-o", output, ok=False).output
        assert snapshot(tmp_path) == before

    site = sslbench.build_leaderboard(board, tmp_path / "site").parent
    (site / "CNAME").write_text("example.org")
    shutil.rmtree(board / "entries/chance")
    sslbench.build_leaderboard(board, site)
    assert (site / "CNAME").read_text() == "example.org"
    assert [path.name for path in site.glob("entries/*")] == ["gcc-phat.html"]


def test_simulated_and_measured_results_are_paired_by_entry(official, empty_official, tmp_path):
    for name, tracks in {"chance": ["front10", "measured"], "gcc-phat": ["front10"]}.items():
        others = shutil.ignore_patterns(*{"rooms360", "measured", "circle", "tracking"} - {*tracks})
        shutil.copytree(
            official / "entries" / name, empty_official / "entries" / name, ignore=others
        )
    index = sslbench.build_leaderboard(empty_official, tmp_path / "site").read_text("utf-8")
    plot = index.partition('id="transfer"')[2].partition("</svg>")[0]
    assert ">chance<" in plot
    assert "gcc-phat" not in plot
