"""Stable radix sorts."""

from libc.stdint cimport int64_t
from libc.string cimport memset

from dtree.engine.kernels cimport PADDING
from dtree.engine.simd cimport active_kernels

cdef enum:
    # Up to here, counting each item's place takes less time than setting up a radix pass.
    FEW_ITEMS_INDEX_BITS = 7
    FEW_ITEMS = 1 << FEW_ITEMS_INDEX_BITS
    FEW_ITEMS_KEY_BITS = 31 - FEW_ITEMS_INDEX_BITS
    # More counters than this would not fit the first-level cache beside the items.
    MOST_DIGIT_BITS = 11
    # Up to here, items often share a counter with one just before, and storing each at once makes the next wait.
    SHORT_PASS = 1024
    # A first sort takes numbers this many powers of two below the largest for zero, which spares it a pass.
    FIRST_OCTAVES = 15
    # It uses this many bits beyond those that would tell evenly spread keys apart.
    FEWEST_SPARE_BITS = 5
    MOST_SPARE_BITS = 8


cdef void sort_items(uint64_t* items, int32_t count, int key_bits, uint64_t* spare) noexcept nogil:
    """Sorts items whose keys are below 2^key_bits, and whose indices ascend."""
    if count <= FEW_ITEMS and key_bits <= FEW_ITEMS_KEY_BITS:
        _sort_by_counting_places(items, count, spare)
        memcpy(items, spare, count * sizeof(uint64_t))
        return
    cdef int widest = _widest_digit(count)
    cdef int n_passes = (key_bits + widest - 1) // widest, digit, digit_bits
    for digit in range(n_passes):
        digit_bits = (key_bits + n_passes - 1) // n_passes
        _sort_by_digit(items, count, 32 + digit * digit_bits, digit_bits, spare)
        items, spare = spare, items
    if n_passes % 2:
        memcpy(spare, items, count * sizeof(uint64_t))


cdef void argsort(const uint64_t* keys, int32_t count, uint64_t* items, uint64_t* spare) noexcept nogil:
    """Fills `items` so that their indices list `keys` in ascending order. It is fastest for `key_of_value`."""
    cdef uint64_t below = ~0ULL, high = 0
    cdef int32_t i
    for i in range(count):
        below, high = min(below, keys[i] - 1), max(high, keys[i])  # missing wraps around
    below = min(below, high)
    cdef int64_t reach = max(_signed(high), ~_signed(below))
    cdef int64_t small = max(reach - (<int64_t>FIRST_OCTAVES << 52), 0), origin = _squeezed(below, small)
    cdef int all_bits = bit_length(_squeezed(high, small) - origin), key_bits = min(all_bits, _telling_bits(count))
    for i in range(count):
        items[i] = make_item((_squeezed(max(keys[i], below), small) - origin) >> (all_bits - key_bits), i)
    sort_items(items, count, key_bits, spare)
    _sort_runs(keys, items, count, spare)


cdef inline int64_t _signed(uint64_t key) noexcept nogil:
    return <int64_t>(key ^ 1ULL << 63)


cdef inline int64_t _squeezed(uint64_t key, int64_t small) noexcept nogil:
    """Keeps the order of keys, but closes the wide gap of tiny numbers between the negative and the positive."""
    return _signed(key) - min(max(_signed(key), -small), small)


cdef inline int _widest_digit(int32_t count) noexcept nogil:
    return min(bit_length(count) + 1, MOST_DIGIT_BITS)


cdef inline int _telling_bits(int32_t count) noexcept nogil:
    """Enough leading bits to tell most keys apart, in the fewest passes."""
    if count <= FEW_ITEMS:
        return FEW_ITEMS_KEY_BITS
    cdef int bits = bit_length(count), widest = _widest_digit(count)
    return min((bits + FEWEST_SPARE_BITS + widest - 1) // widest * widest, bits + MOST_SPARE_BITS, 32)


cdef void _sort_runs(const uint64_t* keys, uint64_t* items, int32_t count, uint64_t* spare) noexcept nogil:
    """Finishes the sort of items that are in the order of their keys' leading bits."""
    cdef Py_ssize_t start, stop = 1
    while stop < count:
        if key_of(items[stop]) == key_of(items[stop - 1]):
            start, stop = stop - 1, stop + 1
            while stop < count and key_of(items[stop]) == key_of(items[start]):
                stop += 1
            if stop - start > 2:
                _sort_by_leading_bits(keys, items + start, stop - start, spare)
            else:
                _sort_two(keys, items + start)
        stop += 1


cdef inline void _sort_two(const uint64_t* keys, uint64_t* items) noexcept nogil:
    cdef uint64_t first = items[0], second = items[1]
    cdef bint swaps = keys[index_of(first)] > keys[index_of(second)]
    items[swaps], items[1 - swaps] = first, second


cdef void _sort_by_leading_bits(
    const uint64_t* keys, uint64_t* items, int32_t count, uint64_t* spare
) noexcept nogil:
    cdef uint64_t low = ~0ULL, high = 0, key
    cdef int32_t i
    for i in range(count):
        key = keys[index_of(items[i])]
        low, high = min(low, key), max(high, key)
    if low == high:
        return
    cdef int all_bits = bit_length(high - low), key_bits = min(all_bits, _telling_bits(count))
    for i in range(count):
        items[i] = make_item((keys[index_of(items[i])] - low) >> (all_bits - key_bits), index_of(items[i]))
    sort_items(items, count, key_bits, spare)
    if key_bits < all_bits:
        _sort_runs(keys, items, count, spare)


cdef inline void _sort_by_counting_places(const uint64_t* items, int32_t count, uint64_t* out) noexcept nogil:
    cdef int32_t unique_keys[FEW_ITEMS + 2 * PADDING]
    cdef int32_t places[FEW_ITEMS + 2 * PADDING]
    cdef int32_t i
    for i in range(count):
        unique_keys[i] = key_of(items[i]) << FEW_ITEMS_INDEX_BITS | i
    active_kernels().boost.rank_keys(unique_keys, count, places)
    for i in range(count):
        out[places[i]] = items[i]


cdef inline void _sort_by_digit(
    const uint64_t* items, int32_t count, int shift, int bits, uint64_t* out
) noexcept nogil:
    cdef int32_t places[1 << MOST_DIGIT_BITS]
    cdef int32_t targets[SHORT_PASS]
    cdef Py_ssize_t i
    cdef int32_t mask = (1 << bits) - 1, total = 0
    cdef int32_t* place
    cdef uint64_t item
    memset(places, 0, sizeof(int32_t) << bits)
    for i in range(count):
        places[items[i] >> shift & mask] += 1
    for i in range(mask + 1):
        places[i], total = total, total + places[i]
    if count <= SHORT_PASS:
        for i in range(count):
            place = &places[items[i] >> shift & mask]
            targets[i], place[0] = place[0], place[0] + 1
        for i in range(count):
            out[targets[i]] = items[i]
        return
    for i in range(count):
        item = items[i]
        place = &places[item >> shift & mask]
        total = place[0]
        out[total], place[0] = item, total + 1
