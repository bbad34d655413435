"""Run each topic in a process of its own, so that none inherits another's threads or memory."""

import subprocess
import sys
from pathlib import Path

import click

TOPICS = sorted(
    path.stem
    for path in Path(__file__).parent.glob("*.py")
    if "\ndef main(" in path.read_text(encoding="utf-8") and path.stem != "__main__"
)


@click.command()
@click.argument("topics", nargs=-1, type=click.Choice(TOPICS))
def main(topics: tuple[str, ...]) -> None:
    """Print the tables of the given TOPICS, or of all."""
    failed = False
    for topic in topics or TOPICS:
        print(f"\n# {topic}\n", flush=True)
        failed |= subprocess.call([sys.executable, "-m", f"benchmarks.{topic}"]) != 0
    sys.exit(failed)


if __name__ == "__main__":
    main()
