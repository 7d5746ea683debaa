"""A network's stacked weights, with their optimiser.

torch's optimisers count steps per tensor, and a seed that goes back to its best epoch needs its own count.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..engine import ops
from ..engine.hashing import mix
from ..network import Network, Weights

# RMSprop is Adam with no momentum and no correction of the early steps. Both have torch's defaults.
_BETAS = {"adam": (0.9, 0.999), "rmsprop": (0.0, 0.99)}


class Learner:
    """
    Args:
        stream: Sets this learner's randomness apart from that of another with the same seeds.

    Attributes:
        state: Everything that training changes, as [any, seeds, size] tensors. Row 0 is the weights.
        live: Views of the weights that autograd follows.
    """

    def __init__(self, network: Network, seeds: Sequence[int], device: torch.device, stream: int = 0) -> None:
        self.network, self.recipe = network, network.recipe
        self.keys = torch.tensor([mix(mix(seed) + stream) for seed in seeds], device=device)
        self.state = {"steps": torch.zeros(1, len(seeds), 1, device=device)}
        self.live: Weights = {}
        self._decays: dict[str, float] = {}
        each = [network.initial(np.random.default_rng([seed, stream])) for seed in seeds]
        for name in each[0]:
            weight, learned = torch.from_numpy(np.stack([own[name] for own in each])), "running_" not in name
            self.state[name] = torch.zeros(3 if learned else 1, len(seeds), weight[0].numel(), device=device)
            # Detached from the state's version counter, since the optimiser writes there.
            self.live[name] = self.state[name][0].view_as(weight).copy_(weight).data.requires_grad_(learned)
            if learned:
                decays = self.recipe.decay == "all" or name.startswith(f"{network.layers[0].name}.")
                self._decays[name] = self.recipe.weight_decay if decays else 0.0
        self._betas = torch.tensor(_BETAS[self.recipe.optimizer], dtype=torch.float64, device=device)[:, None]
        self._rates = torch.tensor([self.recipe.lr, 1.0], device=device)[:, None].repeat(1, len(seeds))

    def weights(self) -> Weights:
        return {name: weight.detach() for name, weight in self.live.items()}

    def descend(self, outputs: list[Tensor], slopes: list[Tensor]) -> None:
        """One step down a loss, given its gradient by some outputs."""
        learned = [self.live[name] for name in self._decays]
        gradients = torch.autograd.grad(outputs, learned, slopes, materialize_grads=True)
        steps, rates = self.state["steps"].add_(1), self._rates
        if self.recipe.optimizer == "adam":
            corrections = 1 - self._betas ** steps[0].T
            corrections[1].sqrt_()
            rates = (rates / corrections).float()
        update, betas = ops.backend(steps).update, _BETAS[self.recipe.optimizer]
        for (name, decay), gradient in zip(self._decays.items(), gradients, strict=True):
            update(self.state[name], gradient, rates, *betas, decay)
