from libc.math cimport NAN
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy


# An *item* is a 32-bit key in the high half of a word, and the index that it belongs to in the low half.
cdef inline uint64_t make_item(uint32_t key, uint32_t index) noexcept nogil:
    return (<uint64_t>key << 32) | index


cdef inline int32_t index_of(uint64_t item) noexcept nogil:
    return <int32_t>item


cdef inline int32_t key_of(uint64_t item) noexcept nogil:
    return <int32_t>(item >> 32)


cdef inline uint64_t ordered_bits(double value) noexcept nogil:
    """An integer that sorts as the value does. Adding zero makes -0.0 equal to 0.0."""
    cdef uint64_t bits
    value += 0.0
    memcpy(&bits, &value, sizeof(bits))
    return bits ^ (-(bits >> 63) | 1ULL << 63)


cdef inline double value_of_bits(uint64_t bits) noexcept nogil:
    cdef double value
    bits ^= ((bits >> 63) - 1) | 1ULL << 63
    memcpy(&value, &bits, sizeof(bits))
    return value


cdef inline uint64_t key_of_value(double value) noexcept nogil:
    """Like `ordered_bits`, with missing as zero, before every number."""
    return ordered_bits(value) if value == value else 0


cdef inline double value_of_key(uint64_t key) noexcept nogil:
    return value_of_bits(key) if key else NAN


cdef inline uint32_t narrow_key(uint64_t key) noexcept nogil:
    """The key of a value that float32 holds, in 32 bits that keep its order."""
    cdef float value = <float>value_of_bits(key)
    cdef uint32_t bits
    memcpy(&bits, &value, sizeof(bits))
    return bits ^ (-(bits >> 31) | 0x80000000U) if key else 0


cdef inline uint64_t widen_key(uint32_t bits) noexcept nogil:
    cdef float value
    bits ^= ((bits >> 31) - 1) | 0x80000000U
    memcpy(&value, &bits, sizeof(bits))
    return key_of_value(value)


cdef inline int bit_length(uint64_t number) noexcept nogil:
    cdef int length = 0, step = 32, move
    while step:
        move = (number >> step != 0) * step
        number >>= move
        length += move
        step >>= 1
    return length + <int>number


cdef void sort_items(uint64_t* items, int32_t count, int key_bits, uint64_t* spare) noexcept nogil
cdef void argsort(const uint64_t* keys, int32_t count, uint64_t* items, uint64_t* spare) noexcept nogil
