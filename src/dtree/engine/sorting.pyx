"""Stable radix sorts."""

from libc.string cimport memset

cdef enum:
    # Up to here, counting each item's place takes less time than setting up a radix pass.
    FEW_ITEMS = 24
    # More counters than this would not fit the first-level cache beside the items.
    MOST_DIGIT_BITS = 11


cdef void sort_items(uint64_t* items, int32_t count, int key_bits, uint64_t* spare) noexcept nogil:
    """Sorts items whose keys are below 2^key_bits, and whose indices ascend."""
    if count <= FEW_ITEMS:
        _sort_by_counting_places(items, count, spare)
        memcpy(items, spare, count * sizeof(uint64_t))
        return
    cdef int widest = min(bit_length(count) + 1, MOST_DIGIT_BITS)
    cdef int n_passes = (key_bits + widest - 1) // widest, digit, digit_bits
    for digit in range(n_passes):
        digit_bits = (key_bits + n_passes - 1) // n_passes
        _sort_by_digit(items, count, 32 + digit * digit_bits, digit_bits, spare)
        items, spare = spare, items
    if n_passes % 2:
        memcpy(spare, items, count * sizeof(uint64_t))


cdef void argsort(const uint64_t* keys, int32_t count, uint64_t* items, uint64_t* spare) noexcept nogil:
    """Fills `items` so that their indices list `keys` in ascending order."""
    cdef int32_t i
    for i in range(count):
        items[i] = i
    _sort_by_leading_bits(keys, items, count, spare)


cdef void _sort_by_leading_bits(
    const uint64_t* keys, uint64_t* items, int32_t count, uint64_t* spare
) noexcept nogil:
    """Sorts by enough leading bits to tell most keys apart, then each run that those leave equal."""
    cdef uint64_t low = ~0ULL, high = 0, key
    cdef int32_t i, start = 0
    for i in range(count):
        key = keys[index_of(items[i])]
        low, high = min(low, key), max(high, key)
    if low >= high:
        return
    cdef int all_bits = bit_length(high - low), key_bits = min(all_bits, 32, 2 * bit_length(count) + 12)
    for i in range(count):
        items[i] = make_item((keys[index_of(items[i])] - low) >> (all_bits - key_bits), index_of(items[i]))
    sort_items(items, count, key_bits, spare)
    if key_bits == all_bits:
        return
    for i in range(1, count + 1):
        if i == count or key_of(items[i]) != key_of(items[start]):
            if i - start > 1:
                _sort_by_leading_bits(keys, items + start, i - start, spare)
            start = i


cdef inline void _sort_by_counting_places(const uint64_t* items, int32_t count, uint64_t* out) noexcept nogil:
    cdef int32_t i, j, place
    for i in range(count):
        place = 0
        for j in range(count):
            place += items[j] < items[i]
        out[place] = items[i]


cdef inline void _sort_by_digit(
    const uint64_t* items, int32_t count, int shift, int bits, uint64_t* out
) noexcept nogil:
    cdef int32_t places[1 << MOST_DIGIT_BITS]
    cdef int32_t i, mask = (1 << bits) - 1, total = 0
    cdef int32_t* place
    cdef uint64_t item
    memset(places, 0, sizeof(int32_t) << bits)
    for i in range(count):
        places[items[i] >> shift & mask] += 1
    for i in range(mask + 1):
        places[i], total = total, total + places[i]
    for i in range(count):
        item = items[i]
        place = &places[item >> shift & mask]
        total = place[0]
        out[total], place[0] = item, total + 1
