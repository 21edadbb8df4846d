"""Finds a node's best cut in its histogram. Columns offer a score, and only the winner is looked into."""

from libc.stdint cimport INT32_MAX, uint64_t
from libc.string cimport memcpy, memset

from dtree.engine.boost_kernels cimport BIN_GROUP, MAX_BINS, Cuts, minus, plus, totals_at
from dtree.engine.simd cimport active_kernels
from dtree.engine.stream cimport next_below, next_word

cdef enum:
    # Levels with fewer rows in a node stay with the missing values, unless a leaf may be smaller still.
    RARE_ROWS = 10
    # A level's step is shrunk towards the node's as if by this many more rows.
    SMOOTHING_ROWS = 10
    # The best set of this many levels fits no more noise than the best threshold of a column of numbers.
    FREE_LEVELS = 8
    ROOM = MAX_BINS + 2 * BIN_GROUP

# Each further level lets the best set gain about this share of one row's variance by chance.
cdef double CHANCE = 0.5


cdef struct Order:
    # The levels of a node by their steps. The first item stands for missing values and rare levels.
    int32_t size
    int32_t bins[<int>ROOM]
    int32_t places[<int>ROOM]
    int32_t planes[3 * <int>ROOM]


cdef void open_search(
    Search* search, const Judge* rules, Totals node, double lowest, double highest
) noexcept nogil:
    search.judge = rules[0]
    search.judge.node, search.judge.lowest, search.judge.highest = node, lowest, highest
    search.judge.step = step_of(node, rules.l2 * (1 if rules.is_bounded else 2), lowest, highest)
    search.best.column, search.best.score = NULL, 0


cdef void try_column(
    Search* search, const BinnedColumn* column, const int32_t* planes, float direction
) noexcept nogil:
    if column.edges == NULL:
        _try_levels(search, column, planes)
        return
    cdef Order order
    cdef Cuts cuts = _cuts_of_numbers(search, column, planes, direction, &order)
    _offer(search, column, planes, &cuts, 0)
    if planes[2 * column.pitch]:
        cuts.skipped = totals_at(planes, column.pitch, 0)
        _offer(search, column, planes, &cuts, 0)


cdef inline Cuts _cuts_of_numbers(
    const Search* search, const BinnedColumn* column, const int32_t* planes, float direction, Order* order
) noexcept nogil:
    """All of them, or "missing or not" and an evenly spaced few at a random offset, which `order` then lists."""
    if not search.most_cuts:
        return Cuts(planes, column.pitch, column.n_bins, Totals(0, 0, 0), direction)
    cdef const int32_t* counts = planes + 2 * column.pitch
    cdef int32_t first = max(_first_above(counts, column.n_bins, search.judge.min_rows - 1), 1)
    cdef int32_t most_left = search.judge.node.n_rows - max(search.judge.min_rows - counts[0], 1)
    cdef int32_t span = max(_first_above(counts, column.n_bins, most_left) - first, 0)
    cdef int32_t n_cuts = min(search.most_cuts, span), index, plane, bin
    cdef uint64_t stream = search.seed
    stream = next_word(&stream) + column.source
    cdef int32_t offset = next_below(&stream, span)
    for plane in range(3):
        memset(order.planes + plane * ROOM + (n_cuts & -BIN_GROUP), 0, BIN_GROUP * sizeof(int32_t))
    for index in range(n_cuts + 1):
        bin = order.bins[index] = first + ((index - 1) * span + offset) // n_cuts if index else 0
        for plane in range(3):
            order.planes[plane * ROOM + index] = planes[plane * column.pitch + bin]
    return Cuts(&order.planes[0], ROOM, n_cuts + 1, Totals(0, 0, 0), direction)


cdef inline int32_t _first_above(const int32_t* counts, int32_t size, int32_t bar) noexcept nogil:
    cdef int32_t first = 0, half
    while size > 1:
        half = size // 2
        first += half * (counts[first + half - 1] <= bar)
        size -= half
    return first + (counts[first] <= bar)


cdef inline void _offer(
    Search* search, const BinnedColumn* column, const int32_t* planes, const Cuts* cuts, double handicap
) noexcept nogil:
    cdef double score = active_kernels().boost.score_cuts(&search.judge, cuts, NULL)
    if handicap and not search.judge.is_bounded:
        score -= handicap / (search.judge.node.hessian + 2.0 * search.judge.l2)
    else:
        score -= handicap
    if beats(score, column, &search.best):
        search.best.column, search.best.score, search.best.handicap = column, score, handicap
        search.planes, search.direction = planes, cuts.direction
        search.skips_missing = cuts.skipped.n_rows > 0


