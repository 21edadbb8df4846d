"""Random numbers from SplitMix64: the whole state is one word, so every node can have a stream of its own."""

from libc.stdint cimport uint32_t, uint64_t


cdef inline uint64_t next_word(uint64_t* stream) noexcept nogil:
    stream[0] += 0x9e3779b97f4a7c15ULL
    cdef uint64_t word = stream[0]
    word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9ULL
    word = (word ^ (word >> 27)) * 0x94d049bb133111ebULL
    return word ^ (word >> 31)


cdef inline uint64_t stream_of_rows(uint64_t seed) noexcept nogil:
    """The stream that draws a tree's rows. The tree's own starts from the seed itself."""
    seed = ~seed
    return next_word(&seed)


cdef inline uint32_t next_below(uint64_t* stream, uint64_t limit) noexcept nogil:
    """The top word of a 64-bit number times `limit`, which is below 2^32."""
    cdef uint64_t word = next_word(stream)
    return ((word >> 32) * limit + ((word & 0xffffffffULL) * limit >> 32)) >> 32


cdef inline uint32_t next_quickly_below(uint64_t* state, uint64_t limit) noexcept nogil:
    """For a short run of draws, from a state that `next_word` gave: the top half of Knuth's 64-bit congruence."""
    state[0] = state[0] * 6364136223846793005ULL + 1442695040888963407ULL
    return (state[0] >> 32) * limit >> 32


cdef inline double next_fraction(uint64_t* stream) noexcept nogil:
    """At least zero and below one."""
    return <long long>(next_word(stream) >> 11) * (1.0 / 9007199254740992.0)
