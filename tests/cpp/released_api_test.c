/* A program built on the first release's header, run against today's library.
 * Arguments: that release's model folder and fitted file. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "../fixtures/v1/pfnrt.h"

static void check(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "failed: %s (%s)\n", what, pfnrt_last_error());
  exit(1);
}

int main(int count, char** arguments) {
  /* On the heap, so that a sanitizer sees any read past the older, shorter struct. */
  const pfnrt_options defaults = PFNRT_DEFAULT_OPTIONS;
  pfnrt_options* options = malloc(sizeof defaults);
  check(count == 3 && options, "arguments");
  *options = defaults;

  /* The first row of table.csv, and what that release predicted for it. */
  const double row[] = {754.25, 2, 2, 1678147200, 1};
  float out[2];
  pfnrt_classifier* classifier;
  check(pfnrt_load(arguments[2], options, &classifier) == PFNRT_OK, "load");
  check(pfnrt_column_type(classifier, 3) == PFNRT_DATE, "the date column");
  check(pfnrt_predict(classifier, row, 1, 5, out, 2) == PFNRT_OK, "predict");
  check(fabs(out[0] - 0.953135) < 1e-4, "the released probability");
  pfnrt_classifier_free(classifier);

  const double table[] = {1, 2, 3, 7, 8, 9};
  const int32_t labels[] = {0, 0, 0, 1, 1, 1};
  pfnrt_model* model;
  check(pfnrt_model_load(arguments[1], &model) == PFNRT_OK, "load the model");
  check(pfnrt_fit(model, table, 6, 1, labels, NULL, options, &classifier) == PFNRT_OK, "fit");
  check(pfnrt_predict(classifier, table, 1, 1, out, 2) == PFNRT_OK && out[0] > 0.5f, "learn");
  pfnrt_classifier_free(classifier);
  pfnrt_model_free(model);
  free(options);
  return 0;
}
