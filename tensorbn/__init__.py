"""Exact inference and learning for discrete Bayesian networks and influence diagrams, on JAX.

The public names are listed in `__init__.pyi`. Each is imported on first use, so that the command
line can show its help without waiting for JAX.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
