"""Which files a model has read, so that a result can record their hashes."""

import ast
import os
import site
import sys
import tokenize
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from sslbench.models.baselines import baselines_folder

# Libraries open these from C or Rust, where Python's audit hook does not see it.
_OPENED_NATIVELY = (".safetensors", ".onnx", ".h5", ".hdf5", ".keras", ".tflite", ".pt", ".pth")
_watchers: list[set[Path]] = []


class FilesRead:
    """What one model file has imported and opened, apart from installed packages."""

    def __init__(self, file: Path) -> None:
        self._file, self._folder = file, file.parent
        self._opened: set[Path] = set()
        _install_audit_hook()

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Note each file that Python opens for reading meanwhile."""
        _watchers.append(self._opened)
        try:
            yield
        finally:
            _watchers.pop()

    def by_name(
        self, asked_for: Iterable[Path] = (), options: Iterable[Any] = ()
    ) -> dict[str, Path]:
        """The files so far, with those that ``setup.path`` gave out or that options' values name.

        A result is published, so a name does not tell where on the user's disk a file lay.
        """
        opened = [path for path in self._opened if not is_installed(path)]
        files = {_source_of(path) for path in opened if path.is_file()} | {self._file}
        for path in asked_for:
            inside = path.rglob("*") if path.is_dir() else [path]
            files |= {file for file in inside if file.suffix != ".pyc"}
        files = {file for file in files if file.is_file()}
        files |= self._named_weights(files, [text for text in options if isinstance(text, str)])

        named: dict[str, Path] = {}
        for path in sorted({Path(os.path.normpath(file)) for file in files if file.is_file()}):
            beside = path.is_relative_to(self._folder)
            name = path.relative_to(self._folder).as_posix() if beside else f".../{path.name}"
            while name in named:
                name = f".../{name}"
            named[name] = path
        return dict(sorted(named.items()))

    def _named_weights(self, known: set[Path], options: list[str]) -> set[Path]:
        """Files that the code or the options name, for libraries that open files unseen."""
        texts = options + [text for path in known if path.suffix == ".py" for text in _texts(path)]
        texts = [text for text in texts if 0 < len(text.encode(errors="replace")) < 250]
        places = [base / text for text in texts for base in (self._folder, Path.cwd())]
        places = [place for place in places if os.path.exists(place)]  # noqa: PTH110 (never raises)
        folders = {self._folder} | {place for place in places if place.is_dir()}
        found = {place for place in places if place.suffix in _OPENED_NATIVELY and place.is_file()}
        for suffix in _OPENED_NATIVELY:
            mentioned = any(text.endswith(suffix) for text in texts)
            if mentioned and not any(path.suffix == suffix for path in found | known):
                # The name is put together as the model runs, so any such file may be the one.
                found |= {path for folder in folders for path in folder.glob(f"*{suffix}")}
        return found


def is_installed(path: Path) -> bool:
    """Whether a file belongs to Python, a library or the system; versions speak for those."""
    return (
        str(path).startswith(_installed_folders())
        or "site-packages" in path.parts  # of another environment, on which this one is stacked
        or path.suffix in (".nbi", ".nbc")  # numba's cache
    )


@cache
def _installed_folders() -> tuple[str, ...]:
    ours = [Path(__file__).parents[1], baselines_folder()]  # apart only in a checkout
    python = [Path(os.__file__).parent, *site.getsitepackages(), site.getusersitepackages()]
    system = ["/proc", "/sys", "/dev", "/etc", "/usr/lib", "/usr/share"]
    return tuple(f"{folder}{os.sep}" for folder in [*ours, *python, *system])


@cache
def _install_audit_hook() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if _watchers and event == "open":
            path, _, flags = arguments
            writes = flags & (os.O_WRONLY | os.O_RDWR)
            opener = sys._getframe().f_back
            # Libraries that inspect the call stack, as torch does, look up our callers' source.
            looks_up_source = opener is not None and opener.f_code is tokenize.open.__code__
            if not (isinstance(path, int) or writes or looks_up_source):
                _watchers[-1].add(Path(os.fsdecode(path)).absolute())

    sys.addaudithook(hook)


def _texts(source: Path) -> list[str]:
    """The strings in a Python file. A search of its text would also find those in comments."""
    try:
        nodes = ast.walk(ast.parse(source.read_bytes()))
    except SyntaxError:  # it was read as data, not run
        return []
    values = [node.value for node in nodes if isinstance(node, ast.Constant)]
    return [value for value in values if isinstance(value, str)]


def _source_of(path: Path) -> Path:
    if path.parent.name == "__pycache__":
        return path.parent.parent / f"{path.name.split('.')[0]}.py"
    return path
