/* A program built on an earlier release's header, run against today's library.
 * Arguments: a model folder, the first release's fitted file, and the second's regressor. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "pfnrt.h"

static void check(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "failed: %s (%s)\n", what, pfnrt_last_error());
  exit(1);
}

int main(int count, char** arguments) {
  /* On the heap, so that a sanitizer sees any read past the older, shorter struct. */
  const pfnrt_options defaults = PFNRT_DEFAULT_OPTIONS;
  pfnrt_options* options = malloc(sizeof defaults);
  check(count == 4 && options, "arguments");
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

#if RELEASE >= 2
  const char* cells[] = {"754.25", "pro", "2", "2023-03-07", "True"};
  const double level = 0.9;
  double answers[2];
  check(pfnrt_load(arguments[3], options, &classifier) == PFNRT_OK, "load the regressor");
  check(pfnrt_regress_text(classifier, cells, 1, 5, &level, 1, answers, 2) == PFNRT_OK, "regress");
  check(fabs(answers[0] - 81.171885) < 1e-2, "the released mean");
  check(fabs(answers[1] - 82.369457) < 1e-2, "the released quantile");
  check(pfnrt_unseen_count(classifier, 1) == 0, "no unseen level");
  pfnrt_classifier_free(classifier);
#endif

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
