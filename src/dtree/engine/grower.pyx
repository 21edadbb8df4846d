"""Grows a branch into a tree: depth first, or best first up to a number of leaves. Nothing recurses."""

cimport cython
from libc.stdint cimport int32_t
from libc.stdlib cimport free

from dtree.engine.branch cimport Branch, Node
from dtree.engine.buffer cimport Buffer, extend
from dtree.engine.criterion cimport Criterion
from dtree.engine.draft cimport CLASSES, COLUMN, LEAF, LEVELS, N_ROWS, NEIGHBOURS, Draft, Mark
from dtree.engine.heap cimport Heap
from dtree.engine.near_rows cimport NearRows
from dtree.engine.ranks cimport RankTable
from dtree.engine.splitter cimport Splitter

from dtree.engine.absolute import AbsoluteCriterion
from dtree.engine.classes import ClassCriterion
from dtree.engine.custom import CustomCriterion
from dtree.engine.job import UNLIMITED
from dtree.engine.near_rows import needs_near_rows
from dtree.engine.tree import Impurity
from dtree.engine.values import ValueCriterion

# A decrease that falls short of the minimum by no more than rounding still reaches it.
cdef double DECREASE_ROUNDING = 1 - 2.0 ** -40


cdef struct Bud:
    # A node of a best-first tree. Its summary and its split are drafted before it is known to split.
    Mark start, stop
    Node left, right
    int32_t first_child  # 0 unless it has split


def make_criterion(targets, rules, Py_ssize_t n_rows):
    """The criterion that suits the targets."""
    if targets.labels is not None:
        kind = CustomCriterion if targets.family == Impurity.CUSTOM else ClassCriterion
    else:
        kind = AbsoluteCriterion if targets.family == Impurity.ABSOLUTE else ValueCriterion
    return kind(targets, rules, n_rows)


