/* Adam in one pass over memory, for `optimizers.py`. */
#include <math.h>

#include "kernels.h"

typedef struct {
    float *weights, *means, *squares;
    const float *step, *gradient;
    const Int *index; /* the rows that a sparse gradient has; NULL for a dense one */
    Int rows, width;  /* of the gradient */
} Parameter;

typedef struct {
    const Parameter *parameters;
    const struct { double rate, beta1, beta2, epsilon; } *rule;
    Int shares;
} Update;

/* One job is a share of one parameter's rows. */
void adam(const Update *update, Int job, Int thread) {
    const Parameter p = update->parameters[job / update->shares];
    const Int share = job % update->shares;
    const Int first = p.rows * share / update->shares, end = p.rows * (share + 1) / update->shares;
    const double beta1 = update->rule->beta1, beta2 = update->rule->beta2;
    const float rate = update->rule->rate / (1 - pow(beta1, *p.step));
    const float unbias = 1 / sqrt(1 - pow(beta2, *p.step)), epsilon = update->rule->epsilon;
    const float new1 = 1 - beta1, old2 = beta2, new2 = 1 - beta2;

    const Int together = p.index ? 1 : end - first, size = together * p.width;
    for (Int row = first; row < end; row += together) {
        const Int at = (p.index ? p.index[row] : row) * p.width;
        const float *restrict gradient = p.gradient + row * p.width;
        float *restrict weights = p.weights + at;
        float *restrict means = p.means + at, *restrict squares = p.squares + at;
        for (Int i = 0; i < size; i++) {
            const float g = gradient[i], mean = means[i] + new1 * (g - means[i]);
            const float square = old2 * squares[i] + new2 * g * g;
            means[i] = mean, squares[i] = square;
            weights[i] -= rate * mean / (sqrtf(square) * unbias + epsilon);
        }
    }
}
