"""An array that grows without the GIL. A zeroed `Buffer` is empty; its owner frees `data`."""

from libc.stdlib cimport realloc


cdef struct Buffer:
    char* data
    size_t size, capacity  # in bytes


cdef inline int reserve(Buffer* buffer, size_t capacity) except -1 nogil:
    cdef char* moved = <char*>realloc(buffer.data, capacity)
    if moved == NULL:
        with gil:
            raise MemoryError()
    buffer.data, buffer.capacity = moved, capacity
    return 0


cdef inline void* extend(Buffer* buffer, size_t n_bytes) except NULL nogil:
    """Returns the start of `n_bytes` new bytes at the end. Earlier pointers into the buffer go stale."""
    cdef size_t start = buffer.size
    if start + n_bytes >= buffer.capacity:
        reserve(buffer, 2 * (start + n_bytes) + 256)
    buffer.size = start + n_bytes
    return buffer.data + start
