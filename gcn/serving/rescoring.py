"""A model's weights on a later snapshot of its graph."""

from dataclasses import replace
from typing import TYPE_CHECKING

from .. import store
from ..errors import InputError
from ..graph import Graph
from .folder import Folder

if TYPE_CHECKING:
    from ..fitted import Fitted


def rescore(folder: Folder, snapshot: store.Snapshot) -> tuple[Graph, "Fitted"]:
    """The snapshot as the model's own encoders read it, and the model with its answers there."""
    if folder.hops is None and snapshot.digest != folder.facts.get("graph_digest"):
        raise folder.tied("another snapshot")
    if snapshot.directed != folder.directed:
        kinds = ("undirected", "directed")
        raise InputError(
            f"The model's graph is {kinds[folder.directed]}, and the snapshot is {kinds[snapshot.directed]}."
        )
    graph = store.load(snapshot, encoders=folder.encoders)
    mean = folder.fitted.predict_proba(graph)
    return graph, replace(folder.fitted, probabilities=mean[None])
