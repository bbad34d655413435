"""A convolutional network from raw audio to the source's angle. Train it first.

Van den Bergh (2019), Sound Source Localisation in a Simulated Environment.
"""

from functools import partial

from sslbench.training import thesis

load = partial(thesis.load, "cnn-angle")
training = partial(thesis.training, "cnn-angle")
