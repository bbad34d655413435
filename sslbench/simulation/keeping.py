"""The parts of a mix that a recipe's `keep` stores beside it, at the mix's gain and timing."""

import numpy as np

from sslbench.dataset.plan import response_taps
from sslbench.recipe.schema import Recipe
from sslbench.simulation.propagation import hear_directly
from sslbench.simulation.render import Rendered
from sslbench.simulation.scene import Scene


def kept_signals(recipe: Recipe, scene: Scene, rendered: Rendered) -> dict[str, np.ndarray]:
    """A clip's float32 arrays by name, as `shards.signal_shapes` lists them."""
    kept: dict[str, np.ndarray] = {}
    if not recipe.keep:
        return kept

    def recorded(signal: np.ndarray, slot: int) -> np.ndarray:
        signal = signal * np.float32(rendered.gains[slot])
        return rendered.mics.filtered(signal) if rendered.mics else signal

    targets = sum(emitter.is_target for emitter in scene.emitters)
    if "direct" in recipe.keep:
        directs = [hear_directly(scene, slot, rendered.sources[slot]) for slot in range(targets)]
        kept["direct"] = np.sum([recorded(one, slot) for slot, one in enumerate(directs)], axis=0)
    if "clean" in recipe.keep or "sources" in recipe.keep:
        sources = np.zeros((recipe.sources, *rendered.audio.shape), np.float32)
        for slot, source in enumerate(rendered.sources):
            # The interferers' rows follow those of as many targets as any clip can have.
            row = slot if slot < targets else slot - targets + max(recipe.source.count)
            sources[row] = recorded(source.audio, slot)
        kept |= {"clean": sources.sum(axis=0), "sources": sources}
    if "response" in recipe.keep:
        first, taps = rendered.sources[0], response_taps(scene.samples, recipe.sample_rate)
        response = np.zeros((len(first.response), first.emission + taps), np.float32)
        response[:, : first.response.shape[1]] = first.response[:, : response.shape[1]]
        kept["response"] = recorded(response, 0)[:, first.emission :]
    return {name: np.ascontiguousarray(kept[name]) for name in recipe.keep}
