"""The compiled loops behind `cpu`.

Each works on a span of rows, given last, and releases the interpreter lock. The order of additions never
depends on the span, so results do not depend on the number of threads. Arrays may have any strides, but a
row's entries are adjacent, except in the left factor of a dense product.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np

from .simd import (
    add_scaled,
    at_least,
    counting,
    dot,
    exp_below,
    largest,
    load,
    padded,
    prefetch,
    store,
    survivors,
    zeros,
)

Kernel = Callable[..., None]
DEPTH = 256  # rows of a dense product's right factor that are packed, and stay in cache, at a time
_STACK = "f4[:,:,:]"


def _compiled(arguments: str, variant: object = "") -> Callable[[Kernel], Kernel]:
    def compile_(loop: Kernel) -> Kernel:
        # numba names its cache files after the function, and two variants must never share one.
        loop.__qualname__ = f"{loop.__name__}{variant}"
        options = {"nogil": True, "cache": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        kernel: Kernel = numba.njit(f"void({arguments}, i8, i8)", **options)(loop)
        return kernel

    return compile_


@cache
def sparse_product(lanes: int, index_bytes: int, far: bool, paired: bool) -> Kernel:
    """out = A x + scale · plus, in strips of `lanes` columns; below 64, one strip must hold a row.

    Where x is `far`, outside the cache, rows are fetched ahead. Short rows spend their time on mispredicted
    ends, so they are taken in an `order` that puts those of equal length together. One narrow sum waits on
    itself, so seeds can be `paired` to keep two going.
    """
    index = f"i{index_bytes}[::1]"
    arguments = f"{index}, {index}, i4[::1], f4[:,::1], {_STACK}, {_STACK}, f4, {_STACK}"

    @_compiled(arguments, f"_{lanes}_{index_bytes}_{far}_{paired}")
    def sparse(
        starts: Any, columns: Any, order: Any, values: Any, x: Any, plus: Any, scale: float, out: Any,
        low: int, high: int,
    ) -> None:  # fmt: skip
        width, last = out.shape[2], len(columns) - 1
        plus_step = 1 if plus.shape[1] > 1 else 0
        for seed in range(0, len(out), 2 if paired else 1):
            twin = min(seed + 1, len(out) - 1)
            own_values, own_x, own_plus = values[seed % len(values)], x[seed % len(x)], plus[seed % len(plus)]
            twin_values, twin_x, twin_plus = (
                values[twin % len(values)],
                x[twin % len(x)],
                plus[twin % len(plus)],
            )
            for turn in range(low, high):
                row = np.int64(order[np.uint64(turn)] if len(order) else turn)
                begin, end = np.uint64(starts[np.uint64(row)]), np.uint64(starts[np.uint64(row + 1)])
                for strip in range(0, width if lanes == 64 else 1, lanes):
                    count, total, twin_total = width - strip, zeros(lanes), zeros(lanes)
                    for entry in range(begin, end):
                        if far:
                            ahead = columns[np.uint64(np.minimum(np.int64(entry) + 12, last))]
                            for line in range(0, lanes, 16):
                                prefetch(own_x, (ahead, strip + line))
                        at = columns[entry], strip
                        total = add_scaled(total, own_values[entry], load(own_x, at, count, lanes))
                        if paired:
                            twin_total = add_scaled(
                                twin_total, twin_values[entry], load(twin_x, at, count, lanes)
                            )
                    addend = row * plus_step, strip
                    if scale:
                        total = add_scaled(total, scale, load(own_plus, addend, count, lanes))
                    store(out, (seed, row, strip), count, total)
                    if paired:
                        if scale:
                            twin_total = add_scaled(twin_total, scale, load(twin_plus, addend, count, lanes))
                        store(out, (twin, row, strip), count, twin_total)

    return sparse


@cache
def dense_product(lanes: int) -> Kernel:
    """out = a b + plus, in tiles of six rows by `lanes` columns that stay in registers."""

    @_compiled(f"{_STACK}, {_STACK}, {_STACK}, {_STACK}", lanes)
    def dense(a: Any, b: Any, plus: Any, out: Any, low: int, high: int) -> None:
        inner, width = b.shape[1:]
        strips = -(-width // lanes)
        spare = np.empty(strips * DEPTH * lanes + 16, np.float32)
        panel = spare[(16 - np.int64(spare.ctypes.data) // 4 % 16) :]  # aligned to a cache line
        for seed in range(len(out)):
            left, right = a[seed % len(a)], b[seed % len(b)]
            for first in range(0, inner, DEPTH):
                depth = min(DEPTH, inner - first)
                for k in range(depth):
                    for strip in range(strips):
                        piece = load(right, (first + k, strip * lanes), width - strip * lanes, lanes)
                        store(panel, ((strip * depth + k) * lanes,), lanes, piece)
                so_far = out[seed] if first else plus[seed % len(plus)]
                step = np.uint64(len(so_far) > 1)
                for top in range(low, high, 6):
                    # The last tile repeats its last row rather than needing a loop of its own.
                    r0, r1 = np.uint64(top), np.uint64(min(top + 1, high - 1))
                    r2, r3 = np.uint64(min(top + 2, high - 1)), np.uint64(min(top + 3, high - 1))
                    r4, r5 = np.uint64(min(top + 4, high - 1)), np.uint64(min(top + 5, high - 1))
                    for strip in range(strips):
                        t0 = t1 = t2 = t3 = t4 = t5 = zeros(lanes)
                        for k in range(depth):
                            piece = load(panel, ((strip * depth + k) * lanes,), lanes, lanes)
                            at = np.uint64(first + k)
                            t0 = add_scaled(t0, left[r0, at], piece)
                            t1 = add_scaled(t1, left[r1, at], piece)
                            t2 = add_scaled(t2, left[r2, at], piece)
                            t3 = add_scaled(t3, left[r3, at], piece)
                            t4 = add_scaled(t4, left[r4, at], piece)
                            t5 = add_scaled(t5, left[r5, at], piece)
                        column, count = strip * lanes, width - strip * lanes
                        if len(so_far):
                            t0 = add_scaled(t0, 1, load(so_far, (r0 * step, column), count, lanes))
                            t1 = add_scaled(t1, 1, load(so_far, (r1 * step, column), count, lanes))
                            t2 = add_scaled(t2, 1, load(so_far, (r2 * step, column), count, lanes))
                            t3 = add_scaled(t3, 1, load(so_far, (r3 * step, column), count, lanes))
                            t4 = add_scaled(t4, 1, load(so_far, (r4 * step, column), count, lanes))
                            t5 = add_scaled(t5, 1, load(so_far, (r5 * step, column), count, lanes))
                        store(out, (seed, r0, column), count, t0)
                        store(out, (seed, r1, column), count, t1)
                        store(out, (seed, r2, column), count, t2)
                        store(out, (seed, r3, column), count, t3)
                        store(out, (seed, r4, column), count, t4)
                        store(out, (seed, r5, column), count, t5)

    return dense


@cache
def dropout() -> Kernel:
    """out = scale · mask ⊙ max(x, floor), where entry (row, column) is known as ids[row] + column."""

    @_compiled(f"{_STACK}, i4[::1], i8[::1], i8, i8, f4, f4, {_STACK}")
    def drop(
        x: Any, ids: Any, seeds: Any, salt: int, threshold: int, scale: float, floor: float, out: Any,
        low: int, high: int,
    ) -> None:  # fmt: skip
        width = out.shape[2]
        for seed in range(len(out)):
            own = x[seed % len(x)]
            key = seeds[seed] ^ salt if threshold else 0
            for row in range(low, high):
                for strip in range(0, width, 16):
                    piece = at_least(load(own, (row, strip), width - strip, 16), floor)
                    if threshold:
                        piece = survivors(piece, counting(ids[np.uint64(row)] + strip, 16), key, threshold)
                    store(out, (seed, row, strip), width - strip, add_scaled(zeros(16), scale, piece))

    return drop


@cache
def drop_entries() -> Kernel:
    """Dropout on a sparse matrix's values."""

    @_compiled("f4[::1], i4[::1], i8[::1], i8, i8, f4, f4[:,::1]")
    def drop_sparse(
        values: Any, entries: Any, seeds: Any, salt: int, threshold: int, scale: float, out: Any,
        low: int, high: int,
    ) -> None:  # fmt: skip
        for seed in range(len(out)):
            key = seeds[seed] ^ salt
            for at in range(low, high, 16):
                piece, names = load(values, (at,), high - at, 16), load(entries, (at,), high - at, 16)
                kept = survivors(piece, names, key, threshold)
                store(out, (seed, at), high - at, add_scaled(zeros(16), scale, kept))

    return drop_sparse


