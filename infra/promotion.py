"""Which recipe of a run is registered, and whether its version becomes the champion.

Both decisions read validation nodes only.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from . import registry, tracking
from .results import Result

CHAMPION = "champion"


@dataclass(frozen=True)
class Decision:
    promoted: bool
    reason: str


def select(candidates: Sequence[Result]) -> Result:
    """The best mean answer, the earlier on a tie. With too few validation nodes to tell, the first."""
    if not all(result.comparable for result in candidates):
        return candidates[0]
    return max(
        candidates, key=lambda result: result.validation.ensemble[result.metric] if result.validation else 0
    )


def promote(name: str, version: int, result: Result, exclusive: bool) -> Decision:
    """Decide, under `registry.lock`. Deciding again completes a run that ended just after registering."""
    champion = registry.aliases(name).get(CHAMPION)
    if champion is not None:
        return Decision(
            False, f"{'it' if champion == version else f'version {champion}'} is the champion already"
        )
    if result.validation is None:
        return Decision(False, "there are no validation nodes to show that it beats guessing")
    if not result.beats_guessing:
        return Decision(False, "it does not beat always guessing the commonest class")
    if not exclusive:
        return Decision(
            False, "promotion in a shared registry needs a shared Prefect server (PREFECT_API_URL)"
        )
    tracking.client().set_registered_model_alias(name, CHAMPION, str(version))
    return Decision(True, "it is the first version that beats guessing")
