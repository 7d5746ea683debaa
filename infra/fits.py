"""What Dask workers do: train groups of seeds into the store, score them, and export them as a model."""

import json
import math
import threading
from collections.abc import Sequence
from dataclasses import asdict
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import gcn
from gcn import store

from . import archives, cluster, digests, workspace
from .results import Result, Scores

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from gcn import evaluation

CURVE_POINTS = 100
# A training uses every core of its worker, and is sized as if it had the memory to itself.
_training = threading.Lock()
_loading = threading.Lock()


def location(snapshot_digest: str, recipe: "gcn.Recipe", seeds: Sequence[int]) -> str:
    """Where a group of seeds lies. The name covers everything that shapes the weights."""
    key = digests.digest(asdict(recipe), list(seeds), digests.library())
    return f"{workspace.store()}/fits/{snapshot_digest}/{recipe.name}-{key}.zip"


def train(graph_uri: str, recipe: "gcn.Recipe", seeds: Sequence[int], device: str, uri: str) -> None:
    report = cluster.reporter()
    with _training:
        # Dask runs a finished task again when the worker that held its result has died.
        if not archives.exists(uri):
            fitted = gcn.fit(graph_at(graph_uri), recipe, seeds=seeds, device=device, progress=report)
            with archives.writing(uri) as folder:
                fitted.save(folder)


def assess(graph_uri: str, fits: Sequence[str]) -> Result:
    import numpy as np

    from gcn import evaluation

    graph, fitted = graph_at(graph_uri), _load(fits)
    scored = evaluation.evaluate(fitted, graph)
    nodes = graph.nodes_in(gcn.Split.VALIDATION)
    labels = graph.labels[nodes]
    return Result(
        recipe=fitted.recipe.name,
        parameters=asdict(fitted.recipe),
        seeds=len(fitted.seeds),
        fits=tuple(fits),
        metric=scored.metric,
        validation=_summary(scored.validation),
        test=_summary(scored.test),
        comparable=len(nodes) >= evaluation.MIN_VALIDATION_NODES,
        beats_guessing=len(nodes) > 0
        and evaluation.beats_guessing(
            scored.metric,
            fitted.predict_proba()[nodes],
            labels,
            int(np.bincount(labels).argmax()),
        ),
        hops=fitted.hops,
        curves={name: _thinned(curve) for name, curve in fitted.curves.items()},
        details=json.dumps({"classes": fitted.classes, "phases": fitted.phases, **asdict(scored)}),
        notes=tuple(fitted.notes),
    )


def export(graph_uri: str, fits: Sequence[str], uri: str) -> None:
    from gcn import serving

    with archives.writing(uri) as folder:
        serving.write(folder, graph_at(graph_uri), _load(fits))


def graph_at(uri: str) -> "gcn.Graph":
    with _loading:
        return _last_graph(uri)


@lru_cache(maxsize=1)
def _last_graph(uri: str) -> "gcn.Graph":
    return store.load(uri)


def _load(fits: Sequence[str]) -> "gcn.Fitted":
    groups = []
    for uri in fits:
        with archives.reading(uri) as folder:
            groups.append(gcn.Fitted.load(folder))
    return gcn.Fitted.concat(groups)


def _summary(scores: "evaluation.Scores | None") -> Scores | None:
    if scores is None:
        return None
    mean, std = ({metric: figure(metric) for metric in scores.seeds} for figure in (scores.mean, scores.std))
    return Scores(mean, std, scores.ensemble)


def _thinned(curve: "NDArray[Any]") -> dict[int, float]:
    """The mean over the seeds still training, at evenly spaced epochs and the last."""
    import numpy as np

    epochs = np.flatnonzero(np.isfinite(curve).any(0))
    kept = epochs[:: -max(1, math.ceil(len(epochs) / CURVE_POINTS))][::-1]
    return dict(zip(kept.tolist(), np.nanmean(curve[:, kept], 0).tolist(), strict=True))
