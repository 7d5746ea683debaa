"""What Dask workers do: train groups of seeds into the store, and score them."""

import json
import math
import threading
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import gcn
from gcn import files

from . import archives, cluster, digests, workspace
from .graph_cache import graph_at as graph_at
from .results import Result, Scores

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from gcn import evaluation

CURVE_POINTS = 100
# A training uses every core of its worker, and is sized as if it had the memory to itself.
_training = threading.Lock()


def location(snapshot_digest: str, recipe: "gcn.Recipe", seeds: Sequence[int]) -> str:
    """Where a group of seeds lies. The name covers everything that shapes the weights."""
    key = digests.digest(asdict(recipe), list(seeds), digests.library())
    return f"{workspace.store()}/fits/{snapshot_digest}/{recipe.name}-{key}.zip"


def checkpoints(uri: str) -> str:
    """The folder from which an unfinished group of seeds resumes."""
    return uri.removesuffix(".zip") + ".checkpoints"


def train(graph_uri: str, recipe: "gcn.Recipe", seeds: Sequence[int], device: str, uri: str) -> str | None:
    """The name of this worker, or None if the store has the group already."""
    from distributed import get_worker

    report = cluster.reporter()
    with _training:
        # Dask runs a finished task again when the worker that held its result has died.
        if archives.exists(uri):
            return None
        graph = graph_at(graph_uri)
        # Every seed's answer for every node would dwarf the graph. Only the winner's are needed, and later.
        held_out = graph.split >= gcn.Split.VALIDATION
        scored = (held_out if held_out.any() else graph.split == gcn.Split.TRAIN).nonzero()[0]
        fitted = gcn.fit(
            graph, recipe, seeds, device, progress=report, checkpoint=checkpoints(uri), keep=scored
        )
        with archives.writing(uri) as folder:
            fitted.save(folder)
    files.remove(checkpoints(uri))
    return str(get_worker().name)


def assess(graph_uri: str, fits: Sequence[str]) -> Result:
    import numpy as np

    from gcn import evaluation

    graph, fitted = graph_at(graph_uri), load(fits)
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
            fitted.predict_proba(nodes=nodes),
            labels,
            int(np.bincount(labels).argmax()),
        ),
        hops=fitted.hops,
        curves={name: thinned(curve, CURVE_POINTS) for name, curve in fitted.curves.items()},
        details=json.dumps({"classes": fitted.classes, "phases": fitted.phases, **asdict(scored)}),
        notes=tuple(fitted.notes),
    )


def load(fits: Sequence[str]) -> "gcn.Fitted":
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


def thinned(curve: "NDArray[Any]", points: int) -> dict[int, float]:
    """The mean over the seeds still training, at evenly spaced epochs and the last."""
    import numpy as np

    epochs = np.flatnonzero(np.isfinite(curve).any(0))
    kept = epochs[:: -max(1, math.ceil(len(epochs) / points))][::-1]
    return dict(zip(kept.tolist(), np.nanmean(curve[:, kept], 0).tolist(), strict=True))
