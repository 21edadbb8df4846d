"""A `Buffer` as scratch space, which one tree after another reuses."""

from dtree.engine.buffer cimport Buffer, reserve


cdef inline void* room(Buffer* buffer, size_t n_bytes) except NULL nogil:
    """Returns the start of `n_bytes`. What the buffer held is given up."""
    if n_bytes >= buffer.capacity:
        reserve(buffer, n_bytes + n_bytes // 4 + 256)
    return buffer.data
