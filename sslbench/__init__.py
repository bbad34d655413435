"""Make sound-localisation datasets, score models on them and publish the scores."""

import lazy_loader

from sslbench.core.files import place_library_caches

__version__ = "0.1.0"

place_library_caches()

# The names in __init__.pyi are imported on first use, so that `sslbench --help` waits for neither
# NumPy nor torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
