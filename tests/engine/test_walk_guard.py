import numpy as np
import pytest

from dtree.engine.nodes import expand
from dtree.engine.walk_guard import check_tree
from tests.engine.random_trees import random_rows, random_shape, random_tree
from tests.engine.test_walk import all_layouts, assert_naive_results

N_LEVELS = np.array([0, 6, 300], np.int32)


def sound_tree():
    rng = np.random.default_rng(0)
    return random_tree(rng, random_shape(rng, 9), N_LEVELS, [0.0, 1.0], width=5, has_classes=True)


def with_array(tree, name, array):
    part = "splits" if name in tree.splits._fields else "summaries"
    return tree._replace(**{part: getattr(tree, part)._replace(**{name: array})})


ARRAYS = sound_tree().splits._asdict() | sound_tree().summaries._asdict()


@pytest.mark.parametrize("name", ARRAYS)
def test_an_array_of_the_wrong_length_or_type_is_refused(name):
    array = ARRAYS[name]
    for wrong in [array[:0], array[:-1], np.append(array, array[-1:]), np.zeros(len(array), np.int16)]:
        with pytest.raises(ValueError, match=r"damaged|dtype"):
            check_tree(with_array(sound_tree(), name, wrong), N_LEVELS)


@pytest.mark.parametrize("name", ["column", "threshold", "level_counts", "levels", "class_counts", "classes"])
def test_after_any_change_to_an_index_a_tree_is_refused_or_walks_correctly(name):
    tree, X = sound_tree(), random_rows(np.random.default_rng(1), 70, N_LEVELS, [0.0, 1.0])
    values = (
        [np.nan, -np.inf] if name == "threshold" else [-(2**31), -2, -1, 0, 1, 2, 3, 5, 6, 300, 2**31 - 1]
    )
    n_refused = 0
    for index in range(min(len(ARRAYS[name]), 25)):
        for value in values:
            array = ARRAYS[name].copy()
            array[index] = value
            changed = with_array(tree, name, array)
            try:
                check_tree(changed, N_LEVELS)
            except ValueError:
                n_refused += 1
            else:
                assert len(expand(changed).left) == tree.n_nodes
                assert_naive_results(all_layouts([changed], 3), [changed], X)
    assert n_refused > 0
