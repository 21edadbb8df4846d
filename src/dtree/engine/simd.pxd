from dtree.engine.kernels cimport Kernels


cdef const Kernels* active_kernels() noexcept nogil
