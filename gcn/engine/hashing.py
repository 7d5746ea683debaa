"""Randomness by counting: a draw is a hash of what it is for, so no generator state exists.

A dropout mask is thereby the same on any device, in any group of seeds and on any receptive field.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from torch import Tensor

LOW_BITS = 0xFFFFFFFF
Bits = TypeVar("Bits")


def mix(bits: Bits) -> Bits:
    """Scramble 32-bit values held in anything with integer operators.

    The constants are those of Chris Wellons's hash-prospector.
    """
    x: Any = bits
    x = x & LOW_BITS
    x = ((x ^ (x >> 16)) * 0x21F0AAAD) & LOW_BITS
    x = ((x ^ (x >> 15)) * 0x735A2D97) & LOW_BITS
    scrambled: Bits = x ^ (x >> 15)
    return scrambled


class Mask(NamedTuple):
    """One use of dropout. Seed s keeps entry e where mix(e ^ mix(seeds[s] ^ salt)) >= threshold."""

    seeds: Tensor
    salt: int
    rate: float

    @property
    def threshold(self) -> int:
        return int(self.rate * 2**32)

    @property
    def scale(self) -> float:
        return 1 / (1 - self.rate)


@dataclass
class Noise:
    """Hands out the masks of one training step, a new one for each use."""

    seeds: Tensor
    step: int
    uses: int = 0

    def mask(self, rate: float) -> Mask | None:
        self.uses += 1
        return Mask(self.seeds, mix(mix(self.step) + self.uses), rate) if rate else None
