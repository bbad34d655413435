"""Which parts of the renderer give a recipe other audio or labels than release 0.1.0 did."""

from sslbench.recipe.schema import Recipe


def audio_revisions(recipe: Recipe) -> dict[str, int]:
    """The revision of each revised part that the recipe uses. It goes into the fingerprint.

    Raise a part's number with any change to what it renders. Heads and measured rooms are not
    listed, as their own identities change with the way that they are read.
    """
    if recipe.variety is None:
        return {}
    varied = set(recipe.variety.model_dump(exclude_defaults=True))
    revisions = {}
    if _ratios_depend_on(varied, recipe):
        revisions["variety.ratios"] = 1
    return revisions


def _ratios_depend_on(varied: set[str], recipe: Recipe) -> bool:
    """Whether these keys of `[variety]` bear on an SNR, or on a ratio between sources."""
    if recipe.noise and varied & {"sensor_snr_db", "clipping_db"}:
        return True
    several = recipe.interferers or max(recipe.source.count) > 1
    mixed = recipe.noise or several or "sensor_snr_db" in varied
    return bool(mixed and varied & {"ear_gain_db", "ear_colour_db", "low_pass_hz"})
