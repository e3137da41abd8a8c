#include <algorithm>
#include <cstdio>
#include <cstring>

#include "error.h"
#include "native/native_engine.h"
#include "pfnrt/pfnrt.h"
#include "predictor.h"

struct pfnrt_model {
  std::shared_ptr<const pfnrt::Model> model;
};

struct pfnrt_classifier {
  pfnrt::Predictor predictor;
};

namespace {

using namespace pfnrt;

constexpr size_t kCategoryLimit = 1'000'000;

thread_local char last_error[1024];  // not a string, so that reporting cannot run out of memory

template <class Action>
pfnrt_status guarded(const Action& action) noexcept {
  const auto report = [](pfnrt_status status, const std::exception& error) {
    std::snprintf(last_error, sizeof last_error, "%s", error.what());
    return status;
  };
  try {
    action();
    return PFNRT_OK;
  } catch (const DamagedFile& error) {
    return report(PFNRT_DAMAGED_FILE, error);
  } catch (const OverLimit& error) {
    return report(PFNRT_OVER_LIMIT, error);
  } catch (const std::invalid_argument& error) {
    return report(PFNRT_INVALID_ARGUMENT, error);
  } catch (const std::filesystem::filesystem_error& error) {
    return report(PFNRT_IO_ERROR, error);
  } catch (const std::bad_alloc& error) {
    return report(PFNRT_OUT_OF_MEMORY, error);
  } catch (const std::exception& error) {
    return report(PFNRT_INTERNAL_ERROR, error);
  }
}

template <class T>
T* given(T* pointer, const char* name) {
  if (!pointer) fail("The argument '", name, "' is NULL");
  return pointer;
}

pfnrt_options complete(const pfnrt_options* options) {
  if (!options) return PFNRT_DEFAULT_OPTIONS;
  if (options->size != sizeof *options) fail("Start the options from PFNRT_DEFAULT_OPTIONS");
  if (options->precision > PFNRT_INT8) fail("The precision ", options->precision, " is unknown");
  return *options;
}

pfnrt_classifier* start(Fit fit, const pfnrt_options& options) {
  constexpr const char* kPrecisions[] = {"float32", "float16", "bfloat16", "int8"};
  const auto engine = std::make_shared<NativeEngine>(fit.model, kPrecisions[options.precision]);
  return new pfnrt_classifier{
      {std::make_shared<const Fit>(std::move(fit)), engine, Workers(options.threads)}};
}

std::vector<std::string> code_names(size_t count) {
  std::vector<std::string> names;
  for (size_t code = 0; code < count; ++code) names.push_back(std::to_string(code));
  return names;
}

Schema coded_schema(size_t columns, const uint32_t* category_counts, size_t classes) {
  Schema schema{{}, code_names(classes)};
  for (size_t j = 0; j < columns; ++j) {
    const size_t count = category_counts ? category_counts[j] : 0;
    if (count > kCategoryLimit)
      fail<OverLimit>("Column ", j, " has ", count, " categories, over the limit of ",
                      kCategoryLimit);
    schema.columns.push_back(
        {std::to_string(j), count ? ColumnKind::category : ColumnKind::number, code_names(count)});
  }
  return schema;
}

const Schema& schema_of(const pfnrt_classifier* classifier) {
  static const Schema none;
  return classifier ? classifier->predictor.fit().schema : none;
}

const Column* column_of(const pfnrt_classifier* classifier, size_t index) {
  const auto& columns = schema_of(classifier).columns;
  return index < columns.size() ? &columns[index] : nullptr;
}

const char* name_at(const std::vector<std::string>& names, size_t index) {
  return index < names.size() ? names[index].c_str() : nullptr;
}

}  // namespace

const char* pfnrt_version() { return PFNRT_VERSION; }

const char* pfnrt_last_error() { return last_error; }

