"""Flat arrays as files and pickles hold them: a type in NumPy's notation, and bytes.

Such a pair costs a tenth of what an array does to make or to pickle, and a small model is little else.
"""

import re

import numpy as np

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint64_t
from libc.string cimport memcpy

from dtree.engine.new_arrays cimport new_array

Packed = tuple[str, bytes | memoryview]

# Plain values only: no objects, no records, nothing of size zero or that differs between platforms.
cdef object STORABLE = re.compile(r"\|(b1|[iu]1|S[1-9]\d*)|<([iuf][248]|U[1-9]\d*|[mM]8\[\w+\])")

cdef enum Kind:
    INT8, UINT8, INT16, UINT16, FLOAT32, INT32, INT64, FLOAT64, BOOL, OTHER

cdef tuple NAMES = ("|i1", "|u1", "<i2", "<u2", "<f4", "<i4", "<i8", "<f8", "|b1")
cdef tuple DTYPES = tuple([np.dtype(name) for name in NAMES])
cdef dict KINDS = {key: kind for kind, dtype in enumerate(DTYPES) for key in (dtype.str, dtype.type)}
cdef Py_ssize_t[OTHER] SIZES = [dtype.itemsize for dtype in DTYPES]
cdef int[OTHER] NUMPY_KINDS = [dtype.num for dtype in DTYPES]

# Adding this leaves a small whole number in the low bits.
cdef double SHIFT = 1.5 * 2.0 ** 52

cdef enum:
    # Narrowing a smaller array saves next to nothing.
    FEWEST_BYTES = 256
    # A view costs as much as a copy of this size.
    MOST_COPIED_BYTES = 1000
    # Most arrays that do not fit a type show it within this many items.
    BLOCK = 128

ctypedef fused Wide:
    int32_t
    int64_t
    double

ctypedef fused Narrow:
    int8_t
    uint8_t
    int16_t
    uint16_t
    float


def is_storable(dtype):
    return STORABLE.fullmatch(dtype.str.replace(">", "<")) is not None


def packed(array):
    name = array.dtype.str
    return packed(array.astype("<" + name[1:])) if name[0] == ">" else (name, array.tobytes())


