"""What the flow learns about a trained recipe. Plain values only, so its process needs no torch."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

METRICS = {"accuracy": "accuracy", "macro_f1": "macro-F1", "roc_auc": "ROC AUC"}


@dataclass(frozen=True)
class Scores:
    """One part of the split, by metric: over the single seeds, and for the seeds' averaged answer."""

    mean: dict[str, float]
    std: dict[str, float]
    ensemble: dict[str, float]


@dataclass(frozen=True)
class Result:
    """One recipe with all its seeds.

    Attributes:
        parameters: The recipe's fields, with those that it filled in from the graph.
        fits: Where its groups of seeds lie in the store.
        metric: The selection metric.
        comparable: Whether there are enough validation nodes to choose between recipes.
        beats_guessing: Whether, on validation nodes, it beats always naming the commonest class.
        hops: How far it reads, or None if it is tied to its graph.
        curves: The mean over seeds at some epochs, by name and epoch.
        details: The whole evaluation as JSON, with per-class figures and confusion matrices.
        notes: Sentences for the user.
    """

    recipe: str
    parameters: dict[str, Any]
    seeds: int
    fits: tuple[str, ...]
    metric: str
    validation: Scores | None
    test: Scores | None
    comparable: bool
    beats_guessing: bool
    hops: int | None
    curves: dict[str, dict[int, float]]
    details: str
    notes: tuple[str, ...]

    def figures(self) -> dict[str, float]:
        """Every score under a flat name, such as test_accuracy_mean."""
        return {
            f"{part}_{metric}_{kind}": value
            for part, scores in (("validation", self.validation), ("test", self.test))
            if scores
            for kind, values in asdict(scores).items()
            for metric, value in values.items()
        }


def comparison(results: Sequence[Result]) -> list[list[str]]:
    """A header, and a row for each recipe: the mean and standard deviation over seeds, in percent."""
    metric = results[0].metric
    tested = list(dict.fromkeys(["accuracy", "macro_f1", metric]))
    header = [
        "recipe",
        "seeds",
        f"validation {METRICS[metric]}",
        *(f"test {METRICS[name]}" for name in tested),
    ]
    rows = [
        [
            each.recipe,
            str(each.seeds),
            _cell(each.validation, metric),
            *(_cell(each.test, name) for name in tested),
        ]
        for each in results
    ]
    return [header, *rows]


def _cell(scores: Scores | None, metric: str) -> str:
    if not scores or metric not in scores.mean:
        return "-"
    return f"{100 * scores.mean[metric]:.1f} ± {100 * scores.std[metric]:.1f}"
