"""Which recipe of a run is registered, and which version is the champion.

Every decision reads validation nodes only, and every change of an alias happens under `registry.lock`.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from gcn.errors import InputError

from . import registry, tracking
from .results import Result

CHAMPION, CHALLENGER = "champion", "challenger"
# On a version whose aliases are still to be set, and on the model: the earlier champions, the latest last.
PENDING, EARLIER = "gcnflow.pending", "gcnflow.earlier_champions"
_DECISION = "gcnflow.decision."
_REMEMBERED = 500


@dataclass(frozen=True)
class Decision:
    """
    Attributes:
        champion: The version that was the champion then.
        carried: Whether its weights won, and are registered over the new snapshot.
        nodes: How many validation nodes the two were compared on.
        score: The newly trained model's `metric` there, beside `champion_score`.
    """

    promoted: bool
    reason: str
    champion: int | None = None
    carried: bool = False
    metric: str | None = None
    nodes: int | None = None
    score: float | None = None
    champion_score: float | None = None

    @property
    def alias(self) -> str | None:
        return CHAMPION if self.promoted else CHALLENGER if self.champion else None

    def tags(self) -> dict[str, str]:
        fields = {name: value for name, value in asdict(self).items() if value is not None}
        return {
            _DECISION + name: value if isinstance(value, str) else json.dumps(value)
            for name, value in fields.items()
        }

    @classmethod
    def from_tags(cls, tags: Mapping[str, str]) -> "Decision":
        fields: dict[str, Any] = {
            name: text if name in ("reason", "metric") else json.loads(text)
            for name in cls.__dataclass_fields__
            if (text := tags.get(_DECISION + name))
        }
        return cls(**fields)


def select(candidates: Sequence[Result], outranks: Callable[[Result, Result], bool]) -> Result:
    """The best mean answer, the earlier on a tie. With too few validation nodes to tell, the first.

    One that is tied to its graph must also outrank the best that can score new nodes.
    """
    comparable = all(result.comparable for result in candidates)
    if comparable:
        candidates = sorted(
            candidates,
            key=lambda result: (
                result.beats_guessing,
                result.validation and result.validation.ensemble[result.metric],
            ),
            reverse=True,
        )
    best = candidates[0]
    portable = next((result for result in candidates if result.hops is not None), best)
    if portable is best or best.beats_guessing > portable.beats_guessing:
        return best
    return best if comparable and outranks(best, portable) else portable


def on_its_own(result: Result) -> Decision:
    """The decision where there is no champion."""
    if result.validation is None:
        return Decision(False, "there are no validation nodes to show that it beats guessing")
    if not result.beats_guessing:
        return Decision(False, "it does not beat always guessing the commonest class")
    return Decision(True, "it is the first version that beats guessing")


def settle(name: str, version: int) -> Decision:
    """Act on the decision in a version's tags, once. So a run can finish what a killed one began."""
    client, champion = tracking.client(), registry.aliases(name).get(CHAMPION)
    tags = client.get_model_version(name, str(version)).tags
    decision = Decision.from_tags(tags)
    if PENDING not in tags or (decision.alias and champion not in (decision.champion, version)):
        holder = "it" if champion == version else f"version {champion}"
        return Decision(False, f"{holder} is the champion already" if champion else "it was judged before")
    if decision.promoted:
        _crown(name, version)
    elif decision.alias:
        client.set_registered_model_alias(name, decision.alias, str(version))
    client.delete_model_version_tag(name, str(version), PENDING)
    return decision


def promote(name: str, version: int) -> int | None:
    """Make a version the champion by hand. Gives the champion before."""
    with registry.lock(name):
        registry.resolve(f"models:/{name}/{version}")
        before = _crown(name, version)
        tracking.client().set_model_version_tag(name, str(version), "gcnflow.by_hand", "promoted")
    return before


def rollback(name: str) -> tuple[int, int | None]:
    """Restore the champion before this one. Gives it, and the one that it replaces."""
    client = tracking.client()
    with registry.lock(name):
        earlier, champion = _earlier(name), registry.aliases(name).get(CHAMPION)
        while earlier and (earlier[-1] == champion or not registry.exists(name, earlier[-1])):
            earlier.pop()
        if not earlier:
            raise InputError(
                f"{name} has no earlier champion. Choose one with `gcnflow promote {name} VERSION`."
            )
        client.set_registered_model_alias(name, CHAMPION, str(earlier[-1]))
        client.set_registered_model_tag(name, EARLIER, json.dumps(earlier[:-1]))
        if champion:
            client.set_model_version_tag(name, str(champion), "gcnflow.by_hand", "rolled back")
    return earlier[-1], champion


def _crown(name: str, version: int) -> int | None:
    client, aliases = tracking.client(), registry.aliases(name)
    before = aliases.get(CHAMPION)
    # The list comes first: if the alias then fails to move, `rollback` passes over the extra entry.
    if before and before != version:
        client.set_registered_model_tag(name, EARLIER, json.dumps([*_earlier(name), before][-_REMEMBERED:]))
    client.set_registered_model_alias(name, CHAMPION, str(version))
    if aliases.get(CHALLENGER) == version:
        client.delete_registered_model_alias(name, CHALLENGER)
    return before


def _earlier(name: str) -> list[int]:
    return list(json.loads(registry.model(name).tags.get(EARLIER, "[]")))
