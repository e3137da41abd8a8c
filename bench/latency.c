/* Prints the p50 and p99 of one-row predictions with the .pfn file that it is given. */
#include <pfnrt/pfnrt.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { CALLS = 3000, MOST = 100 };

static double microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return 1e6 * now.tv_sec + 1e-3 * now.tv_nsec;
}

static int ascending(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

int main(int count, char** arguments) {
  pfnrt_classifier* classifier;
  if (count != 2 || pfnrt_load(arguments[1], NULL, &classifier) != PFNRT_OK) return 1;
  const size_t columns = pfnrt_column_count(classifier);
  static double row[MOST], times[CALLS];
  float probabilities[MOST];
  if (columns > MOST) return 1;
  for (int call = 0; call < CALLS; ++call) {
    for (size_t j = 0; j < columns; ++j) row[j] = 4.0 * rand() / RAND_MAX - 2;
    const double start = microseconds();
    if (pfnrt_predict(classifier, row, 1, columns, probabilities, MOST) != PFNRT_OK) return 1;
    times[call] = microseconds() - start;
  }
  qsort(times, CALLS, sizeof times[0], ascending);
  printf("one call: p50 %.0f µs, p99 %.0f µs", times[CALLS / 2], times[CALLS * 99 / 100]);
  pfnrt_classifier_free(classifier);
  return 0;
}
