"""A board's static site. It makes no outside request, and works from a disk as from a server."""

from functools import partial
from pathlib import Path

from sslbench.core import outputs
from sslbench.core.errors import UserError
from sslbench.core.files import expand_home
from sslbench.leaderboard import board as boards
from sslbench.leaderboard import figures, standings
from sslbench.leaderboard.check import check_leaderboard
from sslbench.reports import pages
from sslbench.scoring import ranking
from sslbench.scoring.labels import CONDITIONS, Headings
from sslbench.scoring.scores import missing_coordinates
from sslbench.scoring.tallies import METRICS

INDEX, HEADLINE = "index.html", "headline.md"

# Both are frontal and have clips of 1 s, so what differs is simulation against measurement.
_SIMULATED, _MEASURED = "front10", "measured"


def build_leaderboard(
    folder: str | Path = boards.DEFAULT_FOLDER, output: str | Path = "site"
) -> Path:
    """Check a board and write its site. Returns the front page's path.

    `output` is a new or empty folder, or an earlier site, in which only the site's own files are
    replaced.
    """
    board, output = boards.open_board(folder), expand_home(output)
    for part in (boards.ENTRIES, boards.TRACKS):
        if output.resolve().is_relative_to((board.folder / part).resolve()):
            raise UserError(f"{output} lies among the board's {part}. Give -o another folder.")
    outputs.check_folder(output, "site")
    ranked = standings.standings(board, check_leaderboard(folder))
    entries = standings.entry_order(ranked)
    by_name = {table.track.name: table for table in ranked if table.track.official}
    transfer = None
    if {_SIMULATED, _MEASURED} <= set(by_name):
        transfer = figures.against_measured(by_name[_SIMULATED], by_name[_MEASURED])

    render = partial(
        pages.render,
        board=board.settings,
        ranked=ranked,
        metrics=METRICS,
        missing_coordinates=missing_coordinates,
        rank_rule=ranking.RULE,
        too_few=ranking.TOO_FEW,
        conditions=Headings(CONDITIONS, part="Part"),
    )
    package = "sslbench.leaderboard"
    files = {
        INDEX: render("index.html", package, root="", entries=entries, transfer=transfer),
        HEADLINE: standings.headline_table(ranked),
        "leaderboard.json": standings.as_json(board, ranked),
        "leaderboard.csv": standings.as_csv(ranked),
    }
    for table in ranked:
        stem, compute = f"tracks/{table.track.name}", figures.against_compute(table)
        files[f"{stem}.html"] = render(
            "track.html", package, root="../", table=table, compute=compute
        )
        files[f"{stem}.csv"] = standings.as_csv([table])
        files[f"{stem}.tex"] = standings.as_latex(table)
    for entry in entries:
        files[f"entries/{entry.slug}.html"] = render("entry.html", package, root="../", entry=entry)
    outputs.write_folder(output, "site", files)
    return output / INDEX