pfnrt_status pfnrt_model_load(const char* folder, pfnrt_model** model) {
  return guarded([&] {
    *given(model, "model") = nullptr;
    *model = new pfnrt_model{Model::load(given(folder, "folder"))};
  });
}

void pfnrt_model_free(pfnrt_model* model) { delete model; }

pfnrt_status pfnrt_fit(const pfnrt_model* model, const double* table, size_t rows, size_t columns,
                       const int32_t* labels, const uint32_t* category_counts,
                       const pfnrt_options* options, pfnrt_classifier** classifier) {
  return guarded([&] {
    *given(classifier, "classifier") = nullptr;
    const pfnrt_options chosen = complete(options);
    if (rows == 0 || columns == 0) fail("The table is empty: ", rows, " by ", columns);
    check_limits(rows, columns, 0);
    const auto [lowest, highest] = std::ranges::minmax(std::span(given(labels, "labels"), rows));
    if (lowest < 0) fail("The label ", lowest, " is negative");
    const size_t classes = size_t(highest) + 1;
    check_limits(rows, columns, classes);
    const Schema schema = coded_schema(columns, category_counts, classes);
    const TrainingData data{schema,
                            {given(table, "table"), rows, columns, ptrdiff_t(columns), 1},
                            {reinterpret_cast<const uint32_t*>(labels), rows}};
    *classifier = start(Fit::plan(given(model, "model")->model, data, {chosen.members, chosen.seed},
                                  Workers(chosen.threads)),
                        chosen);
  });
}

pfnrt_status pfnrt_predict(const pfnrt_classifier* classifier, const double* table, size_t rows,
                           size_t columns, float* probabilities, size_t capacity) {
  return guarded([&] {
    const size_t classes = pfnrt_class_count(given(classifier, "classifier"));
    if (rows == 0) return;
    if (capacity / classes < rows)
      fail("The buffer holds ", capacity, " floats, too few for ", rows, " rows of ", classes);
    classifier->predictor.predict({given(table, "table"), rows, columns, ptrdiff_t(columns), 1},
                                  given(probabilities, "probabilities"));
  });
}

pfnrt_status pfnrt_save(const pfnrt_classifier* classifier, const char* path) {
  return guarded([&] {
    replace_file(given(path, "path"), given(classifier, "classifier")->predictor.fit().serialise());
  });
}

pfnrt_status pfnrt_load(const char* path, const pfnrt_options* options,
                        pfnrt_classifier** classifier) {
  return guarded([&] {
    *given(classifier, "classifier") = nullptr;
    *classifier = start(Fit::deserialise(read_file(given(path, "path"))), complete(options));
  });
}

void pfnrt_classifier_free(pfnrt_classifier* classifier) { delete classifier; }

size_t pfnrt_class_count(const pfnrt_classifier* classifier) {
  return schema_of(classifier).classes.size();
}

const char* pfnrt_class_name(const pfnrt_classifier* classifier, size_t code) {
  return name_at(schema_of(classifier).classes, code);
}

size_t pfnrt_column_count(const pfnrt_classifier* classifier) {
  return schema_of(classifier).columns.size();
}

const char* pfnrt_column_name(const pfnrt_classifier* classifier, size_t column) {
  const Column* found = column_of(classifier, column);
  return found ? found->name.c_str() : nullptr;
}

pfnrt_column_kind pfnrt_column_type(const pfnrt_classifier* classifier, size_t column) {
  const Column* found = column_of(classifier, column);
  return found ? pfnrt_column_kind(found->kind) : PFNRT_IGNORED;
}

size_t pfnrt_category_count(const pfnrt_classifier* classifier, size_t column) {
  const Column* found = column_of(classifier, column);
  return found ? found->categories.size() : 0;
}

const char* pfnrt_category_name(const pfnrt_classifier* classifier, size_t column, size_t code) {
  const Column* found = column_of(classifier, column);
  return found ? name_at(found->categories, code) : nullptr;
}
