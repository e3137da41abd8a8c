// The C API, through the shared library. Arguments: a model folder, and a scratch file's path.
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstring>
#include <ctime>
#include <filesystem>
#include <random>
#include <thread>
#include <vector>

#if defined(_WIN32)
#include <windows.h>
#endif

#include "check.h"
#include "pfnrt/pfnrt.h"

// Sanitizers bring their own allocator, and so does a DLL.
#if !defined(PFNRT_SANITIZED) && !defined(_WIN32)
std::atomic<size_t> allocations = 0;

[[gnu::visibility("default"), gnu::noinline]] void* operator new(size_t size) {
  ++allocations;
  return std::malloc(size);
}
[[gnu::visibility("default"), gnu::noinline]] void* operator new(size_t size, std::align_val_t to) {
  ++allocations;
  return std::aligned_alloc(size_t(to), (size / size_t(to) + 1) * size_t(to));
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t) noexcept { std::free(memory); }
#endif

namespace {

constexpr size_t kRows = 150, kColumns = 4, kClasses = 3;
constexpr uint32_t kCategories[kColumns] = {0, 0, 5, 0};
std::vector<double> table;
std::vector<int32_t> labels;

double cpu_seconds() {
#if defined(_WIN32)  // where clock() is the wall's
  FILETIME started, ended, kernel, user;
  CHECK(GetProcessTimes(GetCurrentProcess(), &started, &ended, &kernel, &user));
  return 1e-7 * kernel.dwLowDateTime + 1e-7 * user.dwLowDateTime;
#else
  return double(std::clock()) / CLOCKS_PER_SEC;
#endif
}

void make_table() {
  std::mt19937 random(1);
  std::normal_distribution<double> normal;
  for (size_t i = 0; i < kRows; ++i) {
    labels.push_back(int32_t(i % kClasses));
    table.insert(table.end(), {normal(random) + 6 * labels[i], normal(random), double(random() % 5),
                               i % 7 ? normal(random) : NAN});
  }
}

pfnrt_classifier* fit(const pfnrt_model* model, const pfnrt_options* options) {
  pfnrt_classifier* classifier;
  CHECK(pfnrt_fit(model, table.data(), kRows, kColumns, labels.data(), kCategories, options,
                  &classifier) == PFNRT_OK);
  return classifier;
}

std::vector<float> predict(const pfnrt_classifier* classifier, size_t rows = kRows) {
  std::vector<float> out(rows * kClasses);
  CHECK(pfnrt_predict(classifier, table.data(), rows, kColumns, out.data(), out.size()) ==
        PFNRT_OK);
  return out;
}

bool fails(pfnrt_status status, pfnrt_status expected, const char* words) {
  return status == expected && std::strstr(pfnrt_last_error(), words);
}

void test_precisions(const pfnrt_model* model) {
  for (const auto precision : {PFNRT_FLOAT32, PFNRT_FLOAT16, PFNRT_BFLOAT16, PFNRT_INT8}) {
    pfnrt_options options = PFNRT_DEFAULT_OPTIONS;
    options.precision = precision;
    options.members = 1;
    pfnrt_classifier* classifier = fit(model, &options);
    const auto out = predict(classifier);
    size_t correct = 0;
    for (size_t i = 0; i < kRows; ++i) correct += out[i * kClasses + labels[i]] > 0.5f;
    CHECK(correct > kRows * 95 / 100);
    pfnrt_classifier_free(classifier);
  }
}

void test_errors(const pfnrt_model* model, const pfnrt_classifier* classifier) {
  constexpr auto kInvalid = PFNRT_INVALID_ARGUMENT;
  float out[kClasses] = {};
  CHECK(fails(pfnrt_predict(classifier, table.data(), 1, 3, out, 3), kInvalid, "3 columns"));
  CHECK(fails(pfnrt_predict(classifier, table.data(), 2, 4, out, 3), kInvalid, "too few"));
  CHECK(fails(pfnrt_predict(nullptr, table.data(), 1, 4, out, 3), kInvalid, "NULL"));
  CHECK(out[0] == 0);
  pfnrt_model* missing;
  CHECK(fails(pfnrt_model_load("nowhere", &missing), PFNRT_IO_ERROR, "nowhere") && !missing);
  CHECK(fails(pfnrt_save(classifier, "nowhere/a.pfn"), PFNRT_IO_ERROR, "nowhere"));

  pfnrt_classifier* made;
  const auto fit_labels = [&](std::vector<int32_t> codes, const pfnrt_options* options = nullptr) {
    return pfnrt_fit(model, table.data(), codes.size(), 4, codes.data(), nullptr, options, &made);
  };
  CHECK(fails(fit_labels({0, 0}), kInvalid, "1 class") && !made);
  CHECK(fails(fit_labels({0, -1}), kInvalid, "negative"));
  CHECK(fails(fit_labels({0, 2}), kInvalid, "class 1"));
  CHECK(fails(fit_labels({0, INT32_MAX}), PFNRT_OVER_LIMIT, "classes"));
  const pfnrt_options zeroed = {};
  CHECK(fails(fit_labels({0, 1}, &zeroed), kInvalid, "PFNRT_DEFAULT_OPTIONS"));
  std::thread([] { CHECK(*pfnrt_last_error() == '\0'); }).join();
}

void test_text(const pfnrt_model* model, const pfnrt_classifier* classifier) {
  const char* const cells[] = {"6.25", " 1,000 ", "3", nullptr, "0", "n/a", "seven", "(2)"};
  const double meant[] = {6.25, 1000, 3, NAN, 0, NAN, NAN, -2};
  std::vector<float> out(2 * kClasses), expected = out;
  CHECK(pfnrt_predict(classifier, meant, 2, kColumns, expected.data(), out.size()) == PFNRT_OK);
  CHECK(pfnrt_predict_text(classifier, cells, 2, kColumns, out.data(), out.size()) == PFNRT_OK);
  CHECK(out == expected);
  CHECK(pfnrt_unseen_count(classifier, 2) == 1 && pfnrt_unseen_count(classifier, 0) == 0);

  const char* const unreadable[] = {"1", "1", "1", "1", "lots", "1", "1", "1"};
  CHECK(fails(pfnrt_predict_text(classifier, unreadable, 2, kColumns, out.data(), out.size()),
              PFNRT_INVALID_ARGUMENT, "lots"));
  CHECK(out == expected);

  pfnrt_options options = PFNRT_DEFAULT_OPTIONS;
  options.on_unseen = PFNRT_UNSEEN_ERROR;
  pfnrt_classifier* strict = fit(model, &options);
  CHECK(fails(pfnrt_predict_text(strict, cells, 2, kColumns, out.data(), out.size()),
              PFNRT_INVALID_ARGUMENT, "seven"));
  double answer;
  CHECK(fails(pfnrt_regress(strict, meant, 1, kColumns, nullptr, 0, &answer, 1),
              PFNRT_INVALID_ARGUMENT, "classif"));
  pfnrt_classifier_free(strict);
}

void test_saving(const pfnrt_classifier* classifier, const char* path) {
  pfnrt_classifier* loaded;
  CHECK(pfnrt_save(classifier, path) == PFNRT_OK && pfnrt_load(path, nullptr, &loaded) == PFNRT_OK);
  CHECK(predict(loaded) == predict(classifier));
  CHECK(pfnrt_column_type(loaded, 2) == PFNRT_CATEGORY && pfnrt_category_count(loaded, 2) == 5);
  CHECK(!std::strcmp(pfnrt_class_name(loaded, 2), "2") && !pfnrt_class_name(loaded, 3));
  pfnrt_classifier_free(loaded);
  std::filesystem::resize_file(path, 1000);
  CHECK(fails(pfnrt_load(path, nullptr, &loaded), PFNRT_DAMAGED_FILE, "cut short"));
}

void test_many_callers(const pfnrt_model* model, const pfnrt_classifier* classifier) {
  const auto expected = predict(classifier);
  std::vector<std::jthread> callers;
  callers.emplace_back([&] { pfnrt_classifier_free(fit(model, nullptr)); });
  for (const size_t rows : {1, 5, 40, 150}) {
    callers.emplace_back([&, rows] {
      for (int repeat = 0; repeat < 3; ++repeat) {
        const auto out = predict(classifier, rows);
        CHECK(std::equal(out.begin(), out.end(), expected.begin()));
      }
    });
  }
}

void test_drift_is_counted_while_it_is_read(const pfnrt_classifier* classifier) {
  constexpr size_t kCallers = 4, kCalls = 50;
  pfnrt_column_drift drifts[kColumns + 1];
  CHECK(pfnrt_drift_reset(classifier) == PFNRT_OK);
  {
    std::vector<std::jthread> callers;
    for (size_t caller = 0; caller < kCallers; ++caller)
      callers.emplace_back([&] {
        double row[kColumns] = {NAN};
        float out[kClasses];
        for (size_t call = 0; call < kCalls; ++call)
          CHECK(pfnrt_predict(classifier, row, 1, kColumns, out, kClasses) == PFNRT_OK);
      });
    for (size_t call = 0; call < kCalls; ++call)
      CHECK(pfnrt_drift(classifier, drifts, std::size(drifts)) == PFNRT_OK);
  }
  CHECK(pfnrt_drift(classifier, drifts, std::size(drifts)) == PFNRT_OK);
  CHECK(drifts[0].rows == kCallers * kCalls && drifts[0].gaps > 0.999 && drifts[0].moved);
  CHECK(std::strstr(pfnrt_notes(classifier), "\"rows\": 150"));
}

void test_idle_threads_sleep(const pfnrt_classifier* classifier) {
  predict(classifier);
  const double before = cpu_seconds();
  std::this_thread::sleep_for(std::chrono::milliseconds(500));
  CHECK(cpu_seconds() - before < 0.1);
}

void test_warm_queries_allocate_nothing([[maybe_unused]] const pfnrt_model* model) {
#if !defined(PFNRT_SANITIZED) && !defined(_WIN32)
  pfnrt_options options = PFNRT_DEFAULT_OPTIONS;
  options.threads = 1;  // so that it is known which threads are warm
  options.precision = PFNRT_INT8;
  const size_t cold = allocations;
  pfnrt_classifier* classifier = fit(model, &options);
  CHECK(allocations > cold + 100);  // the library's allocations are seen
  auto out = predict(classifier);
  const size_t warm = allocations;
  for (const size_t rows : {kRows, size_t(1), size_t(7)})
    pfnrt_predict(classifier, table.data(), rows, kColumns, out.data(), out.size());
  CHECK(allocations == warm);
  pfnrt_classifier_free(classifier);
#endif
}

}  // namespace

int main(int count, char** arguments) {
  CHECK(count == 3);
  make_table();
  pfnrt_model* model;
  CHECK(pfnrt_model_load(arguments[1], &model) == PFNRT_OK);
  pfnrt_classifier* classifier = fit(model, nullptr);
  test_precisions(model);
  test_errors(model, classifier);
  test_text(model, classifier);
  test_many_callers(model, classifier);
  test_drift_is_counted_while_it_is_read(classifier);
  test_idle_threads_sleep(classifier);
  test_warm_queries_allocate_nothing(model);
  pfnrt_model_free(model);
  test_saving(classifier, arguments[2]);
  pfnrt_classifier_free(classifier);
}
