/* What the layout of arrays owes to the way in which the processor loads them. */
#ifndef DTREE_LOADS_H
#define DTREE_LOADS_H

enum {
    CACHE_LINE = 64,
    /* Room past an array of narrow items, each of which a kernel fetches as four bytes. */
    OVERREAD = 3,
};

#endif
