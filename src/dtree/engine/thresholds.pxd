from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, isinf


cdef inline double threshold_between(double below, double above) noexcept nogil:
    """The midpoint, or the lower value if that rounds up. Every finite number is nearer to another than to infinity."""
    cdef double middle = (below + above) / 2
    if isinf(middle):
        middle = DBL_MAX if -INFINITY < below < above == INFINITY else below / 2 + above / 2
    return middle if below <= middle < above else below
