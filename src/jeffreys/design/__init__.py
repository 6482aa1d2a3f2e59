"""Plan a test: the chance of compelling evidence, the sample size, sequential stopping, and a level α to match."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
