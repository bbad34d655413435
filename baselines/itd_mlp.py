"""A small network on the cross-correlation between the ears.

Amouyal and Rainton (1995), Sound Localization in the Horizontal Plane: A Binaural Approach.
"""

from functools import partial

from sslbench.training import atr

load = partial(atr.load, "itd-mlp")
training = partial(atr.training, "itd-mlp")
