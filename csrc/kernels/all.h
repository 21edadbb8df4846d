/* Compiles every kernel over the vector layer included before this file, as the table named KERNELS. */
#include "rows.h"
#include "estimate.h"
#include "pairs.h"
#include "cuts.h"
#include "buckets.h"
#include "twig_estimate.h"
#include "twig_open.h"
#include "twig_search.h"
#include "twig_part.h"
#include "sparse.h"
#include "encode.h"
#include "walk.h"
#include "sift.h"
#include "tops.h"
#include "shallow.h"
#include "losses.h"
#include "histograms.h"
#include "shapley.h"

const Kernels KERNELS = {
    .search =
        {
            .find_rows = find_rows,
            .gather_keys = gather_keys,
            .gather_columns = gather_columns,
            .place_missing = place_missing,
            .weigh_left = weigh_left,
            .weigh_classes_left = weigh_classes_left,
            .sum_left = sum_left,
            .pick_rows = pick_rows,
            .partition = partition,
            .screen_cuts = screen_cuts,
            .screen_pairs = screen_pairs,
            .open_rows = open_rows,
            .screen_buckets = screen_buckets,
            .next_open_bucket = next_open_bucket,
            .find_non_zeros = find_non_zeros,
            .screen_run = screen_run,
        },
    .twigs =
        {
            .open_twig = open_twig,
            .search_columns = search_columns,
            .search_trials = search_trials,
            .part_twig = part_twig,
        },
    .walk =
        {
            .sift_plain = sift_plain,
            .descend_plain = descend_plain,
            .encode = encode,
            .descend_packed = descend_packed,
            .look_up = look_up,
            .add_entries = add_entries,
        },
    .tops = {.find_exits = find_exits, .start_at_exits = start_at_exits},
    .shallow = {.narrow = narrow, .add_trees = add_trees},
    .boost =
        {
            .exponentials = exponentials,
            .logarithms = logarithms,
            .softmax = softmax,
            .derive = derive,
            .row_losses = row_losses,
            .weigh = weigh,
            .round_rows = round_rows,
            .gather_cells = gather_cells,
            .count_panel = count_panel,
            .empty_sums = empty_sums,
            .add_planes = add_planes,
            .subtract_planes = subtract_planes,
            .score_cuts = score_cuts,
            .rank_keys = rank_keys,
            .part_rows = part_rows,
        },
    .shapley = {.add_shapley = add_shapley},
};
