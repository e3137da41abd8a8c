/* pfnrt's C API: predict from tables with a prior-data fitted network, on the CPU.
 *
 * Tables are row-major doubles. NaN is a missing value, a category is its code (any other value in
 * such a column counts as missing), and a date is seconds since 1970 in UTC. The functions that end
 * in _text take raw cells instead, and read them as Python and the command line do.
 *
 * No function throws, aborts or keeps a pointer that it was given. One that fails returns a status
 * other than PFNRT_OK and leaves its results untouched, except that a handle is set to NULL. Any
 * number of threads may use a handle at once, until it is freed. Strings are UTF-8.
 */
#ifndef PFNRT_PFNRT_H
#define PFNRT_PFNRT_H

#include <stddef.h>
#include <stdint.h>

#if !defined(_WIN32)
#define PFNRT_API __attribute__((visibility("default")))
#elif defined(pfnrt_EXPORTS) /* while the library is built */
#define PFNRT_API __declspec(dllexport)
#else
#define PFNRT_API __declspec(dllimport)
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef enum pfnrt_status {
  PFNRT_OK = 0,
  PFNRT_INVALID_ARGUMENT = 1, /* a null pointer, a wrong size, bad labels or options */
  PFNRT_IO_ERROR = 2,         /* a file could not be read or written */
  PFNRT_DAMAGED_FILE = 3,     /* cut, altered, of another kind, or from a newer release */
  PFNRT_OVER_LIMIT = 4,       /* past a stated limit on rows, columns, classes or memory */
  PFNRT_OUT_OF_MEMORY = 5,
  PFNRT_INTERNAL_ERROR = 6
} pfnrt_status;

typedef enum pfnrt_precision {
  PFNRT_FLOAT32 = 0,
  PFNRT_FLOAT16 = 1,
  PFNRT_BFLOAT16 = 2,
  PFNRT_INT8 = 3
} pfnrt_precision;

typedef enum pfnrt_column_kind {
  PFNRT_NUMBER = 0,
  PFNRT_CATEGORY = 1,
  PFNRT_DATE = 2,
  PFNRT_IGNORED = 3, /* holds its place in a row, and is not read */
  PFNRT_TEXT = 4     /* free text, which a table of doubles cannot hold: there it is missing */
} pfnrt_column_kind;

/* For a text cell that is none of its column's categories. */
typedef enum pfnrt_on_unseen {
  PFNRT_UNSEEN_COUNT = 0, /* it is missing, and pfnrt_unseen_count rises */
  PFNRT_UNSEEN_ERROR = 1
} pfnrt_on_unseen;

/* Start from PFNRT_DEFAULT_OPTIONS. Passing NULL for the options means the same. */
typedef struct pfnrt_options {
  uint32_t size;      /* sizeof(pfnrt_options), which lets later releases add fields */
  uint32_t members;   /* 0: the model's usual number. Used by pfnrt_fit only */
  uint64_t seed;      /* used by pfnrt_fit only */
  uint32_t threads;   /* 0: OMP_NUM_THREADS, or every CPU that the process may use */
  uint32_t precision; /* a pfnrt_precision */
  uint64_t on_unseen; /* a pfnrt_on_unseen */
} pfnrt_options;

#define PFNRT_DEFAULT_OPTIONS {sizeof(pfnrt_options), 0, 0, 0, PFNRT_FLOAT32, PFNRT_UNSEEN_COUNT}

typedef struct pfnrt_model pfnrt_model;
typedef struct pfnrt_classifier pfnrt_classifier; /* any fit, a regression too */

PFNRT_API const char* pfnrt_version(void);

/* Why this thread's latest failed call failed. Valid until its next one fails. */
PFNRT_API const char* pfnrt_last_error(void);

PFNRT_API pfnrt_status pfnrt_model_load(const char* folder, pfnrt_model** model);

/* Classifiers fitted with the model stay valid. Like free, it accepts NULL. */
PFNRT_API void pfnrt_model_free(pfnrt_model* model);

/* `labels` has one code a row; every code from 0 to the largest must occur.
 * `category_counts` has one entry a column: 0 for numbers, else how many codes there are. NULL
 * means that all columns are numbers. */
PFNRT_API pfnrt_status pfnrt_fit(const pfnrt_model* model, const double* table, size_t rows,
                                 size_t columns, const int32_t* labels,
                                 const uint32_t* category_counts, const pfnrt_options* options,
                                 pfnrt_classifier** classifier);

/* Writes rows × pfnrt_class_count probabilities, or for a regression one prediction a row.
 * `capacity` is how many floats fit there.
 * After a thread's first call of a given size, such calls allocate nothing. */
PFNRT_API pfnrt_status pfnrt_predict(const pfnrt_classifier* classifier, const double* table,
                                     size_t rows, size_t columns, float* probabilities,
                                     size_t capacity);

/* The same from rows × columns strings, such as "plus", "$1,200.50" or "2024-01-31". NULL is
 * missing. A cell that cannot be read is an error that names it and its column. */
