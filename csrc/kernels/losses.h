/* Losses and their derivatives. The compiler vectorises these loops. They use only the four basic operations,
 * in a fixed order, because the C library's exp and log differ from CPU to CPU. */
#include <math.h>

/* Adding this leaves the nearest integer in the lowest bits. */
#define ROUNDER 0x1.8p52
#define LOG2_E 0x1.71547652b82fep0
#define LN2_HIGH 0x1.62e42feep-1
#define LN2_LOW 0x1.a39ef35793c76p-33
#define EACH_ROW for (size_t i = 0; i < n_rows; i++)

enum { STRIP_ROWS = 256 };

INLINE uint64_t bits_of_double(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

INLINE double double_of_bits(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* For r within +-ln(2) / 2. */
INLINE double small_exponential(double r) {
    double r2 = r * r, r4 = r2 * r2;
    double low = (1. / 2 + r * (1. / 6)) + r2 * (1. / 24 + r * (1. / 120));
    double middle = (1. / 720 + r * (1. / 5040)) + r2 * (1. / 40320 + r * (1. / 362880));
    double high = (1. / 3628800 + r * (1. / 39916800)) + r2 * (1. / 479001600);
    return 1 + (r + r2 * (low + r4 * (middle + r4 * high)));
}

/* For positive normal x: a power of two, and the series of 2 atanh(s) for a rest near one. */
INLINE double logarithm(double x) {
    const uint64_t root_half = 0x3fe6a09e667f3bcd, one = 0x3ff0000000000000;
    uint64_t shifted = bits_of_double(x) + (one - root_half);
    double twos = double_of_bits(bits_of_double(ROUNDER) + (shifted >> 52)) - (ROUNDER + 1023);
    double rest = double_of_bits((shifted & 0xfffffffffffff) + root_half);
    double s = (rest - 1) / (rest + 1), z = s * s, z2 = z * z, z4 = z2 * z2;
    double low = (1. / 3 + z * (1. / 5)) + z2 * (1. / 7 + z * (1. / 9));
    double high = (1. / 11 + z * (1. / 13)) + z2 * (1. / 15 + z * (1. / 17));
    double tail = z * (low + z4 * (high + z4 * (1. / 19)));
    return twos * LN2_HIGH + (2 * s + (2 * s * tail + twos * LN2_LOW));
}

/* In three loops: compilers would not vectorise one, and its chain of operations would be too long to overlap. */
static void exponentials(const double *from, size_t all_rows, double *to) {
    double rests[STRIP_ROWS];
    uint64_t exponents[STRIP_ROWS];
    for (size_t first = 0; first < all_rows; first += STRIP_ROWS) {
        size_t n_rows = MIN(all_rows - first, STRIP_ROWS);
        EACH_ROW {
            double raised = from[first + i] < -708 ? -708 : from[first + i];
            rests[i] = raised > 708 ? 708 : raised;
        }
        EACH_ROW {
            double rounded = rests[i] * LOG2_E + ROUNDER, twos = rounded - ROUNDER;
            rests[i] = rests[i] - twos * LN2_HIGH - twos * LN2_LOW, exponents[i] = bits_of_double(rounded) << 52;
        }
        EACH_ROW to[first + i] = double_of_bits(bits_of_double(small_exponential(rests[i])) + exponents[i]);
    }
}

static void logarithms(const double *from, size_t n_rows, double *to) {
    EACH_ROW to[i] = MAX(from[i], 0x1p-1022);
    EACH_ROW to[i] = logarithm(to[i]);
}

static void softmax(const double *scores, size_t n_classes, size_t pitch, size_t all_rows, double *shares) {
    double highest[STRIP_ROWS], total[STRIP_ROWS];
    for (size_t first = 0; first < all_rows; first += STRIP_ROWS) {
        size_t n_rows = MIN(all_rows - first, STRIP_ROWS), stop = n_classes * pitch;
        EACH_ROW highest[i] = scores[first + i], total[i] = 0;
        for (size_t at = first + pitch; at < stop; at += pitch) {
            KEEP_LOOP();
            EACH_ROW highest[i] = MAX(highest[i], scores[at + i]);
        }
        for (size_t at = first; at < stop; at += pitch) {
            EACH_ROW shares[at + i] = scores[at + i] - highest[i];
            exponentials(shares + at, n_rows, shares + at);
            EACH_ROW total[i] += shares[at + i];
        }
        EACH_ROW total[i] = 1 / total[i];
        for (size_t at = first; at < stop; at += pitch) EACH_ROW shares[at + i] *= total[i];
    }
}

static void derive(const LossRows *rows, double *restrict pulls, double *restrict hessians) {
    const double *y = rows->targets, *scores = rows->scores, parameter = rows->parameter, label = rows->label;
    size_t n_rows = rows->n_rows;
    if (rows->kind <= HUBER) EACH_ROW pulls[i] = y[i] - scores[i], hessians[i] = 1;
    switch (rows->kind) {
    case SQUARED:
        break;
    case PINBALL: {
        double below = parameter - 1;
        EACH_ROW pulls[i] = pulls[i] >= 0 ? parameter : below;
        break;
    }
    case ABSOLUTE_ERROR:
        EACH_ROW pulls[i] = pulls[i] >= 0 ? 1 : -1;
        break;
    case HUBER:
        EACH_ROW pulls[i] = MIN(MAX(pulls[i], -parameter), parameter);
        break;
    case POISSON:
        exponentials(scores, n_rows, hessians);
        EACH_ROW pulls[i] = y[i] - hessians[i];
        break;
    case GAMMA:
        exponentials(scores, n_rows, hessians);
        EACH_ROW hessians[i] = y[i] / hessians[i], pulls[i] = hessians[i] - 1;
        break;
    case LOGISTIC: /* through the odds of the row's own class, so that neither class loses digits */
        EACH_ROW hessians[i] = (2 * y[i] - 1) * scores[i];
        exponentials(hessians, n_rows, hessians);
        EACH_ROW {
            double miss = 1 / (1 + hessians[i]);
            pulls[i] = (2 * y[i] - 1) * miss, hessians[i] = hessians[i] * miss * miss;
        }
        break;
    case EXPONENTIAL:
        EACH_ROW hessians[i] = (1 - 2 * y[i]) * scores[i];
        exponentials(hessians, n_rows, hessians);
        EACH_ROW pulls[i] = (2 * y[i] - 1) * hessians[i];
        break;
    case MULTINOMIAL: { /* Friedman's factor, since all classes step at once */
        double factor = parameter / (parameter - 1);
        EACH_ROW pulls[i] = y[i] == label ? 1 : 0;
        EACH_ROW pulls[i] -= scores[i], hessians[i] = factor * scores[i] * (1 - scores[i]);
        break;
    }
    }
}

/* Terms that do not depend on the scores are left out. For MULTINOMIAL, pass the share of each row's class. */
static void row_losses(const LossRows *rows, double *restrict losses) {
    const double *y = rows->targets, *scores = rows->scores, parameter = rows->parameter;
    size_t n_rows = rows->n_rows;
    if (rows->kind <= HUBER) EACH_ROW losses[i] = y[i] - scores[i];
    switch (rows->kind) {
    case SQUARED:
        EACH_ROW losses[i] *= losses[i] / 2;
        break;
    case PINBALL:
        EACH_ROW losses[i] = MAX(losses[i] * parameter, losses[i] * (parameter - 1));
        break;
    case ABSOLUTE_ERROR:
        EACH_ROW losses[i] = fabs(losses[i]);
        break;
    case HUBER:
        EACH_ROW {
            double size = fabs(losses[i]), inner = MIN(size, parameter);
            losses[i] = inner * (size - inner / 2);
        }
        break;
    case POISSON:
        exponentials(scores, n_rows, losses);
        EACH_ROW losses[i] -= y[i] * scores[i];
        break;
    case GAMMA:
        exponentials(scores, n_rows, losses);
        EACH_ROW losses[i] = y[i] / losses[i] + scores[i];
        break;
    case LOGISTIC:
    case EXPONENTIAL:
        EACH_ROW losses[i] = (1 - 2 * y[i]) * scores[i];
        exponentials(losses, n_rows, losses);
        if (rows->kind == LOGISTIC) EACH_ROW losses[i] = logarithm(1 + losses[i]);
        break;
    case MULTINOMIAL:
        logarithms(scores, n_rows, losses);
        EACH_ROW losses[i] = -losses[i];
        break;
    }
}

/* Folds the second half of the strip onto the first: a fixed order of sums that any vector width can follow. */
INLINE void fold(double (*restrict strip)[STRIP_ROWS], size_t n_rows) {
    EACH_ROW {
        for (int sum = 0; sum < 3; sum++) strip[sum][i] += strip[sum][n_rows + i];
        for (int most = 3; most < 5; most++) strip[most][i] = MAX(strip[most][i], strip[most][n_rows + i]);
    }
}

static Magnitudes weigh(const double *weights, size_t n_rows, double *restrict pulls, double *restrict hessians) {
    double strip[5][STRIP_ROWS];
    size_t width = STRIP_ROWS;
    while (width > 1 && width / 2 >= n_rows) width /= 2; /* the rest would add only zeros */
    for (int measure = 0; measure < 5; measure++) memset(strip[measure], 0, width * sizeof(double));
    if (weights) EACH_ROW pulls[i] *= weights[i], hessians[i] *= weights[i];
    for (size_t first = 0, all_rows = n_rows; first < all_rows; first += STRIP_ROWS) {
        n_rows = MIN(all_rows - first, STRIP_ROWS);
        EACH_ROW {
            double pull = fabs(pulls[first + i]), hessian = hessians[first + i];
            strip[0][i] += pull, strip[1][i] += pull * pull, strip[2][i] += hessian;
            strip[3][i] = MAX(strip[3][i], pull), strip[4][i] = MAX(strip[4][i], hessian);
        }
    }
    for (size_t half = width / 2; half; half /= 2) fold(strip, half);
    return (Magnitudes){strip[0][0], strip[3][0], strip[1][0], strip[2][0], strip[4][0]};
}

INLINE uint64_t cell_of(double pull, double hessian) {
    uint64_t low = bits_of_double(hessian + ROUNDER) << (64 - HESSIAN_BITS) >> PULL_BITS;
    return bits_of_double(pull + ROUNDER) << (64 - PULL_BITS) | low | 1;
}

static void round_rows(const Rounding *rounding, const double *pulls, const double *hessians, const double *weights,
                       size_t first, size_t stop, uint64_t *restrict cells) {
    double pull_scale = rounding->pull_scale, hessian_scale = rounding->hessian_scale;
    uint32_t dither = rounding->dither;
    if (!dither)
        for (size_t i = first; i < stop; i++) cells[i] = cell_of(pulls[i] * pull_scale, hessians[i] * hessian_scale);
    else
        for (size_t i = first; i < stop; i++) {
            uint32_t hash = ((uint32_t)i + dither) * 0x9e3779b1u;
            double nudge = (int32_t)((hash ^ hash >> 15) * 0x85ebca6bu) * 0x1p-32;
            cells[i] = cell_of(pulls[i] * pull_scale + nudge, hessians[i] * hessian_scale + nudge);
        }
    if (!weights) return;
    for (size_t i = first; i < stop; i++) cells[i] = weights[i] > 0 ? cells[i] : 0;
    if (!rounding->as_copies) return;
    for (size_t i = first; i < stop; i++) {
        double weight = weights[i];
        if (weight > 1) {
            uint64_t one = cell_of(pulls[i] / weight * pull_scale, hessians[i] / weight * hessian_scale);
            cells[i] = (one - 1) * (uint32_t)weight + 1; /* it still counts as one row */
        }
    }
}

#undef EACH_ROW
