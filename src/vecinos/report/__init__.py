"""The plots of the commands' reports, and others that show a method at work.

Every plot draws on `ax`, or on a new figure if none is given, and returns the axes. One with
several panels takes and returns a list, `axes`.
"""

import lazy_loader

# Names load on first use, so that a job that draws nothing does without Matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
