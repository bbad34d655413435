"""Reading a recipe from its name or file, with overrides, and reporting all of its problems."""

import copy
import os
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from sslbench.acoustics.receivers.choosing import BUILT_IN_HEADS
from sslbench.core.errors import UserError, refuse, suggest
from sslbench.core.files import expand_home
from sslbench.recipe import checks
from sslbench.recipe.receiver import head_files
from sslbench.recipe.recordings import ImportRecipe
from sslbench.recipe.schema import Recipe

DEFAULT = "front10"
AnyRecipe = Recipe | ImportRecipe
Overrides = Sequence[str] | Mapping[str, Any]

_PATH_KEYS = {"files", "head", "folder", "labels", "sofa", "datasets"}


def built_in_recipes() -> dict[str, Path]:
    """The recipes that come with the package, by name."""
    folder = Path(str(files("sslbench.recipes")))
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def load_recipe(
    recipe: str | os.PathLike[str] | AnyRecipe | None = None, overrides: Overrides = ()
) -> AnyRecipe:
    """Read and check a recipe.

    Parameters
    ----------
    recipe
        A built-in name, a TOML file or a recipe already loaded; `front10` if None.
    overrides
        ``["room.rt60_s=0.4"]`` or ``{"room.rt60_s": 0.4}``. None, spelled ``none``, removes a
        key. Paths in them start from the working directory.
    """
    if isinstance(recipe, AnyRecipe):
        if not overrides:
            return recipe
        where, folder = f"the recipe {recipe.name!r}", Path.cwd()
        data = recipe.model_dump(mode="json", exclude_defaults=True)
    else:
        path = _find(DEFAULT if recipe is None else recipe)
        where, folder, data = str(recipe or DEFAULT), path.absolute().parent, read_toml(path)
        data.setdefault("name", re.sub(r"\W", "_", path.stem)[:100])
    problems, given = [], []
    for key, value in _items(overrides):
        given.append(re.findall(r"[^.\[\]]+", key) or [key])
        if problem := _override(data, key, value, given):
            problems.append(problem)
    data = _without_removed(data)
    if isinstance(download := data.get("download"), dict):
        for key in {"files", "folder"} & set(download):
            download[key] = str(folder / expand_home(str(download[key])))
    # With a download, other paths wait for its folder: see `in_folder`.
    return _validate(data, None if download else folder, where, problems)


def in_folder(recipe: Recipe, folder: Path) -> Recipe:
    """The recipe with its relative paths starting from `folder`."""
    return _heads_listed(Recipe.model_validate(recipe.model_dump(), context={"folder": folder}))


def _heads_listed(recipe: Recipe) -> Recipe:
    return recipe.model_copy(update={"receiver": recipe.receiver.with_files_listed()})


def _find(recipe: str | os.PathLike[str]) -> Path:
    known = built_in_recipes()
    if isinstance(recipe, str) and recipe in known:
        return known[recipe]
    if not Path(recipe).is_file():
        raise UserError(
            f"There is no recipe {str(recipe)!r}. Expected a TOML file or one of "
            f"{', '.join(known)}.{suggest(str(recipe), known)}"
        )
    return Path(recipe)


