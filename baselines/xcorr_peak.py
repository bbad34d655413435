"""The peak of the plain cross-correlation, turned into an angle by the receiver's own delays."""

from collections.abc import Callable

import numpy as np

from sslbench.cues import steering
from sslbench.cues.correlation import itd_s
from sslbench.models.setup import Setup


def load(setup: Setup) -> Callable[[np.ndarray], np.ndarray]:
    responses, rate = setup.steering_responses(), setup.sample_rate
    max_s = steering.longest_lag(responses) / rate
    view = steering.in_view_of_delays(setup.field_of_view, setup.fold_axis_deg, setup.channels)
    return steering.delay_matcher(responses, view, lambda pairs: itd_s(pairs, rate, max_s))
