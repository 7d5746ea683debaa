"""The peer of every training ratio: torch_geometric, tuned.

It has `GCNConv` with cached normalisation, sparse features with dropout on their values, and fused Adam.
`fastest` times the ways to hold the edges and the features, with and without `torch.compile`, and takes
the best. Its set-up and compilation are never counted.
"""

import copy
import time
import warnings
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any

import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn import functional
from torch_geometric.nn import GCNConv
from torch_geometric.utils import to_torch_csr_tensor

import gcn
from gcn.network import Network, freeze
from gcn.recipes import GMNN
from gcn.recipes import Network as NetworkRecipe

warnings.filterwarnings("ignore", module="torch")
torch.sparse.check_sparse_tensor_invariants.disable()


@dataclass(frozen=True)
class Tuning:
    edges: str = "csr"
    features: str = "dense"
    compiled: bool = False

    def __str__(self) -> str:
        return f"{self.edges} edges, {self.features} features{', compiled' * self.compiled}"


class GCN(torch.nn.Module):
    def __init__(self, widths: list[int], bias: bool, input_dropout: float, dropout: float) -> None:
        super().__init__()
        self.input_dropout, self.dropout = input_dropout, dropout
        self.convs = torch.nn.ModuleList(GCNConv(a, b, cached=True, bias=bias) for a, b in pairwise(widths))

    def forward(self, x: Tensor, edges: Tensor, weight: Tensor | None) -> Tensor:
        if self.training and self.input_dropout:
            x = _dropout(x, self.input_dropout)
        for conv in self.convs[:-1]:
            x = functional.dropout(conv(x, edges, weight).relu_(), self.dropout, self.training)
        return self.convs[-1](x, edges, weight)


def _dropout(x: Tensor, rate: float) -> Tensor:
    if x.layout == torch.strided:
        return functional.dropout(x, rate)
    values = functional.dropout(x.values(), rate)
    if x.layout == torch.sparse_coo:
        return torch.sparse_coo_tensor(x.indices(), values, x.shape, is_coalesced=True)
    return torch.sparse_csr_tensor(x.crow_indices(), x.col_indices(), values, x.shape)


