"""Other units for targets so large or small that their squares would leave float64's range.

A unit is a power of two, given by its exponent, so a change of unit changes no digit.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtree.engine.nodes import largest_magnitude
from dtree.engine.tree import LEAF, Impurity, Tree

# Numbers within this many doublings of one have differences whose squares can be weighed and added up.
_SAFE_EXPONENT = 400


def unit_for(*arrays: NDArray[np.float64], axis: int | None = None) -> Any:
    """Zero for ordinary numbers. Otherwise the smallest unit in which the largest of them is safe."""
    exponent = np.frexp(np.max([abs(array).max(axis, initial=0) for array in arrays], axis=0))[1]
    return np.where(abs(exponent) > _SAFE_EXPONENT, exponent - _SAFE_EXPONENT, 0)[()]


def in_unit(numbers: Any, unit: Any) -> Any:
    """Numbers that the unit cannot express become zero or infinity."""
    with np.errstate(over="ignore", under="ignore"):
        return np.ldexp(numbers, -unit)


def light_weights(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """In a unit that puts the heaviest just below one, so that products with squares stay in range."""
    return in_unit(weights, np.frexp(abs(weights).max(initial=0))[1])


def impurity_degree(family: Impurity) -> int:
    """The power of the target's unit in which an impurity comes."""
    return 2 if family == Impurity.SQUARE else 1


def tree_in_unit(tree: Tree, unit: int) -> Tree:
    """A regression tree, as if its targets had been given in that unit."""
    if not unit:
        return tree
    impurity = in_unit(tree.summaries.impurity, unit * impurity_degree(tree.family))
    values = in_unit(tree.summaries.values, unit)
    return tree._replace(summaries=tree.summaries._replace(impurity=impurity, values=values))


def with_safe_gains(tree: Tree) -> tuple[Tree, int]:
    """The tree in a unit in which the gains of its splits can be worked out, and the unit of those gains."""
    summaries, degree = tree.summaries, impurity_degree(tree.family)
    if summaries.classes is not None:
        return tree, 0
    largest = largest_magnitude([summaries.values, summaries.impurity] if degree == 1 else [summaries.values])
    if abs(math.frexp(largest)[1]) <= _SAFE_EXPONENT:
        return tree, 0
    unit = unit_for(np.array([largest]))
    if degree == 2 and tree.summarises_every_node:
        # The stored squares are beyond rescue, but gains also follow from the values of the leaves.
        is_leaf = tree.splits.column == LEAF
        summaries = summaries._replace(
            n_rows=summaries.n_rows[is_leaf],
            weight=summaries.weight[is_leaf],
            impurity=summaries.impurity[is_leaf],
            values=summaries.values[is_leaf.repeat(tree.width)],
        )
    return tree_in_unit(tree._replace(summaries=summaries), unit), unit * degree
