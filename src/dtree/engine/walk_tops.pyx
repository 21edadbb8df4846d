"""The layout for many rows: all pass the top of each tree together, and walk the packed nodes from there."""

cimport cython
from libc.stdint cimport uint16_t, uint32_t

from dtree.engine.memory cimport allocate
from dtree.engine.simd cimport active_kernels
from dtree.engine.top_kernels cimport (
    ALL_ROWS, BITMAP_CELLS, BITMAP_ROWS, MAX_TOP_SPLITS, NO_ROWS, Top, TopGroup, TopSplit,
)
from dtree.engine.walk cimport Block, Chunk, Layout, Request, Span
from dtree.engine.walk_bitmaps cimport Bitmaps, can_look_up
from dtree.engine.walk_kernels cimport (
    DETOUR_SLOT, FINISHED, LEAF_SLOT, SLOT_STEP, Detour, PackedNode, Walks, jump_of, number_of, question_of,
    slot_of,
)
from dtree.engine.walk_packed cimport PackedLayout

cdef enum:
    # Trees that share bitmaps. A block holds each row's exits from this many at once.
    GROUP_TREES = 128


cdef struct Member:
    # A node of a top in the making.
    uint32_t place, first_child  # among the members; zero at an exit
    uint32_t n_exits, first_exit  # of its subtree


