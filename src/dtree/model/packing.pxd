cpdef tuple narrowed(tuple packed)
cpdef unpacked(tuple packed, dtype=*)
