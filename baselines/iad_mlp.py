"""A small network on the level differences between the ears in 32 bands.

Amouyal and Rainton (1995), Sound Localization in the Horizontal Plane: A Binaural Approach.
"""

from functools import partial

from sslbench.training import atr

load = partial(atr.load, "iad-mlp")
training = partial(atr.training, "iad-mlp")
