"""``list`` and ``new``: what comes with the package, and starter files."""

import ast
import shlex
from importlib.resources import files
from pathlib import Path

import click

from sslbench.core import outputs


@click.command("list")
@click.argument("what", type=click.Choice(["recipes", "baselines", "materials"]), required=False)
def list_(what: str | None) -> None:
    """Show the built-in recipes and baselines, or the wall materials."""
    sections = {"recipes": _recipes, "baselines": _baselines, "materials": _materials}
    formatter = click.HelpFormatter(max_width=120)
    for name in [what] if what else ["recipes", "baselines"]:
        with formatter.section(name.capitalize()):
            formatter.write_dl(sections[name](), col_max=40)
    click.echo(formatter.getvalue(), nl=False)


def _recipes() -> list[tuple[str, str]]:
    from sslbench.recipe.loading import built_in_recipes

    return [
        (name, path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# "))
        for name, path in built_in_recipes().items()
    ]


def _baselines() -> list[tuple[str, str]]:
    from sslbench.models.loading import baseline_names

    rows = []
    for name in baseline_names():
        source = (files("sslbench.baselines") / f"{name.replace('-', '_')}.py").read_bytes()
        rows.append((name, (ast.get_docstring(ast.parse(source)) or "").partition("\n")[0]))
    return rows


def _materials() -> list[tuple[str, str]]:
    from sslbench.acoustics.rooms.shoebox import material_absorptions

    rows = [("(absorption at, in Hz)", " 125  250  500   1k   2k   4k   8k")]
    for name, by_band in material_absorptions().items():
        rows.append((name, " ".join(f"{absorption:.2f}" for absorption in by_band)))
    return rows


@click.command()
@click.argument("what", type=click.Choice(["recipe", "model"]))
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def new(what: str, file: Path) -> None:
    """Write a commented recipe or model FILE to start from."""
    if what == "model":
        text = (files("sslbench.models") / "templates/model.py.txt").read_text(encoding="utf-8")
    else:  # without a name of its own, a recipe is called after its file
        text = (files("sslbench.recipes") / "front10.toml").read_text(encoding="utf-8")
        text = text.replace('name = "front10"\n', "")
    outputs.check_file(file)
    outputs.write_files(file.parent, {file.name: text})
    step = "evaluate" if what == "model" else "make-dataset"
    click.echo(f"Wrote {file}. Edit it, then run: sslbench {step} {shlex.quote(str(file))}")
