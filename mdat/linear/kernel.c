// The n-grams' part of each text's scores: `ngrams`, `Vocabulary.entries` and `Linear.terms` in one.
// Waiting for memory would take most of the time, so each pass prefetches what the next one reads.
#include <math.h>
#include <stdint.h>
#include <string.h>

enum { WORD, PAIR, TRIPLE, GAP, CHARACTERS, LONGEST = 5, SHAPE_SHIFT = 29, BUCKET_SHIFT = 12 };
static const uint64_t MULTIPLIER = 0x9E3779B97F4A7C15;

// Its shared weights run from `shared` to `own`, and its private ones on to the next `shared`.
struct feature { uint32_t hash; float scale; int32_t shared, own; };
// A cell is slot * classes + class, in rising order; or ~row, if its shared weights are `dense`.
struct weight { int32_t cell; float value; };
struct found { uint32_t hash; int32_t count, feature; float value; };

static uint64_t mix(uint64_t value) {
  for (int turn = 0; turn < 2; turn++) value *= MULTIPLIER, value ^= value >> 32;
  return value;
}

static uint32_t shorten(uint64_t gram, uint32_t shape) {
  return gram * MULTIPLIER >> (64 - SHAPE_SHIFT) | shape << SHAPE_SHIFT;
}

// These two write one text's hashes as hashing.py makes them, and return where they end.
static uint32_t *word_ngrams(const uint64_t *word, const uint64_t *end, uint32_t *hash) {
  for (; word < end; word++) {
    uint64_t mixed = mix(*word);
    *hash++ = shorten(*word, WORD);
    if (end - word > 1) *hash++ = shorten(mixed + word[1], PAIR);
    if (end - word > 2) *hash++ = shorten(mix(mixed + word[1]) + word[2], TRIPLE);
    if (end - word > 2) *hash++ = shorten(mixed + word[2], GAP);
    if (end - word > 3) *hash++ = shorten(mixed + word[3], GAP);
  }
  return hash;
}

static uint32_t *character_ngrams(const uint32_t *code, const uint32_t *end, uint32_t *hash) {
  for (; end - code > 1; code++) {
    uint64_t gram = *code;
    for (int last = 1; last < LONGEST; last++) {
      *hash++ = shorten(gram = (gram + 1) * MULTIPLIER + code[last], CHARACTERS);
      if (code[last] == ' ') break;  // every text ends with one
    }
  }
  return hash;
}

// The features whose hashes have the top bits b are from buckets[b] to buckets[b + 1].
// Text t has the words from word_starts[t] to word_starts[t + 1], and its codes likewise.
// `hashes` and `found` have room for the longest text's n-grams, and `places` for eight times that.
void score(const int32_t *buckets, const struct feature *features, const struct weight *weights,
           const float *dense, const float *unknown_scales, const float *sharing,
           const uint64_t *words, const int64_t *word_starts, const uint32_t *codes,
           const int64_t *code_starts, const int64_t *slots, uint32_t *hashes, struct found *found,
           int32_t *places, float *restrict scores, int64_t texts, int64_t classes) {
  for (int64_t t = 0; t < texts; t++, scores += classes) {
    uint32_t *last = word_ngrams(words + word_starts[t], words + word_starts[t + 1], hashes);
    if (unknown_scales[CHARACTERS] > 0)
      last = character_ngrams(codes + code_starts[t], codes + code_starts[t + 1], last);
    uint32_t room = 1, count = 0;
    int32_t first = slots[t] * classes;
    while (room < 4 * (last - hashes)) room *= 2;
    memset(places, -1, room * sizeof *places);
    for (const uint32_t *next = hashes; next < last; next++) {
      uint32_t hash = *next, at = hash & (room - 1);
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
      float shared = value * sharing[slots[t]];
      if (w < own && w->cell < 0) {
        const float *row = dense + ~(w++)->cell * classes;
        for (int64_t c = 0; c < classes; c++) scores[c] += shared * row[c];
      }
      for (; w < own; w++) scores[w->cell] += shared * w->value;
      const struct weight *end = weights + at[1].shared;
      for (int64_t left = end - w; left > 1; left -= left / 2)
        w += w[left / 2 - 1].cell < first ? left / 2 : 0;
      for (w += w < end && w->cell < first; w < end && w->cell < first + classes; w++)
        scores[w->cell - first] += value * w->value;
    }
  }
}
