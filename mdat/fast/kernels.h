/* What the kernels share: the CPU's vectors, and its threads. `build.py` builds and calls them.
 *
 * A kernel takes a struct of 8-byte fields, in the order that its caller lists them. It is split
 * into jobs that write to different memory, so no result depends on which thread took which.
 */
#pragma once
#include <fenv.h>
#include <stdint.h>
#include <string.h>

#if defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX2__)
#define LANES 8
#else
#define LANES 4
#endif

typedef int64_t Int;
typedef float Floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t Ints __attribute__((vector_size(4 * LANES)));

#define MIN(a, b) ((a) < (b) ? (a) : (b))
/* Inlined with constant sizes, a function's loops unroll and its arrays live in registers. */
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 8")

const Int lanes = LANES;

typedef void Job(const void *arguments, Int job, Int thread);
/* GOMP_parallel, from the OpenMP library that torch has loaded. Threads of our own would compete
 * with torch's, which spin for a while after each operator. */
typedef void Parallel(void (*)(void *), void *, unsigned threads, unsigned flags);

typedef struct {
    Job *job;
    const void *arguments;
    Int jobs, taken, threads;
    fenv_t rounding; /* the caller's, which says whether denormals are flushed */
} Queue;

static void work(void *shared) {
    Queue *queue = shared;
    fenv_t own;
    fegetenv(&own);
    fesetenv(&queue->rounding);
    Int job, thread = __atomic_fetch_add(&queue->threads, 1, __ATOMIC_RELAXED);
    while ((job = __atomic_fetch_add(&queue->taken, 1, __ATOMIC_RELAXED)) < queue->jobs)
        queue->job(queue->arguments, job, thread);
    fesetenv(&own);
}

void run(Job *job, const void *arguments, Int jobs, Parallel *parallel, Int threads) {
    Queue queue = {.job = job, .arguments = arguments, .jobs = jobs};
    fegetenv(&queue.rounding);
    if (parallel && threads > 1)
        parallel(work, &queue, threads, 0);
    else
        work(&queue);
}