@cython.final
cdef class ToppedLayout(Layout):
    """The tops are the splits that more than one training row in `rarity` reaches.

    A block's memory holds its tiles, then each tree's exits, and then the bitmaps.
    """

    cdef PackedLayout packed
    cdef Top* tops
    cdef TopGroup* groups
    cdef Py_ssize_t rarity, n_bitmaps, group_trees
    cdef readonly Py_ssize_t n_top_splits
    cdef Py_ssize_t n_detours_below

    def __init__(self, PackedLayout packed, Py_ssize_t rarity):
        self.rarity = rarity
        self.packed, self.leaf_values, self.roots = packed, packed.leaf_values, packed.roots
        self.n_trees, self.n_nodes, self.n_columns = packed.n_trees, packed.n_nodes, packed.n_columns
        self.width, self.most_steps, self.tile_size = packed.width, packed.most_steps, packed.tile_size
        self.n_detours_below, self.group_trees = packed.n_detours, min(GROUP_TREES, self.n_trees)
        self.block_rows = _padded(packed.rows_per_block(self.group_trees * sizeof(uint16_t)))
        self.tops = <Top*>allocate(self.memory, self.n_trees * sizeof(Top))
        self.groups = <TopGroup*>allocate(self.memory, (self.n_trees // GROUP_TREES + 1) * sizeof(TopGroup))
        cdef Py_ssize_t first, tree
        cdef TopGroup* group
        cdef Bitmaps bitmaps
        for first in range(0, self.n_trees, GROUP_TREES):
            group, bitmaps = self.groups + first // GROUP_TREES, Bitmaps(packed.slots)
            group.tops, group.n_tops = self.tops + first, min(GROUP_TREES, self.n_trees - first)
            for tree in range(first, first + <Py_ssize_t>group.n_tops):
                self.choose_top(tree, bitmaps)
            bitmaps.describe(group)
            self.memory.append(bitmaps)
            self.n_bitmaps = max(self.n_bitmaps, bitmaps.size)

    cdef int choose_top(self, Py_ssize_t tree, Bitmaps bitmaps) except -1:
        cdef Member[2 * MAX_TOP_SPLITS + 1] members
        cdef uint32_t n_splits = self.find_members(self.roots[tree], members), n_codes = 1, after
        while n_codes <= n_splits:
            n_codes *= 2
        cdef TopSplit* split = <TopSplit*>allocate(
            self.memory, n_splits * sizeof(TopSplit) + n_codes * sizeof(uint32_t)
        )
        cdef uint32_t* exits = <uint32_t*>(split + n_splits)
        self.tops[tree] = Top(n_splits, split, exits)
        self.n_top_splits += n_splits

        cdef Member member
        cdef Member* no
        cdef bint is_leaf
        members[0].first_exit = 0
        for member in members[:2 * n_splits + 1]:
            if not member.first_child:
                is_leaf = slot_of(self.packed.nodes[member.place]) == LEAF_SLOT
                exits[member.first_exit ^ member.first_exit >> 1] = member.place | FINISHED * is_leaf
                continue
            no, after = members + member.first_child, member.first_exit + member.n_exits
            no[0].first_exit, no[1].first_exit = member.first_exit, member.first_exit + no.n_exits
            split.lower_bound = ALL_ROWS + member.first_exit * BITMAP_CELLS
            split.own_bound = ALL_ROWS + no[1].first_exit * BITMAP_CELLS
            split.upper_bound = ALL_ROWS + after * BITMAP_CELLS if after <= n_splits else NO_ROWS
            self.ask(self.packed.nodes[member.place], bitmaps, split)
            split += 1
        return 0

    cdef uint32_t find_members(self, uint32_t root, Member* members) noexcept:
        """Takes busy splits breadth first, counts the exits below each, and returns how many it took."""
        cdef Py_ssize_t index = 0, size = 1
        cdef uint32_t children
        members[0].place = root
        while index < size:
            children = self.children_if_busy(members[index].place) if size < 2 * MAX_TOP_SPLITS else 0
            members[index].first_child = size if children else 0
            if children:
                members[size].place, members[size + 1].place = children, children + 1
                size += 2
            index += 1
        for index in range(size - 1, -1, -1):
            children = members[index].first_child
            members[index].n_exits = members[children].n_exits + members[children + 1].n_exits if children else 1
        return size // 2

    cdef inline uint32_t children_if_busy(self, uint32_t place) noexcept:
        """Zero for a node that has no place in a top."""
        if not 0 < self.packed.rarity[place] < self.rarity:
            return 0
        cdef const Detour* detour = self.detour_at(self.packed.nodes[place])
        if not detour:
            return place + jump_of(self.packed.nodes[place])
        if detour.levels.size and not can_look_up(self.packed.slots, detour.question, detour.levels):
            return 0
        return detour.children

    cdef inline const Detour* detour_at(self, PackedNode node) noexcept:
        return self.packed.detours + number_of(node) if slot_of(node) == DETOUR_SLOT * SLOT_STEP else NULL

    cdef int ask(self, PackedNode node, Bitmaps bitmaps, TopSplit* split) except -1:
        cdef const Detour* detour = self.detour_at(node)
        self.n_detours_below -= detour != NULL
        if detour and detour.levels.size:
            return bitmaps.look_up(detour.question, detour.levels, self.packed.packed.level_pool, split)
        return bitmaps.ask(detour.question if detour else question_of(node), split)

    cdef size_t cells_for(self, Py_ssize_t n_rows) noexcept nogil:
        cdef Py_ssize_t padded = _padded(n_rows)
        return Layout.cells_for(self, padded) + self.group_trees * padded + (self.n_bitmaps + 1) * BITMAP_CELLS

    cdef inline uint16_t* exits_of(self, const Block* block, Py_ssize_t tree_in_group) noexcept nogil:
        cdef Py_ssize_t padded = _padded(block.rows.size)
        return block.tiles + Layout.cells_for(self, padded) + tree_in_group * padded

    cdef void serve_block(self, const Block* block, const Request* request) noexcept nogil:
        cdef Py_ssize_t first = request.trees.first, stop = first + request.trees.size, sheet, row
        cdef TopGroup group
        self.packed.prepare(block)
        while first < stop:
            group = self.groups[first // GROUP_TREES]
            group.tops, group.n_tops = self.tops + first, min(GROUP_TREES - first % GROUP_TREES, stop - first)
            for sheet in range(_padded(block.rows.size) // BITMAP_ROWS):
                row = sheet * BITMAP_ROWS
                active_kernels().tops.find_exits(
                    &group, block.tiles + self.packed.place_of_tile(row), self.tile_size,
                    self.exits_of(block, self.group_trees), self.exits_of(block, first % GROUP_TREES) + row,
                    _padded(block.rows.size),
                )
            self.walk_trees(block, Span(first, group.n_tops), request)
            first += group.n_tops

    cdef void fetch(self, Span trees, Py_ssize_t n_rows) noexcept nogil:
        self.packed.fetch(trees, n_rows)

    cdef uint32_t place_of(self, uint32_t row) noexcept nogil:
        return self.packed.place_of(row)

    cdef void start(self, const Block* block, Chunk chunk, uint32_t* nodes) noexcept nogil:
        cdef Py_ssize_t tree
        cdef const uint16_t* codes
        for tree in range(chunk.trees.first, chunk.trees.first + chunk.trees.size):
            codes = self.exits_of(block, tree % GROUP_TREES) + chunk.rows.first
            active_kernels().tops.start_at_exits(self.tops[tree].exits, codes, chunk.rows.size, nodes)
            nodes += chunk.rows.size

    cdef void descend(self, const Block* block, Chunk chunk, Walks* walks) noexcept nogil:
        active_kernels().walk.descend_packed(
            &self.packed.packed, block.tiles + self.packed.place_of_tile(chunk.rows.first),
            self.n_detours_below > 0, walks,
        )

    cdef void to_entries(self, uint32_t* nodes, Py_ssize_t size) noexcept nogil:
        self.packed.to_entries(nodes, size)

    cdef uint32_t to_preorder(self, uint32_t node) noexcept nogil:
        return self.packed.origins[node]


cdef inline Py_ssize_t _padded(Py_ssize_t n_rows) noexcept nogil:
    return (n_rows + BITMAP_ROWS - 1) // BITMAP_ROWS * BITMAP_ROWS
