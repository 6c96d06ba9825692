/* The convolution and its maximum over time, for `layers.py`. */
#include "kernels.h"

#if LANES == 16 || defined(__aarch64__)
#define SUMS 25 /* registers that hold sums, of 32 */
#else
#define SUMS 12 /* of 16 */
#endif
#define GROUP 5 /* the most positions of a kernel that are multiplied at once */

typedef struct {
    const float *vectors; /* (words, stride); zeros follow the first `dimension` values */
    Int words, dimension, stride;
    const Int *text;     /* the documents with blanks between them, as rows of `vectors` */
    const Int *starts;   /* where each document starts in `text`, and where the last ends */
    Int rows, blanks;    /* the documents, and the blanks after each */
    const float *weight; /* (sum(widths), kernels, dimension) */
    const Int *widths;
    Int width_count, kernels;
    int32_t *winners; /* (rows, width_count * kernels): the best window, in its document */
    float *best;      /* of that shape: its score or, going backward, the score's gradient */
    float *scratch;   /* (threads, scratch_size); each kernel's caller says how much it takes */
    Int scratch_size;
    float *to_weight, *to_words; /* going backward; the second is (shares, words, stride) */
    Int shares;
} Layer;

/* table[word][position] = vectors[word] . tile[:, position], for `count` positions. */
INLINE void multiply(const Layer *layer, const Floats *tile, Floats *table, Int width,
                     const int count) {
    const int together = MIN(SUMS / count, 8);
    const Int dimension = layer->dimension;
    for (Int first = 0; first < layer->words; first += together) {
        const float *vector[8];
        Floats sums[8][GROUP];
        UNROLL for (int w = 0; w < together; w++) {
            vector[w] = layer->vectors + MIN(first + w, layer->words - 1) * layer->stride;
            UNROLL for (int p = 0; p < count; p++) sums[w][p] = (Floats){0};
        }
        for (Int d = 0; d < dimension; d++)
            UNROLL for (int w = 0; w < together; w++)
                UNROLL for (int p = 0; p < count; p++)
                    sums[w][p] += vector[w][d] * tile[d * count + p];
        UNROLL for (int w = 0; w < together; w++) /* the table has 8 spare rows */
            UNROLL for (int p = 0; p < count; p++) table[(first + w) * width + p] = sums[w][p];
    }
}

/* A window's score is a sum of the table's entries. The first of equal windows wins. */
INLINE void pool(const Floats *table, const Int *text, Int windows, const Int width, Floats *best,
                 Ints *winner) {
    Floats most = (Floats){0} - __builtin_inff();
    Ints where = {0}, now = {0};
    for (Int t = 0; t < windows; t++, now += 1) {
        Floats score = table[text[t] * width];
        _Pragma("GCC unroll 4") for (Int p = 1; p < width; p++)
            score += table[text[t + p] * width + p];
        Ints better = (score > most) | (score != score); /* a NaN stays, as in torch */
        most = (Floats)(((Ints)score & better) | ((Ints)most & ~better));
        where = (now & better) | (where & ~better);
    }
    *best = most, *winner = where;
}

