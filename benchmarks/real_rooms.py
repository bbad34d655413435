"""binaural-net against the classical baselines in Surrey rooms A and B.

It needs the files of the `measured` recipe, and offers to download them as that recipe does.
"""

import numpy as np

from sslbench import evaluate
from sslbench.core import angles
from sslbench.core.tables import render
from sslbench.recipe.loading import AnyRecipe, load_recipe
from sslbench.scoring.result import Result

MODELS = ("binaural-net", "srp-phat", "gcc-phat", "xcorr-peak")


def short_speech() -> AnyRecipe:
    """`measured` with its speech alone, without noise: 20 clips of 250 ms from each position."""
    recipe = load_recipe("measured", {"clip_s": 0.25, "noise": None, "splits.test": 2 * 37 * 20})
    return recipe.model_copy(update={"sounds": dict(recipe)["sounds"][:1]})


def errors_deg(result: Result) -> np.ndarray:
    """Each clip's absolute error."""
    truth, answer = result.labels["azimuth_deg"], result.predictions["azimuth_deg"]
    return np.abs(angles.difference(truth, answer))


def row(model: str) -> list[str]:
    """RMSE on 250 ms of clean speech in each room, then MAE on the two halves of `measured`."""
    short, whole = evaluate(model, short_speech()), evaluate(model, "measured")
    rooms = [short.labels["room"] == room for room in ("surrey-a", "surrey-b")]
    clean = np.isinf(whole.labels["snr_db"])
    figures = [np.sqrt(np.mean(errors_deg(short)[room] ** 2)) for room in rooms]
    figures += [errors_deg(whole)[part].mean() for part in (clean, ~clean)]
    return [model, *(f"{figure:.2f}°" for figure in figures)]


def main() -> None:
    headers = ["Model", "Speech, A: RMSE", "Speech, B: RMSE", "Clean: MAE", "Noisy: MAE"]
    print(render(headers, [row(model) for model in MODELS]))


if __name__ == "__main__":
    main()
