/* Lazy Adam in one pass over memory, for `optimizers.py`. */
#include <math.h>

#include "kernels.h"

typedef struct {
    float *weights, *means, *squares;
    const float *gradient; /* (rows, width) */
    const Int *index;      /* where its rows are in the tables above */
    Int rows, width, shares;
    const struct { double rate, unbias, beta1, beta2, epsilon; } *rule;
} Update;

/* One job is a share of the gradient's rows. */
void lazy_adam(const Update *update, Int share, Int thread) {
    const Update u = *update;
    const float rate = u.rule->rate, unbias = u.rule->unbias, epsilon = u.rule->epsilon;
    const float new1 = 1 - u.rule->beta1, old2 = u.rule->beta2, new2 = 1 - u.rule->beta2;
    for (Int row = u.rows * share / u.shares; row < u.rows * (share + 1) / u.shares; row++) {
        const Int at = u.index[row] * u.width;
        const float *restrict gradient = u.gradient + row * u.width;
        float *restrict weights = u.weights + at;
        float *restrict means = u.means + at, *restrict squares = u.squares + at;
        for (Int i = 0; i < u.width; i++) {
            const float g = gradient[i], mean = means[i] + new1 * (g - means[i]);
            const float square = old2 * squares[i] + new2 * g * g;
            means[i] = mean, squares[i] = square;
            weights[i] -= rate * mean / (sqrtf(square) * unbias + epsilon);
        }
    }
}
