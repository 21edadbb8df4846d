"""Which rows each tree of a forest grows on."""

import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtree.engine.job import Sample
from dtree.engine.sampling import Bootstrap
from dtree.learn.weights import Weights, balancing_factors, n_weighted_rows
from dtree.parameters import is_integer
from dtree.table import TrainingData
from dtree.table.limits import MAX_ROWS

InBag = Callable[[int], NDArray[np.int32]]
"""From a tree's index to how often it drew each row."""

# Drawing cannot be interrupted, and this many take a fraction of a second. Larger tables may draw more.
_MOST_DRAWS = 50_000_000


class Bags(NamedTuple):
    """Enough to draw any tree's rows again from its seed, so that no sample is stored."""

    n_rows: int
    weights: Weights | None
    n_draws: int | None
    """None where every tree grows on every row."""
    checksum: int
    """Of the targets, to tell these rows from others at a warm start."""

    @classmethod
    def of(cls, data: TrainingData, weights: Weights | None, bootstrap: bool, max_samples: Any) -> "Bags":
        n_draws = _draw_count(max_samples, n_weighted_rows(data, weights)) if bootstrap else None
        return cls(len(data.y), weights, n_draws, zlib.crc32(np.ascontiguousarray(data.y).data))

    def sampler(self) -> Callable[[int], Sample]:
        """A function from a tree's seed to its sample."""
        if self.n_draws is None:
            return lambda seed: Sample(weights=self.weights)
        return Bootstrap(self.n_rows, self.weights, self.n_draws).sample

    def counts(self, sample: Sample) -> NDArray[np.int32]:
        """How often each row is in the sample."""
        if sample.counts is not None:
            return sample.counts
        return np.ones(self.n_rows, np.int32) if self.weights is None else (self.weights > 0).astype(np.int32)


def rebalancing(sample_of: Callable[[int], Sample], y: NDArray[np.int32]) -> Callable[[int], Sample]:
    """Wraps a bootstrap, so that the classes in each of its samples weigh the same."""

    def balanced_sample_of(seed: int) -> Sample:
        counts, carried = sample_of(seed)
        assert counts is not None
        if carried is None:
            return Sample(counts, balancing_factors(y, counts))
        return Sample(counts, carried * balancing_factors(y, counts * carried))

    return balanced_sample_of


def _draw_count(max_samples: Any, n_rows: int) -> int:
    if max_samples is None:
        return n_rows
    n_draws = max_samples if is_integer(max_samples) else float(max_samples) * n_rows
    if n_draws > (most := max(_MOST_DRAWS, min(10 * n_rows, MAX_ROWS))):
        raise ValueError(f"max_samples={max_samples} asks for more than {most:,} draws per tree. Lower it.")
    return max(1, int(n_draws))
