/* Compiles every kernel over the vector layer included before this file, as the table named KERNELS. */
#include "rows.h"
#include "estimate.h"
#include "pairs.h"
#include "cuts.h"
#include "buckets.h"
#include "sparse.h"
#include "encode.h"
#include "walk.h"

const Kernels KERNELS = {
    .search =
        {
            .place_rows = place_rows,
            .gather_keys = gather_keys,
            .gather_columns = gather_columns,
            .replace_zeros = replace_zeros,
            .weigh_left = weigh_left,
            .sum_left = sum_left,
            .pick_rows = pick_rows,
            .partition = partition,
            .screen_cuts = screen_cuts,
            .screen_pairs = screen_pairs,
            .open_rows = open_rows,
            .screen_buckets = screen_buckets,
            .find_non_zeros = find_non_zeros,
            .screen_run = screen_run,
        },
    .walk =
        {
            .descend_plain = descend_plain,
            .encode = encode,
            .pass_top = pass_top,
            .descend_packed = descend_packed,
        },
};
