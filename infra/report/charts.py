"""The report's pictures. Scores are in percent."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise

from gcn.recipes import BASELINES

from .diagnosis import Diagnosis, Learning
from .plot import COLOURS, GREY, INK, Plot, shortened, span, ticks

_WIDE = 640  # Both UIs show the report in a column of about this width.
_CLASSES_IN_MATRIX = 20
_STEP_COLOURS = {"M-step": "#fde9d3", "E-step": "#dcefe9"}


def standings(found: Diagnosis, metric: str) -> Plot:
    ranked = sorted(found.standings.items(), key=lambda item: item[1].score)
    intervals = [(max(0, each.score - each.margin), min(1, each.score + each.margin)) for _, each in ranked]
    x = span(
        [*(end for pair in intervals for end in pair), *(s for _, each in ranked for s in each.seeds)], 1
    )
    size, title = (_WIDE, 100 + 34 * len(ranked)), f"{metric[0].upper()}{metric[1:]} on {found.part} nodes"
    plot = Plot(title, x, (-0.6, len(ranked) - 0.4), size, (128, 56, 52, 44))
    plot.axes(ticks(*x, 100), {row: name for row, (name, _) in enumerate(ranked)}, f"{metric}, %")
    plot.legend({"selected": COLOURS[1], "other recipes": COLOURS[0], "baselines": GREY})
    for row, ((name, each), interval) in enumerate(zip(ranked, intervals, strict=True)):
        colour = COLOURS[1] if name == found.chosen else GREY if name in BASELINES else COLOURS[0]
        plot.line([(end, row) for end in interval], colour, 3)
        plot.dots([(each.score, row)], colour, 5.5)
        plot.dots([(seed, row - 0.3) for seed in each.seeds], colour, 1.6)
        plot.text((plot.right + 12, plot.at(0, row)[1] + 4), f"{100 * each.score:.1f}", "start")
    return plot


def learning(recipe: str, history: Learning, names: Mapping[str, str], title: str, scale: int) -> Plot:
    """`names` gives the curves to draw and their labels."""
    curves = {label: history.curves[name] for name, label in names.items() if history.curves.get(name)}
    last = max(1, *(max(curve) for curve in curves.values()))
    y = span(value for curve in curves.values() for value in curve.values())
    plot, shaded = Plot(f"{recipe}: {title}", (0, last), y, (460, 250)), {}
    for (phase, first), (_, end) in pairwise([*history.phases, ("", last)]):
        if (step := phase.partition(" ")[0]) in _STEP_COLOURS:
            shaded[step] = _STEP_COLOURS[step]
            plot.box((first, y[0]), (end, y[1]), shaded[step])
    plot.axes(ticks(0, max(last, 6)) if last >= 6 else {0: "0", last: str(last)}, ticks(*y, scale), "epoch")
    colours = {label: COLOURS[0 if label == "validation" else 3] for label in curves}
    for label, curve in curves.items():
        plot.line(curve.items(), colours[label])
    plot.legend(colours | shaded)
    return plot


def confusion(found: Diagnosis) -> Plot:
    """Of many classes the largest are shown, and the rest as one."""
    kept = _largest(dict(enumerate(map(sum, found.confusion))), _CLASSES_IN_MATRIX)
    names = [shortened(found.classes[each], 16) for each in kept] + ["others"] * (
        len(kept) < len(found.classes)
    )
    places, count = {each: place for place, each in enumerate(kept)}, len(names)
    cells = Counter[tuple[int, int]]()
    for true, row in enumerate(found.confusion):
        for said, nodes in enumerate(row):
            cells[places.get(true, len(kept)), places.get(said, len(kept))] += nodes
    room, side = round(7 * max(map(len, names))), 460 if count <= 10 else _WIDE
    margins = (room + 24, 40, 16, round(0.7 * room) + 44)
    plot = Plot("Confusion: rows are the true classes", (0, count), (count, 0), (side, side - 60), margins)
    plot.axes({}, {place + 0.5: name for place, name in enumerate(names)}, "predicted class", grid=False)
    for place, name in enumerate(names):
        x, y = plot.at(place + 0.5, 0)[0] + 3, plot.bottom + 13.0
        plot.text((x, y), name, "end", transform=f"rotate({-40 * (room > 21)} {x:.0f} {y})")
    for (true, said), nodes in cells.items():
        share = nodes / max(1, sum(cells[true, each] for each in range(count)))
        plot.box(
            (said + 0.02, true + 0.02), (said + 0.98, true + 0.98), COLOURS[0], opacity=0.04 + 0.96 * share
        )
        if nodes:
            (x, y), shown = plot.at(said + 0.5, true + 0.5), f"{nodes / 1000:.0f}k" if nodes > 9999 else nodes
            plot.text((x, y + 4), str(shown), fill="#fff" if share > 0.55 else INK, font_size=10.5)
    return plot


def calibration(found: Diagnosis) -> Plot:
    title = f"Calibration: expected error {100 * found.calibration_error:.1f} points"
    plot = Plot(title, (0, 1.02), (0, 1.02), (460, 400))
    plot.axes(ticks(0, 1, 100), ticks(0, 1, 100), "confidence, %")
    plot.legend({"accuracy, sized by nodes": COLOURS[0], "perfect calibration": GREY})
    plot.line([(0, 0), (1, 1)], GREY, stroke_dasharray="4 4")
    plot.line([(confidence, accuracy) for confidence, accuracy, _ in found.calibration], COLOURS[0])
    for confidence, accuracy, nodes in found.calibration:
        plot.dots([(confidence, accuracy)], COLOURS[0], 2 + 8 * (nodes / found.nodes) ** 0.5)
    return plot


def by_degree(found: Diagnosis) -> Plot:
    y = span((value for *_, scores in found.by_degree for value in scores.values()), 1.005)
    plot = Plot(
        "Accuracy by degree, %", (-0.5, len(found.by_degree) - 0.5), y, (_WIDE, 270), (48, 40, 150, 58)
    )
    names = {place: name for place, (name, *_) in enumerate(found.by_degree)}
    plot.axes({float(place): name for place, name in names.items()}, ticks(*y, 100), "neighbours (nodes)")
    for place, (_, nodes, _) in enumerate(found.by_degree):
        plot.text((plot.at(place, 0)[0], plot.bottom + 30), f"({nodes:,})", fill="#616e7c")
    colours = dict(zip(found.standings, COLOURS, strict=False))
    for recipe, colour in colours.items():
        points = [(float(place), scores[recipe]) for place, (*_, scores) in enumerate(found.by_degree)]
        plot.line(points, colour, stroke_dasharray="5 4" if recipe in BASELINES else "none")
        plot.dots(points, colour)
    plot.legend(colours, beside=True)
    return plot


def representation(found: Diagnosis) -> Plot:
    xs, ys, labels = zip(*found.picture, strict=True)
    kept = _largest(Counter(label for label in labels if label >= 0), len(COLOURS))
    plot = Plot(f"t-SNE of {len(labels):,} nodes", span(xs), span(ys), (_WIDE, 420), (16, 36, 220, 12))
    plot.dots([(x, y) for x, y, label in found.picture if label not in kept], GREY, 2.5, opacity=0.6)
    legend = {}
    for each, colour in zip(kept, COLOURS, strict=False):
        plot.dots([(x, y) for x, y, label in found.picture if label == each], colour, 3, opacity=0.85)
        legend[shortened(found.classes[each], 26)] = colour
    plot.legend(legend | ({"others or no label": GREY} if set(labels) - set(kept) else {}), beside=True)
    return plot


def _largest(sizes: Mapping[int, int], count: int) -> Sequence[int]:
    return sorted(sorted(sizes, key=lambda each: -sizes[each])[:count])
