/* Times single calls from C, of pfnrt and of trees that TL2cgen compiled. ctypes loads it. */
#include <math.h>
#include <pfnrt/pfnrt.h>
#include <time.h>

enum { MOST_COLUMNS = 64 };

union Entry { /* TL2cgen's cell */
  int missing;
  double fvalue;
};
typedef void Trees(union Entry* row, int as_margin, double* result);

static double since(struct timespec start) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)(now.tv_sec - start.tv_sec) + 1e-9 * (double)(now.tv_nsec - start.tv_nsec);
}

/* Each writes a row's seconds, and its probability of the second class. 0 is success. */
int time_pfnrt(const char* file, const double* table, int rows, int columns, double* seconds,
               double* answers) {
  pfnrt_classifier* classifier;
  pfnrt_status status = pfnrt_load(file, NULL, &classifier);
  for (int i = 0; i < rows && status == PFNRT_OK; ++i) {
    float probabilities[2];
    struct timespec start;
    clock_gettime(CLOCK_MONOTONIC, &start);
    status = pfnrt_predict(classifier, table + i * columns, 1, columns, probabilities, 2);
    seconds[i] = since(start);
    answers[i] = probabilities[1];
  }
  pfnrt_classifier_free(classifier);
  return status;
}

int time_trees(Trees* predict, const double* table, int rows, int columns, double* seconds,
               double* answers) {
  if (columns > MOST_COLUMNS) return 1;
  for (int i = 0; i < rows; ++i) {
    union Entry row[MOST_COLUMNS];
    for (int j = 0; j < columns; ++j) {
      row[j].fvalue = table[i * columns + j];
      if (isnan(row[j].fvalue)) row[j].missing = -1;
    }
    answers[i] = 0;
    struct timespec start;
    clock_gettime(CLOCK_MONOTONIC, &start);
    predict(row, 0, answers + i);
    seconds[i] = since(start);
  }
  return 0;
}
