"""Front ends: what a network sees the image through. Each takes RGB in [0, 1], and has `out_channels`."""

import lazy_loader

# The names are in __init__.pyi. Each is imported when it is first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
