"""One look for all figures, with no global state, so that a server can draw them too."""

import io
import threading
from collections.abc import Sequence

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

INK, GREY, FAINT = "#1c2430", "#8792a2", "#e3e8ee"
BLUE, RED, GREEN = "#2563b0", "#cf4a30", "#17866b"
PALETTE = (BLUE, RED, GREEN, "#c98a10", "#8450b5", "#2ba3c4")
_NO_METADATA = dict.fromkeys(("Date", "Creator", "Type", "Format"))
_drawing = threading.Lock()  # matplotlib's settings, and its parser of formulas, are shared by all threads.


def panels(height: float, shares: Sequence[float] = (1,), width: float = 10) -> tuple[Figure, list[Axes]]:
    """A page-wide figure of panels that share their horizontal axis."""
    figure = Figure(figsize=(width, height), layout="constrained")
    axes = list(figure.subplots(len(shares), sharex=True, squeeze=False, height_ratios=shares)[:, 0])
    for panel in axes:
        panel.spines[["top", "right", "left"]].set_visible(False)
        panel.spines["bottom"].set_color(GREY)
        panel.tick_params(which="both", length=0, pad=6, labelcolor=INK)
        panel.grid(axis="y", color=FAINT)
        panel.set_axisbelow(True)
    return figure, axes


def legend(figure: Figure, columns: int = 7) -> Figure:
    figure.legend(loc="outside upper left", ncols=columns, frameon=False)
    return figure


def plain(name: str) -> str:
    """matplotlib would read dollars as mathematics, and leave a leading underscore's line out of the legend."""
    return " " + name.replace("$", r"\$")


def svg(figure: Figure) -> str:
    """An element to put in a page. Text stays text, and the same figure gives the same bytes."""
    out = io.StringIO()
    for patch in (figure.patch, *(panel.patch for panel in figure.axes)):
        patch.set(facecolor="none", edgecolor="none")
    for axis in (axis for panel in figure.axes for axis in (panel.xaxis, panel.yaxis) if axis.get_scale() == "log"):
        low, high = axis.get_view_interval()
        if high > 100 * low:  # Minor ticks then show nothing, and take most of the time.
            axis.minorticks_off()
    with _drawing, rc_context({"svg.fonttype": "none", "svg.hashsalt": "twin"}):  # `savefig` would draw it twice.
        FigureCanvasSVG(figure).print_svg(out, metadata=_NO_METADATA)  # type: ignore[no-untyped-call]
    return out.getvalue()[out.getvalue().index("<svg") :]