class Peer:
    """A recipe's training on one graph: the same epochs, each with a validation pass."""

    def __init__(self, graph: gcn.Graph, recipe: NetworkRecipe, tuning: Tuning, device: str = "cpu") -> None:
        self.recipe, self.tuning, self.device, self.classes = recipe, tuning, device, graph.num_classes
        data = graph.to_pyg()
        scaled = Network(recipe, freeze(recipe, graph), self.classes).features(graph, None)
        x = torch.from_numpy(scaled.toarray() if isinstance(scaled, csr_array) else scaled).to(device)
        self.x = {"dense": x.contiguous, "csr": x.to_sparse_csr, "coo": x.to_sparse_coo}[tuning.features]()
        weight = None if data.edge_weight is None else data.edge_weight.to(device)
        self.edges: tuple[Tensor, Tensor | None] = data.edge_index.to(device), weight
        if tuning.edges == "csr":
            self.edges = to_torch_csr_tensor(self.edges[0].flip(0), weight, graph.num_nodes), None
        self.y = torch.from_numpy(graph.labels).to(device)
        self.train, self.validation = (
            torch.from_numpy(graph.nodes_in(part)).to(device)
            for part in (gcn.Split.TRAIN, gcn.Split.VALIDATION)
        )
        widths = [graph.num_features, *[recipe.hidden] * (recipe.layers - 1), self.classes]
        self.q = self._model(widths, recipe.input_dropout, recipe.dropout)
        if isinstance(recipe, GMNN):
            self.p = self._model([self.classes, recipe.p_hidden, self.classes], recipe.p_input_dropout, 0.0)

    def _model(self, widths: list[int], input_dropout: float, dropout: float) -> Any:
        model = GCN(widths, self.recipe.bias, input_dropout, dropout).to(self.device)
        with torch.no_grad():  # fills the caches of the normalisation
            model(torch.zeros(len(self.y), widths[0], device=self.device), *self.edges)
        return torch.compile(model) if self.tuning.compiled else model

    def _optimiser(self, model: Any) -> torch.optim.Optimizer:
        recipe = self.recipe
        for conv in model.convs:
            conv.lin.reset_parameters()
        later = recipe.weight_decay if recipe.decay == "all" else 0.0
        groups = [
            {"params": model.convs[0].parameters(), "weight_decay": recipe.weight_decay},
            {"params": model.convs[1:].parameters(), "weight_decay": later},
        ]
        if recipe.optimizer == "adam":
            return torch.optim.Adam(groups, recipe.lr, fused=True)
        return torch.optim.RMSprop(groups, recipe.lr, foreach=True)

    def _teach(
        self,
        model: Any,
        optimiser: Any,
        x: Tensor,
        targets: Tensor | None,
        epochs: int,
        restore: bool = False,
    ) -> None:
        best, kept = -1.0, None
        for _ in range(epochs):
            model.train()
            optimiser.zero_grad()
            out = model(x, *self.edges)
            if targets is None:
                functional.cross_entropy(out[self.train], self.y[self.train]).backward()
            else:
                functional.cross_entropy(out, targets).backward()
            optimiser.step()
            del out
            logits, labels = self._logits(model, x)[self.validation], self.y[self.validation]
            functional.cross_entropy(logits, labels)
            accuracy = (logits.argmax(1) == labels).float().mean()
            if self.recipe.stopping == "best" and accuracy > best:
                best = float(accuracy)
                kept = [weight.detach().clone() for weight in model.parameters()]
                moments = copy.deepcopy(optimiser.state_dict()) if restore else None
        if restore and kept:
            for weight, value in zip(model.parameters(), kept, strict=True):
                weight.data.copy_(value)
            optimiser.load_state_dict(moments)

    @torch.no_grad()
    def _logits(self, model: Any, x: Tensor) -> Tensor:
        return model.eval()(x, *self.edges)

    def fit(self, seed: int, epochs: int | None = None) -> Tensor:
        """One seed's probabilities. `epochs` shortens every phase."""
        torch.manual_seed(seed)
        recipe, optimiser = self.recipe, self._optimiser(self.q)
        if not isinstance(recipe, GMNN):
            self._teach(self.q, optimiser, self.x, None, epochs or recipe.epochs)
            return self._logits(self.q, self.x).softmax(1)
        self._teach(self.q, optimiser, self.x, None, epochs or recipe.pretrain_epochs, restore=True)
        p_optimiser = self._optimiser(self.p)
        truth = functional.one_hot(self.y[self.train], self.classes).float()
        for _ in range(recipe.rounds):
            drawn = torch.multinomial((self._logits(self.q, self.x) / recipe.tau).softmax(1), 1)[:, 0]
            labels = functional.one_hot(drawn, self.classes).float()
            labels[self.train] = truth
            self._teach(self.p, p_optimiser, labels, labels, epochs or recipe.epochs)
            expected = self._logits(self.p, labels).softmax(1)
            expected[self.train] = truth
            self._teach(self.q, optimiser, self.x, expected, epochs or recipe.epochs)
        return self._logits(self.q, self.x).softmax(1)

    def seconds(self, seeds: range, epochs: int | None = None) -> float:
        start = time.perf_counter()
        for seed in seeds:
            self.fit(seed, epochs).cpu()
        return time.perf_counter() - start


def fastest(graph: gcn.Graph, recipe: NetworkRecipe, device: str, epochs: int, compile_: bool) -> Tuning:
    """The tuning with the quickest `epochs`, after a warm-up. Compiling needs an edge index."""
    layouts = ["csr", "coo"] if isinstance(graph.features, csr_array) else ["dense"]

    def seconds(tuning: Tuning) -> float:
        peer = Peer(graph, recipe, tuning, device)
        peer.fit(0, 1)
        return peer.seconds(range(1), epochs)

    tunings = [Tuning(edges, features) for edges, features in product(["csr", "index"], layouts)]
    times = {tuning: seconds(tuning) for tuning in tunings}
    if compile_:
        torch.compiler.reset()
        compiled = Tuning("index", min(times, key=times.__getitem__).features, compiled=True)
        times[compiled] = seconds(compiled)
    return min(times, key=times.__getitem__)
