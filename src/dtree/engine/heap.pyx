"""A priority queue that works without the GIL."""

import numpy as np

cimport cython


@cython.final
cdef class Heap:
    """Pops the lowest priority first, and of equal priorities the lowest item."""

    def __cinit__(self, Py_ssize_t capacity):
        self.priorities, self.items = np.empty(capacity), np.empty(capacity, np.int32)

    cdef bint precedes(self, double priority, int32_t item, Py_ssize_t place) noexcept nogil:
        return priority < self.priorities[place] or (priority == self.priorities[place] and item < self.items[place])

    cdef void push(self, double priority, int32_t item) noexcept nogil:
        cdef Py_ssize_t place = self.size, parent = (place - 1) // 2
        self.size += 1
        while place and self.precedes(priority, item, parent):
            self.priorities[place], self.items[place] = self.priorities[parent], self.items[parent]
            place, parent = parent, (parent - 1) // 2
        self.priorities[place], self.items[place] = priority, item

    cdef int32_t pop(self) noexcept nogil:
        self.size -= 1
        cdef int32_t first = self.items[0], item = self.items[self.size]
        cdef double priority = self.priorities[self.size]
        cdef Py_ssize_t place = 0, child = 1
        while child < self.size:
            if child + 1 < self.size and self.precedes(self.priorities[child + 1], self.items[child + 1], child):
                child += 1
            if self.precedes(priority, item, child):
                break
            self.priorities[place], self.items[place] = self.priorities[child], self.items[child]
            place, child = child, 2 * child + 1
        self.priorities[place], self.items[place] = priority, item
        return first
