/* Single rows from several threads at once, on one handle. ctypes loads it. */
#include <pfnrt/pfnrt.h>
#include <pthread.h>

enum { MOST_THREADS = 16 };

struct Job {
  const pfnrt_classifier* classifier;
  const char* const* cells; /* or NULL, for the numbers */
  const double* numbers;
  size_t rows, columns;
};

static void* serve(void* argument) {
  const struct Job* job = argument;
  for (size_t i = 0; i < job->rows; ++i) {
    const size_t start = i * job->columns;
    float out[2];
    if (job->cells
            ? pfnrt_predict_text(job->classifier, job->cells + start, 1, job->columns, out, 2)
            : pfnrt_predict(job->classifier, job->numbers + start, 1, job->columns, out, 2))
      return argument;
  }
  return NULL;
}

/* Each thread answers all the rows. 0 is success. */
int serve_in_threads(const pfnrt_classifier* classifier, const char* const* cells,
                     const double* numbers, int rows, int columns, int count) {
  struct Job job = {classifier, cells, numbers, (size_t)rows, (size_t)columns};
  pthread_t threads[MOST_THREADS];
  int started = 0, failed = 0;
  while (started < count && started < MOST_THREADS &&
         pthread_create(&threads[started], NULL, serve, &job) == 0)
    ++started;
  for (int t = 0; t < started; ++t) {
    void* failure;
    pthread_join(threads[t], &failure);
    failed |= failure != NULL;
  }
  return failed || started < count;
}
