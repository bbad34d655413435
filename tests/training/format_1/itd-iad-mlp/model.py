"""A small network on cross-correlation and level differences together.

Amouyal and Rainton (1995), Sound Localization in the Horizontal Plane: A Binaural Approach.
"""

from functools import partial

from sslbench.training import atr

load = partial(atr.load, "itd-iad-mlp")
training = partial(atr.training, "itd-iad-mlp")
