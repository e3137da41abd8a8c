/* Fits a small table, saves the fit, loads it again and classifies two rows.
 *
 *   classify MODEL_FOLDER FILE.pfn
 */
#include <math.h>
#include <pfnrt/pfnrt.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 60, COLUMNS = 2, CLASSES = 2 };

static void check(pfnrt_status status) {
  if (status == PFNRT_OK) return;
  fprintf(stderr, "%s\n", pfnrt_last_error());
  exit(1);
}

int main(int count, char** arguments) {
  if (count != 3) {
    fprintf(stderr, "usage: %s MODEL_FOLDER FILE.pfn\n", arguments[0]);
    return 2;
  }
  /* A temperature, and one of three machines. Above 70 degrees a machine fails. */
  const uint32_t category_counts[COLUMNS] = {0, 3};
  double table[ROWS][COLUMNS];
  int32_t labels[ROWS];
  for (int row = 0; row < ROWS; ++row) {
    table[row][0] = 40 + row;
    table[row][1] = row % 3;
    labels[row] = table[row][0] > 70;
  }

  pfnrt_model* model;
  pfnrt_classifier* classifier;
  const pfnrt_options options = PFNRT_DEFAULT_OPTIONS;
  check(pfnrt_model_load(arguments[1], &model));
  check(pfnrt_fit(model, table[0], ROWS, COLUMNS, labels, category_counts, &options, &classifier));
  check(pfnrt_save(classifier, arguments[2]));
  pfnrt_classifier_free(classifier);
  pfnrt_model_free(model);

  const double readings[] = {50, 1, 90, NAN};
  float probabilities[2 * CLASSES];
  check(pfnrt_load(arguments[2], &options, &classifier));
  check(pfnrt_predict(classifier, readings, 2, COLUMNS, probabilities, 2 * CLASSES));
  pfnrt_classifier_free(classifier);
  printf("P(failure) at 50 degrees: %.3f, at 90: %.3f\n", probabilities[1], probabilities[3]);
  return probabilities[1] < 0.5f && probabilities[3] > 0.5f ? 0 : 1;
}
