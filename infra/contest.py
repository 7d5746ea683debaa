"""A newly trained model against the champion, on validation nodes that neither has trained on."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any, cast

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray

from gcn import Fitted, Graph, InputError, Split, evaluation
from gcn.encoders import Encoders
from gcn.listing import listed
from gcn.recipes import Metric
from gcn.serving import Folder
from gcn.serving.ids import positions
from gcn.serving.rescoring import rescore
from gcn.store import Snapshot

from .promotion import Decision, on_its_own
from .results import Result, Scores

_SAMPLE = 1000  # nodes that show whether two graphs are about the same things
_SHARED_EDGES, _SHARED_LABELS = 0.5, 0.75


@dataclass(frozen=True)
class Entrant:
    """A model on the new snapshot. `trained` has the ids that it learned from, if in another snapshot."""

    graph: Graph
    fitted: Fitted
    encoders: Encoders
    result: Result
    trained: pa.Array | None = None


def contest(new: Entrant, snapshot: Snapshot, version: int, champion: Folder) -> tuple[Entrant, Decision]:
    """The model to register over the snapshot, and whether it becomes the champion."""
    graph, metric, alone = new.graph, cast(Metric, new.result.metric), on_its_own(new.result)
    unseen = positions(graph.ids, champion.trained) < 0
    nodes = np.flatnonzero((graph.split == Split.VALIDATION) & unseen)
    theirs = champion.index.find(graph.ids.take(nodes))
    if mismatch := _mismatch(graph, snapshot, champion, theirs):
        return new, Decision(False, f"it cannot be compared with version {version}: {mismatch}", version)

    changed, rescored = snapshot.digest != champion.facts["graph_digest"], None
    if changed:
        with suppress(InputError):  # It is tied to its graph, or the columns that it reads are gone.
            rescored = _rescored(champion, snapshot, new.result, unseen)
    if rescored:
        answers = rescored.fitted.predict_proba(nodes=nodes).numpy()
    else:
        nodes, answers = nodes[theirs >= 0], champion.arrays["scores"][theirs[theirs >= 0], 1:]
    ours, old = new.fitted.predict_proba(nodes=nodes), _by_class(answers, champion.classes, graph)
    labels = torch.from_numpy(graph.labels[nodes])
    score, champion_score = (evaluation.score(metric, each, labels).item() for each in (ours, old))

    is_tied, was_tied = new.fitted.hops is None, champion.hops is None
    if (changed and not rescored) or (was_tied and not is_tied):
        wins = not evaluation.beyond_noise(metric, old, ours, labels)
        limit = "is tied to its graph" if was_tied else "cannot read the new snapshot"
        reason = f"it is {'not ' if wins else ''}worse beyond noise than version {version}, which {limit}"
    elif is_tied and not was_tied:
        wins = evaluation.beyond_noise(metric, ours, old, labels)
        reason = (
            f"it is tied to its graph, and {'' if wins else 'not '}better beyond noise than version {version}"
        )
    else:
        wins = score >= champion_score
        reason = f"it is {'at least as good as' if wins else 'worse than'} version {version}"
    figures = f"({metric} {score:.4f} against {champion_score:.4f} on {len(nodes):,} validation nodes)"
    reason = f"{reason if alone.promoted else alone.reason} {figures}"
    decision = Decision(
        wins and alone.promoted, reason, version, False, metric, len(nodes), score, champion_score
    )
    if not decision.promoted and rescored and rescored.result.beats_guessing:
        reason = f"it carries version {version}'s weights over. The new {new.result.recipe} lost: {reason}"
        return rescored, replace(decision, promoted=True, carried=True, reason=reason)
    return new, decision


def _mismatch(graph: Graph, snapshot: Snapshot, champion: Folder, common: NDArray[Any]) -> str | None:
    if snapshot.label != champion.facts["label"]:
        return f"its label column is {snapshot.label!r}, not {champion.facts['label']!r}"
    if missing := [name for name in champion.classes if name not in graph.classes]:
        return f"it lacks the classes {listed(missing)}"
    if not (common >= 0).any():
        return "they have no validation nodes in common"
    if _unrelated(graph, champion):
        return "the same ids have other edges and other labels"
    return None


def _unrelated(graph: Graph, champion: Folder) -> bool:
    """Two jobs can share a name, a label column, the classes 0 and 1 and the ids 1 to n, and nothing else."""
    theirs = champion.index.find(graph.ids)
    labels = np.where(theirs >= 0, champion.arrays["labels"][theirs], -1)
    nodes = np.flatnonzero((labels >= 0) & np.isin(graph.split, [Split.TRAIN, Split.VALIDATION]))
    if not len(nodes := nodes[:: 1 + len(nodes) // _SAMPLE]):
        return False
    alike = (
        np.array(graph.classes)[graph.labels[nodes]]
        == np.array(champion.facts["graph_classes"])[labels[nodes]]
    )
    now, before = graph.adjacency[nodes].tocoo(), champion.weights[theirs[nodes]].tocoo()
    links = (now.col != nodes[now.row]) & (theirs[now.col] >= 0)
    pairs = now.row[links].astype(np.int64) << 32 | theirs[now.col[links]]
    shared = np.isin(pairs, before.row.astype(np.int64) << 32 | before.col)
    return bool(alike.mean() < _SHARED_LABELS and shared.sum() < _SHARED_EDGES * len(shared))


def _rescored(champion: Folder, snapshot: Snapshot, new: Result, unseen: NDArray[np.bool_]) -> Entrant:
    graph, fitted = rescore(champion, snapshot)
    answers = _by_class(fitted.probabilities[0].numpy(), champion.classes, graph)
    fair = replace(graph, split=np.where(unseen, graph.split, Split.NONE).astype(np.int8))
    scored = evaluation.evaluate(replace(fitted, probabilities=answers[None]), fair)
    validation, test = (
        Scores({}, {}, part.ensemble) if part else None for part in (scored.validation, scored.test)
    )
    nodes = fair.nodes_in(Split.VALIDATION)
    labels = graph.labels[nodes]
    result = replace(
        new,
        recipe=fitted.recipe.name,
        parameters=asdict(fitted.recipe),
        seeds=len(fitted.seeds),
        fits=(),
        validation=validation,
        test=test,
        beats_guessing=evaluation.beats_guessing(
            cast(Metric, new.metric), answers[nodes], labels, int(np.bincount(labels).argmax())
        ),
        hops=fitted.hops,
        curves={},
        details=json.dumps({"classes": graph.classes, "phases": [], **asdict(scored)}),
        notes=(),
    )
    return Entrant(graph, fitted, champion.encoders, result, champion.trained)


def _by_class(probabilities: NDArray[np.float32], classes: tuple[str, ...], graph: Graph) -> torch.Tensor:
    """With a column for each of the graph's classes. Those that are newer than the model get 0."""
    aligned = np.zeros((len(probabilities), graph.num_classes), np.float32)
    aligned[:, [graph.classes.index(name) for name in classes]] = probabilities
    return torch.from_numpy(aligned)