/* One job is LANES kernels of one width, so that its table stays in the cache. */
void convolve(const Layer *layer, Int job, Int thread) {
    const Int kernels = layer->kernels, dimension = layer->dimension;
    const Int tiles = (kernels + LANES - 1) / LANES, kernel = job % tiles * LANES;
    const Int which = job / tiles, width = layer->widths[which], used = MIN(LANES, kernels - kernel);
    const float *weight = layer->weight + kernel * dimension;
    for (Int i = 0; i < which; i++) weight += layer->widths[i] * kernels * dimension;

    Floats *tile = (Floats *)(layer->scratch + thread * layer->scratch_size);
    Floats *table = tile + GROUP * dimension;
    for (Int done = 0; done < width; done += GROUP) {
        const Int group = MIN(GROUP, width - done);
        for (Int p = 0; p < group; p++)
            for (Int k = 0; k < LANES; k++) { /* spare lanes repeat the last kernel */
                const float *row = weight + ((done + p) * kernels + MIN(k, used - 1)) * dimension;
                float *column = (float *)(tile + p) + k;
                UNROLL for (Int d = 0; d < dimension; d++) column[d * group * LANES] = row[d];
            }
#define CASE(n) case n: multiply(layer, tile, table + done, width, n); break;
        switch (group) { CASE(1) CASE(2) CASE(3) CASE(4) CASE(5) }
#undef CASE
    }

    for (Int row = 0; row < layer->rows; row++) {
        const Int *text = layer->text + layer->starts[row];
        const Int windows = layer->starts[row + 1] - layer->starts[row] - layer->blanks;
        Floats best;
        Ints winner;
#define POOL(n) pool(table, text, windows, n, &best, &winner)
        width == 3 ? POOL(3) : width == 4 ? POOL(4) : width == 5 ? POOL(5) : POOL(width);
        const Int at = (row * layer->width_count + which) * kernels + kernel;
        memcpy(layer->best + at, &best, 4 * used);
        memcpy(layer->winners + at, &winner, 4 * used);
    }
}

typedef struct {
    const Int *window;
    const Floats *vector; /* of the word at one position of the window */
    Floats *to_vector;
    float amount; /* the score's gradient */
} Winner;

/* One position of one kernel: both its gradients, in `size` vectors of the dimension from `at`. */
INLINE void add_gradients(const Winner *live, Int count, const Floats *weight, Floats *to_weight,
                          Int at, const int size) {
    Floats own[7], sums[7];
    UNROLL for (int d = 0; d < size; d++) own[d] = weight[at + d], sums[d] = (Floats){0};
    for (Int i = 0; i < count; i++) {
        const Winner winner = live[i];
        UNROLL for (int d = 0; d < size; d++) {
            sums[d] += winner.amount * winner.vector[at + d];
            winner.to_vector[at + d] += winner.amount * own[d];
        }
    }
    UNROLL for (int d = 0; d < size; d++) to_weight[at + d] = sums[d];
}

/* Only a kernel's winning window has a gradient. One job is a share of the kernels. */
void convolve_backward(const Layer *layer, Int share, Int thread) {
    const Int kernels = layer->kernels, dimension = layer->dimension, size = layer->stride / LANES;
    const Int shares = layer->shares;
    const Floats *vectors = (const Floats *)layer->vectors;
    Floats *to_words = (Floats *)layer->to_words + share * layer->words * size;
    memset(to_words, 0, layer->words * size * sizeof(Floats));

    Floats *weight = (Floats *)(layer->scratch + thread * layer->scratch_size);
    Floats *sum = weight + size;
    Winner *live = (Winner *)(sum + size);
    memset(weight, 0, size * sizeof(Floats));
    for (Int which = 0, slot = 0; which < layer->width_count; slot += layer->widths[which++])
        for (Int k = kernels * share / shares; k < kernels * (share + 1) / shares; k++) {
            Int count = 0; /* dropout and ReLU leave many zeros */
            for (Int row = 0; row < layer->rows; row++) {
                const Int at = (row * layer->width_count + which) * kernels + k;
                live[count].window = layer->text + layer->starts[row] + layer->winners[at];
                live[count].amount = layer->best[at];
                count += layer->best[at] != 0;
            }
            for (Int p = 0; p < layer->widths[which]; p++) {
                const Int at = ((slot + p) * kernels + k) * dimension;
                memcpy(weight, layer->weight + at, 4 * dimension);
                for (Int i = 0; i < count; i++) {
                    const Int word = live[i].window[p];
                    live[i].vector = vectors + word * size;
                    live[i].to_vector = to_words + word * size;
                }
                for (Int d = 0; d < size; d += 7)
#define CASE(n) case n: add_gradients(live, count, weight, sum, d, n); break;
                    switch (MIN(7, size - d)) {
                        CASE(1) CASE(2) CASE(3) CASE(4) CASE(5) CASE(6) CASE(7)
                    }
#undef CASE
                memcpy(layer->to_weight + at, sum, 4 * dimension);
            }
        }
}
