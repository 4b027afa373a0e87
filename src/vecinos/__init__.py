"""Learning from neighbours: exact search, k-NN rules, instance selection and k-means."""

import lazy_loader

from vecinos.storage.legacy import names as _released_names

__version__ = "0.3.0"

# Names load on first use, so that the command line starts without Numba or scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

_released_names.install()
