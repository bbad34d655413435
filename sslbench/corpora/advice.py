"""Naming a setting in a message, as an option of a command or as a key of a recipe."""


def setting(
    name: str, value: str | float | bool | list[int], *, flag: bool, key: bool = True
) -> str:
    """Such as ``--invert-channel 1 (in a recipe, invert_channel = 1)``, or either part alone."""
    option = "--" + name.removesuffix("_deg").replace("_", "-")
    if isinstance(value, bool):
        in_recipe = f"{name} = {str(value).lower()}"
        option = option if value else f"no {option}"
    elif isinstance(value, list):
        option, in_recipe = f"{option} {' '.join(map(str, value))}", f"{name} = {value}"
    elif isinstance(value, str):
        option, in_recipe = f"{option} {value}", f'{name} = "{value}"'
    else:
        option, in_recipe = f"{option} {value:g}", f"{name} = {value:g}"
    if flag and key:
        return f"{option} (in a recipe, {in_recipe})"
    return option if flag else in_recipe