@cython.final
cdef class Grower:
    """All that one thread needs to grow one branch after another. Each call returns the arrays of a tree."""

    cdef Criterion criterion
    cdef Splitter splitter
    cdef NearRows near_rows  # None unless `needs_near_rows`
    cdef Draft draft, scrap
    cdef Buffer waiting, buds
    cdef int32_t max_depth, max_leaves, min_rows_split
    cdef double min_decrease
    cdef bint summarises_every_node

    def __cinit__(self, RankTable table, targets, rules, cancelled):
        self.criterion = make_criterion(targets, rules, table.n_rows)
        self.splitter = Splitter(table, self.criterion, rules, cancelled)
        if rules.max_leaves >= UNLIMITED and needs_near_rows(self.splitter.reader):
            self.near_rows = NearRows(self.splitter.reader)
        self.draft, self.scrap = Draft(), Draft()
        self.max_depth, self.max_leaves = min(rules.max_depth, UNLIMITED), min(rules.max_leaves, UNLIMITED)
        self.min_rows_split = min(max(rules.min_rows_split, 2 * rules.min_rows_leaf), UNLIMITED)
        self.min_decrease = rules.min_impurity_decrease * DECREASE_ROUNDING
        self.summarises_every_node = (
            rules.monotonic is not None or targets.family in (Impurity.ABSOLUTE, Impurity.CUSTOM)
        )

    def __dealloc__(self):
        free(self.waiting.data)
        free(self.buds.data)

    def grow(self, Branch branch):
        """The whole subtree."""
        self.start(branch)
        if self.max_leaves == UNLIMITED:
            with nogil:
                self.grow_depth_first(&branch.node)
        else:
            self.grow_best_first(&branch.node, Heap(min(self.max_leaves, branch.node.n_rows)))
        return self.draft.take()

    def fork(self, Branch branch):
        """Only the top node, and the branches of its children, if any."""
        cdef Node left, right
        cdef bint has_split
        self.start(branch)
        with nogil:
            has_split = self.grow_node(&branch.node, &left, &right)
        return self.draft.take(), [branch.detach(&left), branch.detach(&right)] if has_split else []

    cdef void start(self, Branch branch):
        self.criterion.start_branch(branch)
        if self.near_rows is not None:
            self.near_rows.use(False)

    cdef inline int should_split(self, Node* node) except -1 nogil:
        """Turns to a node, and looks for a split that the rules allow."""
        self.criterion.turn_to(node)
        if node.n_rows < self.min_rows_split or node.n_groups == 1 or node.depth >= self.max_depth:
            return False
        if not self.splitter.find_split(node):
            return False
        return self.min_decrease == 0 or self.criterion.user_impurity(self.decrease()) >= self.min_decrease

    cdef double decrease(self) except? -1 nogil:
        """The gain of the split just found, per unit of the tree's weight."""
        cdef double gain = self.splitter.gain()
        return gain * (self.criterion.user_weight / self.criterion.tree_weight / self.criterion.weight)

    cdef inline int grow_node(self, Node* node, Node* left, Node* right) except -1 nogil:
        """Drafts one node. Returns whether it has children."""
        cdef bint splits = self.should_split(node)
        if self.summarises_every_node:
            self.criterion.open_once()
            self.criterion.summarise(self.draft)
        elif not splits:
            self.criterion.summarise_leaf(self.draft)
        if splits:
            self.splitter.split(self.draft, left, right)
        else:
            self.draft.add_int(COLUMN, LEAF)
        return splits

    cdef int grow_depth_first(self, const Node* root) except -1 nogil:
        cdef Node[2] slots  # a node and its left child take turns in them, which spares a copy
        cdef Node* node = &slots[0]
        cdef Node* left = &slots[1]
        node[0] = root[0]
        while True:
            if self.near_rows is not None:
                self.near_rows.turn_to(node, self.max_depth - node.depth)
            if self.grow_node(node, left, <Node*>extend(&self.waiting, sizeof(Node))):
                node, left = left, node
                continue
            self.waiting.size -= sizeof(Node)
            if not self.waiting.size:
                return 0
            self.waiting.size -= sizeof(Node)
            node[0] = (<Node*>(self.waiting.data + self.waiting.size))[0]

    cdef int grow_best_first(self, const Node* root, Heap by_gain) except -1:
        cdef int32_t parent, n_leaves = 1
        with nogil:
            self.add_bud(root[0], by_gain, True)
            while by_gain.size and n_leaves < self.max_leaves:
                parent, n_leaves = by_gain.pop(), n_leaves + 1
                self.bud(parent).first_child = self.buds.size // sizeof(Bud)
                self.add_bud(self.bud(parent).left, by_gain, n_leaves < self.max_leaves)
                self.add_bud(self.bud(parent).right, by_gain, n_leaves < self.max_leaves)
            self.draft_buds()
        self.buds.size = 0
        self.scrap.take()
        return 0

    cdef inline Bud* bud(self, int32_t index) noexcept nogil:
        return <Bud*>self.buds.data + index

    cdef int add_bud(self, Node node, Heap by_gain, bint may_split) except -1 nogil:
        cdef int32_t index = self.buds.size // sizeof(Bud)
        cdef Bud* bud = <Bud*>extend(&self.buds, sizeof(Bud))
        node.n_constant = 0  # the reader remembers constant columns only along one path
        node.depth = node.depth if may_split else self.max_depth
        bud.start, bud.first_child = self.scrap.mark(), 0
        cdef bint splits = self.should_split(&node)
        self.criterion.open_once()
        self.criterion.summarise(self.scrap)
        if splits:
            by_gain.push(-self.decrease(), index)
            self.splitter.split(self.scrap, &bud.left, &bud.right)
        bud.stop = self.scrap.mark()
        return 0

    cdef int draft_buds(self) except -1 nogil:
        """Copies what is needed of each bud to the draft, in preorder."""
        cdef Bud* bud = self.bud(0)
        while True:
            if self.summarises_every_node or not bud.first_child:
                self.draft.copy(self.scrap, &bud.start, &bud.stop, N_ROWS, CLASSES)
            if bud.first_child:
                self.draft.copy(self.scrap, &bud.start, &bud.stop, NEIGHBOURS, LEVELS)
                (<Bud**>extend(&self.waiting, sizeof(Bud*)))[0] = self.bud(bud.first_child + 1)
                bud = self.bud(bud.first_child)
                continue
            self.draft.add_int(COLUMN, LEAF)
            if not self.waiting.size:
                return 0
            self.waiting.size -= sizeof(Bud*)
            bud = (<Bud**>(self.waiting.data + self.waiting.size))[0]