def read_toml(path: Path) -> dict[str, Any]:
    """A TOML file's tables, or a refusal that says how to correct it."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8, as TOML asks.") from error
    except tomllib.TOMLDecodeError as error:
        raise UserError(
            f"{path} is not valid TOML: {error}. Text goes in straight quotes, decimals take a "
            "point, and paths take / and not \\."
        ) from error


def _items(overrides: Overrides) -> Iterator[tuple[str, Any]]:
    if isinstance(overrides, Mapping):
        yield from overrides.items()
        return
    for override in [overrides] if isinstance(overrides, str) else overrides:
        key, equals, text = (part.strip() for part in override.partition("="))
        if not (key and equals):
            raise UserError(f"--set {override}: expected KEY=VALUE, such as splits.train=1000.")
        try:
            yield key, tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            yield key, None if text.lower() == "none" else text


def _override(data: dict[str, Any], key: str, value: Any, given: list[list[str]]) -> str | None:
    """Set a dotted key in place; return the problem, if there is one.

    `given` holds the parts of each key that has been set, ending with this one's.
    """
    *parents, last = given[-1]
    names = [part for part in given[-1] if not part.lstrip("-").isdigit()]
    if value is None:  # no later check would see that a removed key is misspelt
        for depth, name in enumerate(names):
            known = _keys(_model(data), names[:depth])
            if known and name not in known:
                return _unknown(key, name, known)
    table: Any = data
    try:
        for part in parents:
            if value is None and isinstance(table, dict) and part not in table:
                return None
            table = table[int(part)] if isinstance(table, list) else table.setdefault(part, {})
        if isinstance(table, list):
            table[int(last)] = _from_cwd(parents[-1], value)
        elif value is None:
            table.pop(last, None)
        else:
            for other in _alternatives(_model(data), names):
                rival = [*parents, other]
                also_set = any(rival[: len(parts)] == parts[: len(rival)] for parts in given)
                if not also_set:
                    table.pop(other, None)
            table[last] = _from_cwd(last, value)
    except (AttributeError, IndexError, TypeError, ValueError):
        return (
            f"{key}: there is nothing to set under {'.'.join(parents)}. Set that key whole, or "
            "name an entry of a list by its number from 0, as in sounds.0.kind."
        )
    return None


def _without_removed(value: Any) -> Any:
    """Close the gaps in lists. This comes last, so that each override counts entries alike."""
    if isinstance(value, dict):
        return {key: _without_removed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_removed(item) for item in value if item is not None]
    return value


def _from_cwd(key: str, value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _from_cwd(name, item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_from_cwd(key, item) for item in value]
    is_path = key in _PATH_KEYS and isinstance(value, str | Path)
    if is_path and str(value).lower() not in ("", *BUILT_IN_HEADS):
        return str(expand_home(value).absolute())
    return value.tolist() if hasattr(value, "tolist") else value


def _model(data: dict[str, Any]) -> type[AnyRecipe]:
    return ImportRecipe if "recordings" in data else Recipe


def _validate(
    data: dict[str, Any], folder: Path | None, where: str, problems: list[str]
) -> AnyRecipe:
    model = _model(data)
    # A table's own checks run only once its values are in order, and the checks between tables
    # only on a whole recipe. So what is wrong is dropped and the rest is tried again.
    data, recipe = copy.deepcopy(data), None
    faulty: set[str] = set()
    dropped: set[tuple[int | str, ...]] = set()
    for _ in range(4):
        try:
            recipe = model.model_validate(data, context={"folder": folder})
            break
        except ValidationError as error:
            found = {place_of(detail): detail for detail in error.errors()}
            for place, detail in found.items():
                if not any(gone[: len(place)] == place for gone in dropped):
                    problems.append(describe_problem(model, place, detail))
                if detail["type"] != "extra_forbidden":
                    faulty.add(str(place[0]) if place else "")
                _drop(data, place)
            dropped |= set(found)
    if isinstance(recipe, Recipe):
        recipe = _heads_listed(recipe)
        problems += checks.problems(recipe, faulty)
    elif recipe and recipe.recordings.head and len(head_files(recipe.recordings.head)) > 1:
        head = recipe.recordings.head
        problems.append(f"recordings.head: {head} means several files; name the one that recorded.")
    refuse(f"Cannot use {where}", list(dict.fromkeys(problems)))
    if recipe is None:
        raise UserError(f"Cannot use {where}.")
    return recipe


def place_of(detail: ErrorDetails) -> tuple[int | str, ...]:
    """The keys that lead to one of pydantic's errors."""
    return tuple(part for part in detail["loc"] if not str(part).startswith("<"))


def _drop(data: dict[str, Any], place: tuple[int | str, ...]) -> None:
    """Remove the innermost key of `place` that the data has."""
    node: Any = data
    owner, depth = None, 0
    for level, part in enumerate(place):
        if isinstance(node, dict) and part in node:
            owner, depth = node, level
        elif not (isinstance(node, list) and isinstance(part, int) and part < len(node)):
            break
        node = node[part]
    if owner is not None:
        del owner[place[depth]]


def describe_problem(
    model: type[BaseModel], place: tuple[int | str, ...], detail: ErrorDetails
) -> str:
    """One of pydantic's errors, in the recipe's own words."""
    name = ".".join(map(str, place))
    if detail["type"] == "extra_forbidden":
        return _unknown(name, str(place[-1]), _keys(model, place[:-1]))
    if detail["type"] == "missing":
        return f"{name}: missing; add it."
    message = re.sub(r"^Value error, ", "", detail["msg"]).replace("Input should be", "expected")
    message = re.sub(r"a valid dictionary or instance of \w+", "a table", message)
    shown = repr(detail["input"])
    whole_table = isinstance(detail["input"], dict) and not {"min", "values"} & set(detail["input"])
    found = "" if whole_table or len(shown) > 100 else f"found {shown}; "
    text = f"{name}: {found}{message[0].lower()}{message[1:]}".rstrip(".")
    return text if text.endswith("?") else f"{text}."


def _unknown(name: str, key: str, known: list[str]) -> str:
    hint = suggest(key, known) or f" Expected one of {', '.join(known)}."
    return f"{name}: unknown key.{hint}"


def _tables(kind: Any, place: Sequence[int | str]) -> list[type[BaseModel]]:
    """The tables that may stand at `place`, under a type."""
    if not (isinstance(kind, type) and issubclass(kind, BaseModel)):
        return [table for inner in get_args(kind) for table in _tables(inner, place)]
    names = [part for part in place if isinstance(part, str)]
    if not names:
        return [kind]
    field = kind.model_fields.get(names[0])
    return _tables(field.annotation, names[1:]) if field else []


def _keys(model: type[BaseModel], place: Sequence[int | str]) -> list[str]:
    """The keys allowed in the table at `place`."""
    return [key for table in _tables(model, place) for key in table.model_fields]


def _alternatives(model: type[BaseModel], place: Sequence[str]) -> set[str]:
    """The keys of which the one at `place` is one, if only one may be given."""
    tables = _tables(model, place[:-1])
    choices = [keys for table in tables for keys in getattr(table, "alternatives", ())]
    return {key for keys in choices if place[-1] in keys for key in keys}
