"""What a Scout asks of the shards of a table. Nodes are numbered as they are ordered, the root being 0."""

from libc.stdint cimport int32_t

from dtree.engine.cuts cimport Cut


cdef struct Order:
    # Part a node's rows between two children, and count one of those unless `counted` is NONE.
    int32_t node, first_child, counted
    int32_t source  # stands for `cut.column`, which each shard has its own of
    Cut cut
