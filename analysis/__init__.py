"""Tables and files in, results out. The names in `__init__.pyi` load on first use, so a server never imports torch."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
