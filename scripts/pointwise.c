/* The baseline of benchmark_sampler.py: one sweep of pointwise collapsed Gibbs sampling for a trigram Bayesian HMM
 * (Goldwater and Griffiths 2007), at temperature 1, on one core.
 *
 * `states` holds the sentences with two boundaries before each and one after; `symbols` is -1 at a boundary.
 * The counts include the present tags, and the priors' pseudo-counts. */
#include <stdint.h>

static int64_t size;
static double *trigrams, *contexts;

/* Adds `change` to the count of the trigram that ends at `last`, and returns its probability before that. */
static inline double step(const int64_t *last, double change) {
  int64_t context = last[-2] * size + last[-1], cell = context * size + last[0];
  double probability = trigrams[cell] / contexts[context];
  trigrams[cell] += change;
  contexts[context] += change;
  return probability;
}

/* The same for all the trigrams that hold one token: three, or two for a sentence's last. */
static inline double steps(const int64_t *token, double change) {
  double probability = step(token, change);
  probability *= step(token + 1, change);
  return token[1] == size - 1 ? probability : probability * step(token + 2, change);
}

void sweep(int64_t length, int64_t tags, int64_t *states, const int64_t *symbols, const double *uniforms,
           const uint8_t *allowed, double *emissions, double *totals, double *trigram_counts, double *context_counts) {
  double bounds[64];
  size = tags + 1, trigrams = trigram_counts, contexts = context_counts;
  for (int64_t at = 0; at < length; at++) {
    if (symbols[at] < 0) continue;
    int64_t *token = states + at, choices = 0;
    const uint8_t *may = allowed + symbols[at] * tags;
    double *emitted = emissions + symbols[at] * tags, total = 0;
    for (int64_t tag = 0; tag < tags; tag++) choices += may[tag];
    if (choices == 1) continue;
    steps(token, -1), emitted[*token] -= 1, totals[*token] -= 1;
    for (int64_t tag = 0; tag < tags; tag++) {
      if (may[tag]) {
        *token = tag;
        total += emitted[tag] / totals[tag] * steps(token, 1);
        steps(token, -1);
      }
      bounds[tag] = total;
    }
    for (*token = 0; bounds[*token] < uniforms[at] * total; ++*token) {}
    steps(token, 1), emitted[*token] += 1, totals[*token] += 1;
  }
}