@cache
def rectified_gradient() -> Kernel:
    @_compiled("f4[::1], f4[::1], f4, f4[::1]")
    def rectified(gradient: Any, output: Any, scale: float, out: Any, low: int, high: int) -> None:
        for at in range(np.uint64(low), np.uint64(high)):
            passed = gradient[at] * scale
            out[at] = passed if output[at] > 0 else np.float32(0)

    return rectified


@cache
def cross_entropy(lanes: int) -> Kernel:
    """Row r's loss is log(parts[0, r]) + parts[1, r]. A `slope` gets the mean's gradient."""

    @_compiled(f"{_STACK}, {_STACK}, f4[:,:,::1], {_STACK}", lanes)
    def entropy(logits: Any, targets: Any, parts: Any, slope: Any, low: int, high: int) -> None:
        width, share, lowest = logits.shape[2], np.float32(1 / logits.shape[1]), np.float32(-3e38)
        strips = width if lanes == 16 else 1  # 8 lanes are only for rows that fit them
        for seed in range(len(logits)):
            own, wanted = logits[seed], targets[seed % len(targets)]
            for row in range(low, high):
                top, total, expected, raised = lowest, np.float32(0), np.float32(0), zeros(lanes)
                for strip in range(0, strips, lanes):
                    piece = load(own, (row, strip), width - strip, lanes)
                    top = max(top, largest(padded(piece, width - strip, lowest)))
                    expected += dot(piece, load(wanted, (row, strip), width - strip, lanes))
                for strip in range(0, strips, lanes):
                    raised = exp_below(load(own, (row, strip), width - strip, lanes), top)
                    total += dot(padded(raised, width - strip, 0), padded(zeros(lanes), 0, 1))
                parts[0, seed, np.uint64(row)], parts[1, seed, np.uint64(row)] = total, top - expected
                if not slope.size:
                    continue
                for strip in range(0, strips, lanes):
                    if lanes == 16:
                        raised = exp_below(load(own, (row, strip), width - strip, lanes), top)
                    pull = add_scaled(zeros(lanes), -share, load(wanted, (row, strip), width - strip, lanes))
                    store(slope, (seed, row, strip), width - strip, add_scaled(pull, share / total, raised))

    return entropy


@cache
def update() -> Kernel:
    """See `plain.update`."""

    @_compiled("f4[:,:,::1], f4[:,::1], f4[:,::1], f4, f4, f4")
    def descend(
        state: Any, gradient: Any, rates: Any, beta1: float, beta2: float, decay: float, low: int, high: int
    ) -> None:
        one, epsilon = np.float32(1), np.float32(1e-8)
        for seed in range(len(gradient)):
            weight, mean, square, slope = state[0, seed], state[1, seed], state[2, seed], gradient[seed]
            rate, correction = rates[0, seed], rates[1, seed]
            for at in range(np.uint64(low), np.uint64(high)):
                g = slope[at] + decay * weight[at]
                m = beta1 * mean[at] + (one - beta1) * g
                v = beta2 * square[at] + (one - beta2) * g * g
                mean[at], square[at] = m, v
                weight[at] -= rate * m / (np.sqrt(v) * correction + epsilon)

    return descend
