// The n-grams' part of each text's scores: `Vocabulary.entries` and `Linear.scores` in one.
// Waiting for memory would take most of the time, so each pass prefetches what the next one reads.
#include <math.h>
#include <stdint.h>
#include <string.h>

enum { SHAPE_SHIFT = 29, CHARACTERS = 4, BUCKET_SHIFT = 12 };

// Its shared weights run from `shared` to `own`, and its private ones on to the next `shared`.
struct feature { uint32_t hash; float scale; int32_t shared, own; };
struct weight { uint32_t cell; float value; };  // slot * classes + class, in rising order
struct found { uint32_t hash; int32_t count, feature; float value; };

// The features whose hashes have the top bits b are from buckets[b] to buckets[b + 1].
// Text t has the hashes from starts[t] to starts[t + 1]. `found` has room for the longest text's,
// and `places` for eight times as many.
void score(const int32_t *buckets, const struct feature *features, const struct weight *weights,
           const float *unknown_scales, const float *sharing, const uint32_t *hashes,
           const int64_t *starts, const int64_t *slots, struct found *found, int32_t *places,
           float *scores, int64_t texts, int64_t classes) {
  for (int64_t t = 0; t < texts; t++, scores += classes) {
    uint32_t room = 1, count = 0, first = slots[t] * classes;
    while (room < 4 * (starts[t + 1] - starts[t])) room *= 2;
    memset(places, -1, room * sizeof *places);
    for (int64_t i = starts[t]; i < starts[t + 1]; i++) {
      uint32_t hash = hashes[i], at = hash & (room - 1);
      if (unknown_scales[hash >> SHAPE_SHIFT] == 0) continue;
      while (places[at] >= 0 && found[places[at]].hash != hash) at = (at + 1) & (room - 1);
      if (places[at] < 0) found[places[at] = count++] = (struct found){hash, 0, 0, 0};
      found[places[at]].count++;
      __builtin_prefetch(buckets + (hash >> BUCKET_SHIFT));
    }
    for (struct found *f = found; f < found + count; f++)
      __builtin_prefetch(features + (f->feature = buckets[f->hash >> BUCKET_SHIFT]));

    float squares[2] = {0, 0}, kinds = unknown_scales[CHARACTERS] > 0 ? 2 : 1;
    struct found *known = found;
    for (struct found *f = found; f < found + count; f++) {
      const struct feature *at = features + f->feature;
      at += at->hash < f->hash;
      at += at->hash < f->hash;
      while (at->hash < f->hash) at++;  // the last feature's hash is larger than any
      uint32_t shape = f->hash >> SHAPE_SHIFT, met = at->hash == f->hash;
      float value = *(met ? &at->scale : unknown_scales + shape);
      if (f->count > 1) value *= 1 + logf(f->count);
      squares[shape == CHARACTERS] += value * value;
      __builtin_prefetch(weights + at->shared);
      *known = (struct found){f->hash, 0, at - features, value};
      known += met;
    }
    float lengths[2] = {sqrtf(kinds * squares[0]), sqrtf(kinds * squares[1])};
    for (struct found *f = found; f < known; f++) {
      const struct feature *at = features + f->feature;
      const struct weight *w = weights + at->shared, *own = weights + at->own;
      float value = f->value / lengths[f->hash >> SHAPE_SHIFT == CHARACTERS];
      for (float shared = value * sharing[slots[t]]; w < own; w++)
        scores[w->cell] += shared * w->value;
      const struct weight *end = weights + at[1].shared;
      for (int64_t left = end - w; left > 1; left -= left / 2)
        w += w[left / 2 - 1].cell < first ? left / 2 : 0;
      for (w += w < end && w->cell < first; w < end && w->cell < first + classes; w++)
        scores[w->cell - first] += value * w->value;
    }
  }
}
