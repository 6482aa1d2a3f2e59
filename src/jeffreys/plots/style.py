"""The one style, and the figure that carries it."""

import io
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import matplotlib.style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

# Okabe and Ito's palette. Lines also differ in their dashes, for printing in grey.
BLUE, RED, GREEN, ORANGE, PURPLE, SKY = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9"
INK, GREY, PALE = "#1A1A1A", "#666666", "#BBBBBB"
H1, H0 = BLUE, RED
LINES: tuple[dict[str, Any], ...] = (
    {"color": BLUE, "linestyle": "-"},
    {"color": RED, "linestyle": "--"},
    {"color": GREEN, "linestyle": "-."},
    {"color": PURPLE, "linestyle": ":"},
    {"color": ORANGE, "linestyle": (0, (8, 2))},
    {"color": SKY, "linestyle": (0, (3, 1, 1, 1, 1, 1))},
)
GUIDE: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "zorder": 1.5}
POINT: dict[str, Any] = {"linestyle": "none", "markersize": 7, "markeredgecolor": INK, "clip_on": False, "zorder": 4}

_METADATA: dict[str, dict[str, None]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
_ONE_AT_A_TIME = threading.RLock()
_MISSING_GLYPH = "Glyph .* missing from|Matplotlib currently does not support"

# For the scripts that matplotlib's own font lacks: what Linux, macOS and Windows bring.
_OTHER_SCRIPTS = (
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "WenQuanYi Micro Hei", "Noto Sans Devanagari", "Noto Sans Thai"),
    *("Arial Unicode MS", "Hiragino Sans", "Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "Nirmala UI"),
)


def _settings() -> dict[str, Any]:
    installed = {font.name for font in fontManager.ttflist if font.weight == 400}
    return {
        "font.family": ["DejaVu Sans", *(name for name in _OTHER_SCRIPTS if name in installed), "sans-serif"],
        "text.color": INK,
        "lines.linewidth": 1.8,
        "lines.markeredgewidth": 0.8,
        "legend.frameon": False,
        "figure.constrained_layout.h_pad": 0.08,
        "figure.constrained_layout.w_pad": 0.08,
        "pdf.fonttype": 42,
        "svg.fonttype": "none",
        "svg.hashsalt": "jeffreys",
    }


@contextmanager
def applied() -> Iterator[None]:
    """Use the style for a block, whatever the user's settings. A missing glyph matters only once it is painted.

    matplotlib's settings belong to the whole process. Threads take turns, or one would restore another's style.
    """
    with _ONE_AT_A_TIME, matplotlib.style.context(["default", _settings()]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", _MISSING_GLYPH)
        yield


def save(figure: Figure, target: Path | IO[bytes], form: str, dpi: int = 300) -> None:
    """Write a figure with no date in it, so that the same result gives the same bytes."""
    with applied(), warnings.catch_warnings(record=True) as caught:
        if form != "svg":  # there the viewer chooses the fonts
            warnings.filterwarnings("always", _MISSING_GLYPH)
        figure.savefig(target, format=form, dpi=dpi, metadata=_METADATA[form])
    for message in dict.fromkeys(str(warning.message) for warning in caught if not _is_glyph(warning)):
        warnings.warn(message, stacklevel=3)
    if any(map(_is_glyph, caught)):
        advice = "Save it as .svg, or install a font such as Noto Sans CJK."
        warnings.warn(
            f"No installed font has some letters of the labels, so the plot shows boxes. {advice}", stacklevel=3
        )


def _is_glyph(warning: warnings.WarningMessage) -> bool:
    return bool(re.match(_MISSING_GLYPH, str(warning.message)))


class Picture(Figure):
    """A figure that needs no screen, and shows itself in a notebook although pyplot does not know it."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        FigureCanvasAgg(self)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        image = io.BytesIO()
        save(self, image, "png", 200)
        return image.getvalue(), {"width": round(100 * self.get_figwidth())}
