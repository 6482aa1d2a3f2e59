"""The Jeffreys–Lindley paradox and its calibration, after Villa and Walker (arXiv:1503.04098), in their units.

One observation x ~ N(θ, 1). H0 is θ = 0, with prior probability ρ0; under H1, θ ~ N(0, σ²). A rule makes ρ0 a
function of σ. It is "equal", "robert", "dellaportas", "villa-walker", a fixed probability, or a function from σ to ρ0.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
