"""Axes and marks as SVG. A plotting library would take longer to load than a small graph takes to train."""

import math
import re
from collections.abc import Iterable, Mapping
from html import escape

Point = tuple[float, float]
Ticks = Mapping[float, str]

# Paul Tol's schemes, which colour-blind readers can tell apart.
COLOURS = (
    *("#0077bb", "#ee7733", "#009988", "#cc3311", "#33bbee", "#ee3377"),
    *("#332288", "#999933", "#882255", "#ddcc77", "#117733", "#aa4499"),
)
GREY, INK, GRID = "#9aa3ad", "#1f2933", "#e6e9ed"
_NOT_IN_XML = re.compile("[\x00-\x1f\ufffe\uffff]")


def ticks(low: float, high: float, scale: float = 1) -> dict[float, str]:
    """About five round values, each labelled as itself times `scale`."""
    rough = (high - low) / 6
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * each for each in (1, 2, 5, 10) if power * each >= rough)
    numbers = range(math.ceil(low / step), math.floor(high / step + 1e-9) + 1)
    return {number * step: f"{round(number * step * scale, 9):,g}" for number in numbers}


def span(values: Iterable[float], most: float = math.inf) -> Point:
    """The values' range with some room around it."""
    listed = list(values)
    room = (max(listed) - min(listed)) / 20 or 0.01
    return min(listed) - room, min(max(listed) + room, most)


def shortened(text: str, length: int = 22) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


class Plot:
    """Marks take data coordinates. `margins` are left, top, right and bottom, in pixels."""

    def __init__(
        self,
        title: str,
        x: Point,
        y: Point,
        size: tuple[int, int] = (460, 300),
        margins: tuple[int, int, int, int] = (48, 56, 16, 44),
    ) -> None:
        self._x, self._y, self._size, self._marks = x, y, size, list[str]()
        self.left, self.top = margins[:2]
        self.right, self.bottom = size[0] - margins[2], size[1] - margins[3]
        self.text((12, 22), title, "start", font_size=14, font_weight=600)

    def at(self, x: float, y: float) -> Point:
        across, up = ((value - low) / (high - low) for value, (low, high) in ((x, self._x), (y, self._y)))
        return self.left + across * (self.right - self.left), self.bottom - up * (self.bottom - self.top)

    def axes(self, x: Ticks, y: Ticks, label: str, grid: bool = True) -> None:
        for value, name in x.items():
            self.text((self.at(value, 0)[0], self.bottom + 16), name)
            self.line([(value, self._y[0]), (value, self._y[1])] * grid, GRID, 1)
        for value, name in y.items():
            self.text((self.left - 6, self.at(0, value)[1] + 4), name, "end")
            self.line([(self._x[0], value), (self._x[1], value)] * grid, GRID, 1)
        self.text(((self.left + self.right) / 2, self._size[1] - 10), label)

    def legend(self, colours: Mapping[str, str], beside: bool = False) -> None:
        """In a row under the title, or in a column to the right."""
        x, y = (self.right + 20.0, self.top + 10.0) if beside else (17.0, 39.0)
        for name, colour in colours.items():
            self._add("circle", cx=x, cy=y, r=4.5, fill=colour)
            self.text((x + 9, y + 4), name, "start")
            x, y = (x, y + 19) if beside else (x + 26 + 6.5 * len(name), y)

    def line(self, points: Iterable[Point], colour: str, width: float = 1.6, **style: object) -> None:
        if path := " ".join("{:.1f},{:.1f}".format(*self.at(*point)) for point in points):
            self._add("polyline", points=path, fill="none", stroke=colour, stroke_width=width, **style)

    def dots(self, points: Iterable[Point], colour: str, radius: float = 3, **style: object) -> None:
        path = "".join("M{:.1f} {:.1f}h0".format(*self.at(*point)) for point in points)
        self._add("path", d=path, stroke=colour, stroke_width=2 * radius, stroke_linecap="round", **style)

    def box(self, corner: Point, opposite: Point, colour: str, **style: object) -> None:
        (x, y), (far_x, far_y) = self.at(*corner), self.at(*opposite)
        size = {"width": abs(far_x - x), "height": abs(far_y - y)}
        self._add("rect", x=min(x, far_x), y=min(y, far_y), fill=colour, **size, **style)

    def text(self, pixel: Point, text: str, anchor: str = "middle", **style: object) -> None:
        self._add("text", text, x=pixel[0], y=pixel[1], text_anchor=anchor, **style)

    def svg(self) -> str:
        width, height = self._size
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" fill="{INK}" '
            'font-family="system-ui,Helvetica,Arial,sans-serif" font-size="11.5">'
            f'<rect width="100%" height="100%" rx="6" fill="#fff"/>{"".join(self._marks)}</svg>'
        )

    def _add(self, tag: str, text: str = "", /, **attributes: object) -> None:
        listed = "".join(
            f' {name.replace("_", "-")}="{round(value, 2) if isinstance(value, float) else value}"'
            for name, value in attributes.items()
        )
        self._marks.append(f"<{tag}{listed}>{escape(_NOT_IN_XML.sub(' ', text))}</{tag}>")
