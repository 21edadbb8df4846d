"""What forests and bagging have in common: trees that grow side by side, each on its own sample."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
from numpy.typing import NDArray

from dtree.engine.pruning import prune
from dtree.engine.tree import Tree
from dtree.learn.bags import Bags, InBag
from dtree.learn.base import ModelEstimator
from dtree.learn.growth import seed_of
from dtree.learn.progress import Bar
from dtree.parameters import FLAG, NONE, Allowed, fraction, integer, is_integer
from dtree.table.messages import warn

SAMPLING_PARAMETERS: Allowed = {
    "n_estimators": [integer(1)],
    "bootstrap": [FLAG],
    "max_samples": [NONE, integer(1), fraction(below=np.inf)],
    "verbose": [integer(0), FLAG],
    "warm_start": [FLAG],
}


class SideBySide(ModelEstimator):
    """An ensemble in which no tree depends on another, so that a warm start only adds more.

    Attributes
    ----------
    oob_score_ : float
        With `oob_score`: the score of the rows, each predicted by the trees that did not draw it.
    """

    _seed: int

    @property
    def estimators_samples_(self) -> list[NDArray[np.int32]]:
        """For each tree, the rows that it grew on, in order and as often as they were drawn."""
        n_trees = len(self._model.trees)
        drawn = map(self._in_bag(), range(n_trees))
        return [np.arange(len(counts), dtype=np.int32).repeat(counts) for counts in drawn]

    def _all_bags(self) -> list[Bags]:
        raise NotImplementedError

    def _in_bag(self) -> InBag:
        raise NotImplementedError

    def _new_seeds(self, n_kept: int) -> tuple[int, list[int]]:
        """The seed of the ensemble, and those of the trees that it lacks."""
        if self.n_estimators < n_kept:
            raise ValueError(
                f"n_estimators={self.n_estimators} is below the {n_kept} trees that warm_start keeps. "
                "Raise it, or set warm_start=False to start again."
            )
        if self.n_estimators == n_kept:
            warn("warm_start adds no tree unless n_estimators is raised.")
        # A generator is asked only once, so that a warm start continues the same series of trees.
        seed = self._seed if n_kept and not is_integer(self.random_state) else seed_of(self.random_state)
        # 32 bits each, which any use of a member's random_state accepts.
        return seed, np.random.SeedSequence(seed).generate_state(self.n_estimators)[n_kept:].tolist()

    @contextmanager
    def _finishing(self, n_trees: int, ccp_alpha: float) -> Iterator[Callable[[Tree], Tree]]:
        """A function that prunes each grown tree, and counts it in a progress bar if `verbose`."""
        if not self.verbose:
            yield partial(prune, ccp_alpha=ccp_alpha)
            return
        with Bar(desc=type(self).__name__, total=n_trees, unit="tree") as bar:

            def finish(tree: Tree) -> Tree:
                bar.update()
                return prune(tree, ccp_alpha)

            yield finish