cdef void _try_levels(Search* search, const BinnedColumn* column, const int32_t* planes) noexcept nogil:
    cdef Order order
    cdef Cuts cuts = _order_levels(&search.judge, column, planes, &order)
    _offer(search, column, planes, &cuts, search.noise * CHANCE * max(order.size - 1 - FREE_LEVELS, 0))


cdef Cuts _order_levels(
    const Judge* judge, const BinnedColumn* column, const int32_t* planes, Order* order
) noexcept nogil:
    """Leaves running totals over the ordered levels, which can be cut like the bins of numbers."""
    cdef Totals[ROOM] items
    cdef int32_t[ROOM] keys, by_place
    cdef int32_t bin, index, size = 1, least = min(RARE_ROWS, judge.min_rows), bits
    cdef Totals before = totals_at(planes, column.pitch, 0), after
    cdef Totals running = Totals(0, 0, 0), rest = judge.node
    for bin in range(1, column.n_bins):
        after = totals_at(planes, column.pitch, bin)
        items[size], order.bins[size] = minus(after, before), bin
        size += after.n_rows - before.n_rows >= least
        before = after
    for index in range(1, size):
        rest = minus(rest, items[index])
    items[0], order.bins[0], order.size = rest, 0, size

    cdef float smoothing = SMOOTHING_ROWS * <float>judge.node.hessian / judge.node.n_rows + 1, step
    for index in range(size):
        step = (items[index].pull - judge.step * items[index].hessian) / (items[index].hessian + smoothing)
        memcpy(&bits, &step, sizeof(bits))
        keys[index] = (bits ^ (bits >> 31 & INT32_MAX)) & -MAX_BINS | index
    memset(keys + size, 0, 2 * BIN_GROUP * sizeof(int32_t))
    active_kernels().boost.rank_keys(keys, size, order.places)
    for index in range(size):
        by_place[order.places[index]] = index
    for index in range(size):
        running = plus(running, items[by_place[index]])
        order.planes[index], order.planes[ROOM + index] = running.pull, running.hessian
        order.planes[2 * ROOM + index] = running.n_rows
    for index in range(3):
        memset(order.planes + index * ROOM + size, 0, BIN_GROUP * sizeof(int32_t))
    return Cuts(&order.planes[0], ROOM, size, Totals(0, 0, 0), 0)


cdef void settle(Search* search) noexcept nogil:
    """Works out where the best column is cut."""
    cdef Cut* cut = &search.best
    cdef const BinnedColumn* column = cut.column
    if column == NULL:
        return
    cdef Order order
    cdef Cuts cuts
    cdef Totals missing = totals_at(search.planes, column.pitch, 0), node = search.judge.node
    if column.edges == NULL:
        cuts = _order_levels(&search.judge, column, search.planes, &order)
    else:
        cuts = _cuts_of_numbers(search, column, search.planes, search.direction, &order)
        if search.skips_missing:
            cuts.skipped = missing
    cdef float[ROOM] scores
    cdef float best = active_kernels().boost.score_cuts(&search.judge, &cuts, scores)
    cut.bin = 0
    while scores[cut.bin] != best:
        cut.bin += 1
    cut.left = minus(totals_at(cuts.planes, cuts.pitch, cut.bin), cuts.skipped)
    if search.most_cuts and column.edges:
        cut.bin = order.bins[cut.bin]
    # Where the node has no missing values, they will go with the most rows.
    cut.missing_left = cut.left.n_rows > node.n_rows - cut.left.n_rows
    if column.edges == NULL:
        _mark_levels(cut, &order)
    elif cut.bin == 0:  # "missing or not" is stored with the missing values on the right
        cut.bin, cut.left, cut.missing_left = column.n_bins - 1, minus(node, missing), False
    elif missing.n_rows:
        cut.missing_left = not search.skips_missing


cdef void _mark_levels(Cut* cut, const Order* order) noexcept nogil:
    cdef const int32_t* counts = order.planes + 2 * ROOM
    cdef int32_t index, place = order.places[0]
    if counts[place] > (counts[place - 1] if place else 0):
        cut.missing_left = place <= cut.bin
    memset(cut.left_levels, 255 * cut.missing_left, sizeof(cut.left_levels))
    for index in range(1, order.size):
        if (order.places[index] <= cut.bin) != cut.missing_left:
            cut.left_levels[order.bins[index] >> 3] ^= 1 << (order.bins[index] & 7)
