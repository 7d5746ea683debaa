"""The least time that this machine allows for an epoch of the large training benchmark, on one thread.

    python -m benchmarks.floor

Dense products are charged at the best rate that any library here reaches in cache, and sparse products at
the rate at which memory streams, as if every neighbour's row came from there.
"""

import timeit
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from gcn.engine import buffers, ops

NODES, ENTRIES, WIDTHS = 169_343, 2_496_485, (128, 256, 256, 40)


def best(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, number=1, repeat=20))


def main() -> None:
    torch.set_num_threads(1)
    with threadpool_limits(1), buffers.recycling():
        a, b, far = (
            buffers.empty(1, 1536, 256).normal_(),
            buffers.empty(1, 256, 256).normal_(),
            buffers.empty(2**27).fill_(1),
        )
        products = {
            "ours": lambda: ops.dense_product(a, b),
            "torch": lambda: a @ b,
            "numpy": lambda: np.dot(a[0].numpy(), b[0].numpy()),
        }
        rates = {name: 2 * 1536 * 256 * 256 / best(product) for name, product in products.items()}
        bandwidth = 4 * far.numel() / best(far.sum)
    # Two forward passes and the weights' gradient; the input's gradient for all layers but the first.
    layers = [2 * NODES * inputs * outputs for inputs, outputs in pairwise(WIDTHS)]
    operations = 3 * sum(layers) + sum(layers[1:])
    # ÂX is computed once. The other layers propagate at their output's width, three times an epoch.
    traffic = 3 * sum(4 * width * (ENTRIES + NODES) for width in WIDTHS[2:])
    dense, sparse = operations / max(rates.values()), traffic / bandwidth
    print(
        ", ".join(f"{name} {rate / 1e9:.0f} GFLOP/s" for name, rate in rates.items()),
        f"; {bandwidth / 1e9:.0f} GB/s",
    )
    print(
        f"{operations / 1e9:.0f} GFLOP in {dense:.2f} s",
        f"+ {traffic / 1e9:.1f} GB in {sparse:.2f} s = {dense + sparse:.2f} s",
    )


if __name__ == "__main__":
    main()
