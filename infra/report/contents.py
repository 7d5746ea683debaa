"""What a run's report says, in order."""

from collections.abc import Iterator, Sequence
from typing import Any

from gcn.store.report import summary

from ..results import METRICS, Result, comparison
from . import charts
from .diagnosis import Diagnosis
from .document import Section
from .plot import Plot


def sections(results: Sequence[Result], found: Diagnosis, data_report: dict[str, Any]) -> list[Section]:
    metric, chosen = METRICS[results[0].metric], found.chosen
    nodes = f"{found.nodes:,} {found.part} nodes"
    return [
        Section(
            "Recipes and baselines",
            [
                f"A large dot scores the seeds' averaged answer on the {nodes}, and its bar is the 95% "
                "bootstrap interval over those nodes. Small dots are single seeds, and the table has their "
                f"mean and standard deviation. Selection goes by {metric} on the validation nodes alone.",
                *dict.fromkeys(note for result in results for note in result.notes),
            ],
            pictures=[("Recipes against baselines", charts.standings(found, metric))],
            table=comparison(results),
        ),
        Section("The data", points=summary(data_report)),
        Section(
            f"Where {chosen} is right and wrong",
            [f"On the {nodes}. A model is well calibrated if it is right as often as it is confident."],
            pictures=[
                ("Confusion matrix", charts.confusion(found)),
                ("Calibration", charts.calibration(found)),
                ("Accuracy by degree", charts.by_degree(found)),
            ],
        ),
        Section(
            f"What {chosen} learned",
            ["The first seed's last hidden layer, coloured by true class. Only nearness has a meaning."],
            pictures=[("The learned representation", charts.representation(found))],
        ),
        Section(
            "Learning curves",
            ["Means over the seeds still training. GMNN trains p in its M-steps and q in its E-steps."],
            pictures=list(_curves(found, results[0].metric)),
        ),
    ]


def _curves(found: Diagnosis, metric: str) -> Iterator[tuple[str, Plot]]:
    panels = [
        ({"loss": "training", "validation_loss": "validation"}, "loss", 1),
        ({f"validation_{metric}": "validation"}, f"{METRICS[metric]}, %", 100),
    ]
    for recipe, history in found.learning.items():
        for names, title, scale in panels:
            if any(map(history.curves.get, names)):
                yield f"{recipe}: {title}", charts.learning(recipe, history, names, title, scale)
