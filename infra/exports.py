"""What Dask workers do for the registry: settle which model wins, and write its files to the store."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from gcn import store

from . import archives, fits
from .promotion import Decision, on_its_own
from .results import Result


def outranks(graph_uri: str, better: Result, worse: Result) -> bool:
    """Whether one recipe is better than another beyond noise, on the validation nodes."""
    from gcn import Split
    from gcn.evaluation import beyond_noise

    graph = fits.graph_at(graph_uri)
    nodes = graph.nodes_in(Split.VALIDATION)
    answers = (fits.load(result.fits).predict_proba(nodes=nodes) for result in (better, worse))
    return beyond_noise(better.metric, next(answers), next(answers), graph.labels[nodes])  # type: ignore[arg-type]


def export(
    snapshot: store.Snapshot, result: Result, champion: tuple[int, str] | None, uri: str
) -> tuple[Result, Decision]:
    """Write the model that is to be registered. `champion` is a version, and its folder or archive."""
    from gcn import serving

    from .contest import Entrant, contest

    new = Entrant(fits.graph_at(snapshot.uri), fits.load(result.fits), store.load_encoders(snapshot), result)
    winner, decision = new, on_its_own(result)
    if champion:
        with _opened(champion[1]) as folder:
            winner, decision = contest(new, snapshot, champion[0], serving.Folder(folder))
    fitted, manifest = winner.fitted, snapshot.manifest()
    if winner is new:
        fitted = replace(fitted, probabilities=fitted.predict_proba(new.graph)[None], kept=None)
    facts = {
        "graph": snapshot.name,
        "graph_digest": snapshot.digest,
        "label": snapshot.label,
        "weighted": snapshot.weighted,
        "options": manifest["options"] | {"id": manifest.get("columns", {}).get("id")},
    }
    with archives.writing(uri) as folder:
        serving.write(folder / "model", winner.graph, fitted, winner.encoders, facts, winner.trained)
    return winner.result, decision


@contextmanager
def _opened(location: str) -> Iterator[Path]:
    with archives.reading(location) if location.endswith(".zip") else nullcontext(Path(location)) as folder:
        yield folder
