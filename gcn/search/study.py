"""The search itself. It imports no torch: trials run wherever `attempt` sends them."""

import math
import random
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import dataclass, replace
from statistics import fmean

import optuna
from optuna.trial import TrialState

from .. import recipes
from ..traits import MIN_VALIDATION_NODES, Traits
from .space import families

# Apart from the winner's own seeds, whose validation scores are then not the picked ones.
_SEEDS = [10_000, 10_001, 10_002, 10_003]
_ENOUGH_TO_SHARE = 2000  # validation nodes
_SHARE_FOR_WINNER = 0.45  # of the budget, at most
_FREE_FIELDS = 2
_MARGIN = 1.5  # on the estimate of the winner's training

# (recipe, seeds, folds, seconds allowed) -> validation scores; none if it ran out of time or cannot run
Attempt = Callable[[recipes.Recipe, list[int], int, float], list[float]]


@dataclass(frozen=True)
class Trial:
    """`seconds` is one seed's training. A pruned trial may have no scores."""

    number: int
    family: str
    recipe: recipes.Recipe
    scores: tuple[float, ...]
    seconds: float
    pruned: bool

    @property
    def score(self) -> float:
        return fmean(self.scores)


class Study:
    """
    Args:
        seeds: How many seeds of the winner are to be trained afterwards, within the same budget.
        lanes: How many attempts run at a time.
    """

    def __init__(
        self, recipe: recipes.Search, graph: Traits, attempt: Attempt, seeds: int, lanes: int
    ) -> None:
        self.recipe, self.graph, self.attempt, self.lanes = recipe, graph, attempt, lanes
        self.families = families(graph)
        self.trials: list[Trial] = []
        self._rounds = -(-seeds // lanes)
        # On few nodes the best epoch's score flatters the recipes whose curves are noisiest.
        self._folds = 2 if 2 * MIN_VALIDATION_NODES <= graph.validation_nodes < _ENOUGH_TO_SHARE else 1
        self._started = time.monotonic()
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._study = optuna.create_study(
            direction="maximize",
            sampler=optuna.samplers.TPESampler(seed=0, n_startup_trials=3, multivariate=False),
            pruner=optuna.pruners.PercentilePruner(35, n_startup_trials=2),
        )
        self._tunable = [name for name, family in self.families.items() if family.ranges]
        self._starts = list(self.families)
        self._random = random.Random(0)

    def run(
        self, record: Callable[[Trial], None], progress: Callable[[float], None], give_up: Callable[[], None]
    ) -> recipes.Recipe:
        """The winner, named as the search is.

        Args:
            record: Gets each trial as it ends.
            give_up: Must end the attempts that are running; it is called on an error or an interrupt.
        """
        running: dict[Future[Trial], optuna.Trial | None] = {}
        with ThreadPoolExecutor(self.lanes, "gcn-search") as pool:
            try:
                while running or self._may_start(len(self.trials)):
                    number = len(self.trials) + len(running)
                    if len(running) < self.lanes and self._may_start(number):
                        family, recipe, asked = self._ask()
                        future = pool.submit(copy_context().run, self._try, number, family, recipe, asked)
                        running[future] = asked
                        continue
                    for future in wait(running, timeout=0.5, return_when=FIRST_COMPLETED).done:
                        self._tell(future.result(), running.pop(future))
                        record(self.trials[-1])
                    progress(self.elapsed)
            except BaseException:
                give_up()
                raise
        winner = self.best.recipe if self.best else recipes.recipe("gcn", metric=self.recipe.metric)
        return replace(recipes.adapted(winner, self.graph), name=self.recipe.name)

    @property
    def elapsed(self) -> float:
        """The share of the budget that is spent."""
        return min(1.0, (time.monotonic() - self._started) / self.recipe.budget)

    @property
    def summary(self) -> str:
        if not self.graph.validates:
            return f"{self.recipe.name} searched nothing and took gcn: there are too few validation nodes."
        if self.best is None:
            return f"{self.recipe.name} took gcn, since no trial finished in time. Raise the budget."
        return (
            f"{self.recipe.name} chose trial {self.best.number} ({self.best.family}) of {len(self.trials)}."
        )

    @property
    def best(self) -> Trial | None:
        """The earlier on a tie."""
        finished = sorted(
            (trial for trial in self.trials if not trial.pruned), key=lambda trial: trial.number
        )
        return max(finished, key=lambda trial: trial.score, default=None)

    def _left(self) -> float:
        """Seconds for searching, after what the best so far needs for its seeds."""
        reserved = _MARGIN * self._rounds * self.best.seconds if self.best else 0
        return self._started + self.recipe.budget - reserved - time.monotonic()

    def _may_start(self, started: int) -> bool:
        needed = self._folds * self.best.seconds if self.best and not self._starts else 0
        return self.graph.validates and started != self.recipe.trials and self._left() > needed

    def _ask(self) -> tuple[str, recipes.Recipe, optuna.Trial | None]:
        """Each family's own recipe first. Then a leader, with a few fields proposed anew by the sampler.

        A budget buys tens of trials, too few to find anything good by moving a dozen fields at once.
        """
        leaders = self._leaders()
        if self._starts or not leaders:
            name, free = (self._starts.pop(0), 0) if self._starts else (self._tunable[0], _FREE_FIELDS)
            parent = self.families[name].base
        else:
            (leader,) = self._random.choices(leaders, [0.55**rank for rank in range(len(leaders))])
            name, parent, free = leader.family, leader.recipe, _FREE_FIELDS
        family = self.families[name]
        if not family.ranges:
            return name, recipes.recipe(parent, metric=self.recipe.metric), None
        kept = self._random.sample(list(family.ranges), len(family.ranges) - free)
        self._study.enqueue_trial({f"{name}.{key}": getattr(parent, key) for key in kept})
        asked = self._study.ask()
        values = {key: _suggest(asked, f"{name}.{key}", range_) for key, range_ in family.ranges.items()}
        return name, recipes.recipe(family.base, metric=self.recipe.metric, **values), asked

    def _leaders(self) -> list[Trial]:
        """The tunable trials within two standard errors of the best of them, the best first."""
        ranked = sorted(
            (t for t in self.trials if t.scores and t.family in self._tunable), key=lambda t: -t.score
        )
        best = ranked[0].score if ranked else 0.0
        error = math.sqrt(abs(best * (1 - best)) / self.graph.validation_nodes)
        return [trial for trial in ranked if trial.score >= best - 2 * error]

    def _try(self, number: int, family: str, recipe: recipes.Recipe, asked: optuna.Trial | None) -> Trial:
        """A seed for each fold; then the other seeds, unless it is poor or they would eat the budget."""
        started, budget, folds = time.monotonic(), self.recipe.budget, self._folds
        first, others = _SEEDS[:folds], _SEEDS[folds:]
        # Were it to win, there must be time left for its seeds.
        affordable = (self._started + budget - started) / (1 + _MARGIN * self._rounds / folds)
        allowed = min(self._left(), affordable, _SHARE_FOR_WINNER * budget)
        scores = self.attempt(recipe, first, folds, allowed)
        seconds, pruned = (time.monotonic() - started) / folds, not scores
        if scores and asked:
            asked.report(scores[0], step=1)
            pruned = asked.should_prune()
        if not pruned and len(others) * seconds < min(self._left(), 0.15 * budget):
            scores += self.attempt(recipe, others, folds, self._left())
            seconds = max(seconds, (time.monotonic() - started) / len(_SEEDS))
        return Trial(number, family, recipe, tuple(scores), seconds, pruned)

    def _tell(self, trial: Trial, asked: optuna.Trial | None) -> None:
        self.trials.append(trial)
        if asked and trial.pruned:
            self._study.tell(asked, state=TrialState.PRUNED)
        elif asked:
            self._study.tell(asked, trial.score)


def _suggest(trial: optuna.Trial, name: str, range_: optuna.distributions.BaseDistribution) -> object:
    if isinstance(range_, optuna.distributions.FloatDistribution):
        return float(
            f"{trial.suggest_float(name, range_.low, range_.high, step=range_.step, log=range_.log):.3g}"
        )
    if isinstance(range_, optuna.distributions.IntDistribution):
        return trial.suggest_int(name, range_.low, range_.high)
    assert isinstance(range_, optuna.distributions.CategoricalDistribution)
    return trial.suggest_categorical(name, range_.choices)