PFNRT_API pfnrt_status pfnrt_predict_text(const pfnrt_classifier* classifier,
                                          const char* const* cells, size_t rows, size_t columns,
                                          float* probabilities, size_t capacity);

/* For a regression, writes rows × (1 + level_count) doubles: the mean, and then the quantile at
 * each of `levels`, which lie between 0 and 1. */
PFNRT_API pfnrt_status pfnrt_regress(const pfnrt_classifier* regressor, const double* table,
                                     size_t rows, size_t columns, const double* levels,
                                     size_t level_count, double* answers, size_t capacity);
PFNRT_API pfnrt_status pfnrt_regress_text(const pfnrt_classifier* regressor,
                                          const char* const* cells, size_t rows, size_t columns,
                                          const double* levels, size_t level_count, double* answers,
                                          size_t capacity);

/* For a compiled fit, writes rows × columns doubles: what each column adds to the row's prediction,
 * or to the probability of its positive class. A row's reasons add up to that, less the base. */
PFNRT_API pfnrt_status pfnrt_reasons(const pfnrt_classifier* classifier, const double* table,
                                     size_t rows, size_t columns, double* reasons, size_t capacity);
PFNRT_API pfnrt_status pfnrt_reasons_text(const pfnrt_classifier* classifier,
                                          const char* const* cells, size_t rows, size_t columns,
                                          double* reasons, size_t capacity);
PFNRT_API pfnrt_status pfnrt_reasons_base(const pfnrt_classifier* classifier, double* base);

/* How many of the column's text cells were none of its categories, since the handle was made. */
PFNRT_API uint64_t pfnrt_unseen_count(const pfnrt_classifier* classifier, size_t column);

/* A JSON object, which lives as long as the handle. "origin" has the fit's target, rows, date,
 * version and model; "metadata" is the user's; "extra" has a compiled fit's fidelity. A key may be
 * absent or null, as in an older file. */
PFNRT_API const char* pfnrt_notes(const pfnrt_classifier* classifier);

/* Turns rows × pfnrt_class_count probabilities into a class code a row: the positive class if its
 * probability reaches the fit's threshold, and otherwise the likeliest other class. A fit that has
 * no threshold takes the likeliest of all. */
PFNRT_API pfnrt_status pfnrt_decide(const pfnrt_classifier* classifier, const float* probabilities,
                                    size_t rows, int32_t* labels);
PFNRT_API size_t pfnrt_positive_class(const pfnrt_classifier* classifier);
PFNRT_API double pfnrt_threshold(const pfnrt_classifier* classifier); /* NaN if it has none */

/* How the rows that a handle has answered differ from the training rows. */
typedef struct pfnrt_column_drift {
  uint64_t rows;
  uint64_t moved;                   /* 1 if it has clearly moved, or 0 */
  double distance, recent_distance; /* beyond chance: of all rows, and of the latest 64 or more */
  double gaps, training_gaps, out_of_range, unseen; /* of a column: shares of the rows */
  double mean, training_mean; /* of the answers: a class's probability, or the prediction */
} pfnrt_column_drift;

/* Writes an entry for each column, and then one for the answers: pfnrt_column_count + 1 in all.
 * That of a column which is not read is all zero. It fails for a file before format 3, which has
 * no summary of its training rows. */
PFNRT_API pfnrt_status pfnrt_drift(const pfnrt_classifier* classifier, pfnrt_column_drift* drifts,
                                   size_t capacity);

/* Forgets the rows so far. */
PFNRT_API pfnrt_status pfnrt_drift_reset(const pfnrt_classifier* classifier);

/* Writes a .pfn file, which holds training data. On failure an existing file stays whole. */
PFNRT_API pfnrt_status pfnrt_save(const pfnrt_classifier* classifier, const char* path);

/* Opens a .pfn file, written from C or from Python. Linked weights are sought among the models that
 * are loaded, beside the file, and in the folders that PFNRT_MODELS lists. */
PFNRT_API pfnrt_status pfnrt_load(const char* path, const pfnrt_options* options,
                                  pfnrt_classifier** classifier);

PFNRT_API void pfnrt_classifier_free(pfnrt_classifier* classifier);

/* The schema. Names live as long as the classifier. For an index out of range, or a NULL
 * classifier, these give NULL, 0 or PFNRT_IGNORED. A regression has no classes. */
PFNRT_API size_t pfnrt_class_count(const pfnrt_classifier* classifier);
PFNRT_API const char* pfnrt_class_name(const pfnrt_classifier* classifier, size_t code);
PFNRT_API size_t pfnrt_column_count(const pfnrt_classifier* classifier);
PFNRT_API const char* pfnrt_column_name(const pfnrt_classifier* classifier, size_t column);
PFNRT_API pfnrt_column_kind pfnrt_column_type(const pfnrt_classifier* classifier, size_t column);
PFNRT_API size_t pfnrt_category_count(const pfnrt_classifier* classifier, size_t column);
PFNRT_API const char* pfnrt_category_name(const pfnrt_classifier* classifier, size_t column,
                                          size_t code);

#ifdef __cplusplus
}
#endif

#endif
