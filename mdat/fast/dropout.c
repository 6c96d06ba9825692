/* Dropout's noise from torch's own random numbers, for `later_layers.py`. */
#include "kernels.h"

enum { SIZE = 624, SHIFT = 397 }; /* of the Mersenne Twister (Matsumoto and Nishimura 1998) */

typedef struct { /* how a CPU generator's `get_state` begins */
    uint64_t seed;
    int32_t left, seeded;
    uint64_t next, words[SIZE];
} Generator;

typedef struct {
    Generator *generator;
    float *noise;
    Int size;
    const double *keep; /* the probability */
} Draw;

INLINE uint32_t twist(uint32_t word, uint32_t next, uint32_t far) {
    return far ^ ((word & 0x80000000) | (next & 0x7fffffff)) >> 1 ^ (-(next & 1) & 0x9908b0df);
}

INLINE uint32_t temper(uint32_t y) {
    y ^= y >> 11, y ^= y << 7 & 0x9d2c5680, y ^= y << 15 & 0xefc60000;
    return y ^ y >> 18;
}

/* Two numbers make a fraction of 53 bits, as in `bernoulli_`, which takes them one at a time. */
void dropout_noise(const Draw *draw, Int job, Int thread) {
    const uint64_t limit = __builtin_ceil(*draw->keep * 0x1p53);
    const float kept = 1 / (float)*draw->keep;
    uint32_t words[SIZE], numbers[SIZE + 1];
    for (int i = 0; i < SIZE; i++) words[i] = draw->generator->words[i];
    Int next = SIZE + 1 - draw->generator->left, done = 0, count = 0;
    while (done < draw->size) {
        if (next == SIZE) {
            for (int i = 0; i < SIZE - SHIFT; i++)
                words[i] = twist(words[i], words[i + 1], words[i + SHIFT]);
            for (int i = SIZE - SHIFT; i < SIZE - 1; i++)
                words[i] = twist(words[i], words[i + 1], words[i + SHIFT - SIZE]);
            words[SIZE - 1] = twist(words[SIZE - 1], words[0], words[SHIFT - 1]);
            next = 0;
        }
        const Int taken = MIN(SIZE - next, 2 * (draw->size - done) - count);
        for (Int i = 0; i < taken; i++) numbers[count + i] = temper(words[next + i]);
        next += taken, count += taken;
        for (Int i = 0; i < count / 2; i++) {
            const uint64_t bits = (uint64_t)(numbers[2 * i] & 0x1fffff) << 32 | numbers[2 * i + 1];
            draw->noise[done + i] = kept * (int32_t)((bits - limit) >> 63); /* if bits < limit */
        }
        done += count / 2, numbers[0] = numbers[count - 1], count %= 2; /* half a pair waits */
    }
    for (int i = 0; i < SIZE; i++) draw->generator->words[i] = words[i];
    draw->generator->next = next, draw->generator->left = SIZE + 1 - next;
}
