"""A dense network from raw audio to the source's x and y. Train it first.

Van den Bergh (2019), Sound Source Localisation in a Simulated Environment.
"""

from functools import partial

from sslbench.training import thesis

load = partial(thesis.load, "dense")
training = partial(thesis.training, "dense")