cpdef tuple narrowed(tuple packed):
    """In the smallest type from which every bit can be restored."""
    cdef Kind kind = KINDS.get(packed[0], OTHER)
    cdef bytes content = packed[1]
    cdef const char* items = content
    if len(content) < FEWEST_BYTES:
        return packed
    if kind == INT32:
        return _narrowed(<const int32_t*>items, len(content) // 4) or packed
    if kind == INT64:
        return _narrowed(<const int64_t*>items, len(content) // 8) or packed
    if kind == FLOAT64:
        return _narrowed(<const double*>items, len(content) // 8) or packed
    return packed


cpdef unpacked(tuple packed, dtype=None):
    """A new array, in a `dtype` that loses nothing. Raises TypeError if it would."""
    name, content = packed
    cdef Kind stored = KINDS.get(name, OTHER), kind = stored if dtype is None else KINDS[dtype]
    if not _is_usual(stored, kind):
        with np.errstate(invalid="ignore"):  # widening may meet a signalling NaN
            return np.frombuffer(content, name).astype(dtype or name, casting="safe")

    cdef const char* items
    cdef Py_ssize_t size = _find_bytes(content, &items) // SIZES[<int>stored], i
    cdef void* target
    array = new_array(NUMPY_KINDS[<int>kind], size, &target)
    if kind == BOOL:
        for i in range(size):
            (<uint8_t*>target)[i] = items[i] != 0
    elif stored == kind:
        memcpy(target, items, size * SIZES[<int>kind])
    elif kind == INT32:
        _widen(items, stored, <int32_t*>target, size)
    elif kind == INT64:
        _widen(items, stored, <int64_t*>target, size)
    else:
        _widen(items, stored, <double*>target, size)
    return array


def listing_of(dict arrays):
    """The header's `arrays` as JSON, and the bytes of each. No name has a letter that JSON escapes."""
    cdef list items = [], contents = []
    cdef Py_ssize_t length
    for name, (dtype, content) in arrays.items():
        length = len(content) // _item_size(dtype)
        items.append(f'{{"name":"{name}","dtype":"{dtype}","length":{length}}}')
        contents.append(content)
    return f"[{','.join(items)}]", contents


def arrays_in(body, listing):
    """Cuts `body` into the arrays of a `listing`, which may come from anywhere."""
    cdef const char* items
    cdef Py_ssize_t start = 0, end = _find_bytes(body, &items), length, item_size, stop
    cdef dict arrays = {}
    for item in listing:
        name, dtype, length = item["name"], item["dtype"], item["length"]
        item_size = _item_size(dtype)
        if not item_size or not 0 <= length <= (end - start) // item_size:
            raise ValueError(f"Array {name!r} has an impossible type or length.")
        stop = start + length * item_size
        arrays[name] = dtype, (body[start:stop] if stop - start > MOST_COPIED_BYTES else <bytes>items[start:stop])
        start = stop
    if start != end:
        raise ValueError("Its arrays do not fill it.")
    return arrays


cdef inline Py_ssize_t _find_bytes(content, const char** items) except -1:
    """Returns how many there are. The caller keeps `content` alive."""
    cdef Py_buffer view
    PyObject_GetBuffer(content, &view, PyBUF_SIMPLE)
    items[0] = <const char*>view.buf
    cdef Py_ssize_t size = view.len
    PyBuffer_Release(&view)
    return size


cdef inline bint _is_usual(Kind stored, Kind kind) noexcept:
    """Whether it is a conversion that dtree's own files need."""
    if kind == BOOL:
        return stored in (BOOL, UINT8)
    if INT32 <= kind <= FLOAT64:
        return stored < FLOAT32 or stored == kind or (stored == FLOAT32 and kind == FLOAT64)
    return stored == kind != OTHER


cdef Py_ssize_t _item_size(dtype) except -1:
    """Zero for a type that no file may hold."""
    cdef Kind kind = KINDS.get(dtype, OTHER)
    if kind != OTHER:
        return SIZES[<int>kind]
    return np.dtype(dtype).itemsize if STORABLE.fullmatch(dtype) else 0


cdef tuple _narrowed(const Wide* items, Py_ssize_t size):
    """None if no smaller type will do."""
    cdef Kind kind = _narrowest_whole(items, size)
    if Wide is double:
        if kind == OTHER and _are_singles(items, size):
            kind = FLOAT32
    if kind == OTHER:
        return None
    content = PyBytes_FromStringAndSize(NULL, size * SIZES[<int>kind])
    cdef void* target = PyBytes_AS_STRING(content)
    if kind == INT8:
        _narrow_each(items, <int8_t*>target, size)
    elif kind == UINT8:
        _narrow_each(items, <uint8_t*>target, size)
    elif kind == INT16:
        _narrow_each(items, <int16_t*>target, size)
    elif kind == UINT16:
        _narrow_each(items, <uint16_t*>target, size)
    else:
        _narrow_each(items, <float*>target, size)
    return NAMES[kind], content


cdef Kind _narrowest_whole(const Wide* items, Py_ssize_t size) noexcept:
    """Gathers bits without comparing, which any CPU does in vectors."""
    cdef uint64_t whole, lost = 0, ones = 0, changes = 0  # from one bit to the next: none among a sign's copies
    cdef Py_ssize_t block, i
    for block in range((size + BLOCK - 1) // BLOCK):
        for i in range(block * BLOCK, min(block * BLOCK + BLOCK, size)):
            if Wide is double:
                whole = _bits(items[i] + SHIFT) - _bits(SHIFT)
                lost |= _bits(items[i] + SHIFT - SHIFT) ^ _bits(items[i])
            else:
                whole = items[i]
            ones, changes = ones | whole, changes | (whole ^ whole << 1)
        if lost or min(ones, changes) >> 16:
            return OTHER
    if min(ones, changes) >> 8:
        return UINT16 if changes >> 16 else INT16
    return UINT8 if changes >> 8 else INT8


cdef bint _are_singles(const double* items, Py_ssize_t size) noexcept:
    cdef uint64_t lost = 0
    cdef Py_ssize_t block, i
    for block in range((size + BLOCK - 1) // BLOCK):
        for i in range(block * BLOCK, min(block * BLOCK + BLOCK, size)):
            lost |= _bits(<float>items[i]) ^ _bits(items[i])
        if lost:
            return False
    return True


cdef inline uint64_t _bits(double value) noexcept:
    cdef uint64_t bits
    memcpy(&bits, &value, sizeof(bits))
    return bits


cdef void _widen(const void* items, Kind kind, Wide* target, Py_ssize_t size) noexcept:
    if kind == INT8:
        _widen_each(<const int8_t*>items, target, size)
    elif kind == UINT8:
        _widen_each(<const uint8_t*>items, target, size)
    elif kind == INT16:
        _widen_each(<const int16_t*>items, target, size)
    elif kind == UINT16:
        _widen_each(<const uint16_t*>items, target, size)
    else:
        _widen_each(<const float*>items, target, size)


cdef inline void _narrow_each(const Wide* items, Narrow* target, Py_ssize_t size) noexcept:
    cdef Py_ssize_t i
    for i in range(size):
        target[i] = <Narrow>items[i]


cdef inline void _widen_each(const Narrow* items, Wide* target, Py_ssize_t size) noexcept:
    cdef Narrow item
    cdef Py_ssize_t i
    for i in range(size):
        memcpy(&item, <const char*>items + i * sizeof(Narrow), sizeof(Narrow))  # a file aligns nothing
        target[i] = <Wide>item
