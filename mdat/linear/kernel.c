// The n-grams' part of each text's scores: `ngrams`, `Vocabulary.entries` and `Linear.terms` in one.
// Waiting for memory would take most of the time, so each pass prefetches what the next one reads.
#include <math.h>
#include <stdint.h>
#include <string.h>

enum { WORD, PAIR, TRIPLE, GAP, CHARACTERS, LONGEST = 5, SHAPE_SHIFT = 29, BUCKET_SHIFT = 12 };
static const uint64_t MULTIPLIER = 0x9E3779B97F4A7C15;

// Its shared and its private weights each run from here to where the next feature's begin.
struct feature { uint32_t hash; float scale; int32_t shared, own; };
// A private cell is slot * classes + class, in rising order. A shared one is a class; or ~row, for
// a common feature, which has that row of `dense`, and of `owns`: where each slot's weights begin.
struct weight { int32_t cell; float value; };
struct found { uint32_t hash; union { int32_t count, own; }; int32_t feature; float value; };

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
#if defined(__x86_64__) && defined(__GLIBC__)
__attribute__((target_clones("avx2", "default")))
#endif
void score(const int32_t *buckets, const struct feature *features, const struct weight *shareds,
           const struct weight *privates, const float *dense, const int32_t *owns,
           const float *unknown_scales, const float *sharing, const uint64_t *words,
           const int64_t *word_starts, const uint32_t *codes, const int64_t *code_starts,
           const int64_t *slots, uint32_t *hashes, struct found *found, int32_t *places,
           float *restrict scores, int64_t texts, int64_t classes, int64_t slot_count) {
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
      if (places[at] < 0) found[places[at] = count++] = (struct found){.hash = hash};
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
      __builtin_prefetch(shareds + at->shared);
      *known = (struct found){f->hash, {at->own}, at - features, value};
      known += met;
    }
    for (struct found *f = found; f < known; f++) {
      const struct feature *at = features + f->feature;
      int64_t row = at->shared < at[1].shared ? ~shareds[at->shared].cell : -1;
      if (row >= 0) {
        __builtin_prefetch(dense + row * classes);
        f->own = owns[row * slot_count + slots[t]];
      }
      __builtin_prefetch(privates + f->own);
    }
    float lengths[2] = {sqrtf(kinds * squares[0]), sqrtf(kinds * squares[1])};
    for (struct found *f = found; f < known; f++) {
      const struct feature *at = features + f->feature;
      const struct weight *w = shareds + at->shared, *end = shareds + at[1].shared;
      const struct weight *own = privates + f->own, *last = privates + at[1].own;
      float value = f->value / lengths[f->hash >> SHAPE_SHIFT == CHARACTERS];
      float shared = value * sharing[slots[t]];
      if (w < end && w->cell < 0) {
        const float *row = dense + ~w->cell * classes;
        for (int64_t c = 0; c < classes; c++) scores[c] += shared * row[c];
      } else {
        for (; w < end; w++) scores[w->cell] += shared * w->value;
        for (int64_t left = last - own; left > 1; left -= left / 2)
          own += own[left / 2 - 1].cell < first ? left / 2 : 0;
        own += own < last && own->cell < first;
      }
      for (; own < last && (uint32_t)(own->cell - first) < classes; own++)
        scores[own->cell - first] += value * own->value;
    }
  }
}
