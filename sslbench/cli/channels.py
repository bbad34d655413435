"""``--channels`` with any count of numbers, which click does not offer."""

from itertools import takewhile

import click


class TakesChannels(click.Command):
    """A command whose ``--channels`` takes all the whole numbers that follow it, two at least."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Count the numbers, and then parse as click does."""
        following = args[args.index("--channels") + 1 :] if "--channels" in args else []
        [option] = (param for param in self.params if param.name == "channels")
        option.nargs = max(len(list(takewhile(str.isdecimal, following))), 2)
        return super().parse_args(ctx, args)
