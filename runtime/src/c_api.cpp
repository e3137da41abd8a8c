#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <mutex>

#include "error.h"
#include "fit/predictor.h"
#include "fit/reasons.h"
#include "pfnrt/pfnrt.h"
#include "size_limits.h"

struct pfnrt_model {
  std::shared_ptr<const pfnrt::Model> model;
};

struct pfnrt_classifier {
  pfnrt::Predictor predictor;
  bool refuses_unseen;
  mutable std::vector<std::atomic<uint64_t>> unseen;  // by column
  mutable std::mutex reasons_mutex = {};
  mutable std::optional<pfnrt::Reasons> reasons = {};  // made on first use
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

// Windows would read a plain string in the user's code page.
std::filesystem::path given_path(const char* utf8, const char* name) {
  const std::string_view bytes = given(utf8, name);
  return std::u8string(bytes.begin(), bytes.end());
}

// A program built on an older header passes a shorter struct, whose later fields keep their
// defaults.
pfnrt_options complete(const pfnrt_options* given_options) {
  pfnrt_options options = PFNRT_DEFAULT_OPTIONS;
  if (!given_options) return options;
  uint32_t size;
  std::memcpy(&size, given_options, sizeof size);
  if (size != sizeof options && size != offsetof(pfnrt_options, on_unseen))
    fail("Start the options from PFNRT_DEFAULT_OPTIONS");
  std::memcpy(&options, given_options, size);
  if (options.precision > PFNRT_INT8) fail("The precision ", options.precision, " is unknown");
  if (options.on_unseen > PFNRT_UNSEEN_ERROR) fail("on_unseen ", options.on_unseen, " is unknown");
  return options;
}

pfnrt_classifier* start(Fit fit, const pfnrt_options& options) {
  constexpr const char* kPrecisions[] = {"float32", "float16", "bfloat16", "int8"};
  std::shared_ptr<Engine> engine;
  if (fit.context) engine = native_engine(fit.context->model(), kPrecisions[options.precision]);
  const size_t columns = fit.schema.columns().size();
  return new pfnrt_classifier{
      {std::make_shared<const Fit>(std::move(fit)), engine, Workers(options.threads)},
      options.on_unseen == PFNRT_UNSEEN_ERROR,
      std::vector<std::atomic<uint64_t>>(columns)};
}

std::vector<std::string> code_names(size_t count) {
  std::vector<std::string> names;
  for (size_t code = 0; code < count; ++code) names.push_back(std::to_string(code));
  return names;
}

Schema coded_schema(size_t columns, const uint32_t* category_counts) {
  std::vector<Column> described;
  for (size_t j = 0; j < columns; ++j) {
    const size_t count = category_counts ? category_counts[j] : 0;
    if (count > kCategoryLimit)
      fail<OverLimit>("Column ", j, " has ", count, " categories, over the limit of ",
                      kCategoryLimit);
    described.push_back(
        {std::to_string(j), count ? ColumnKind::category : ColumnKind::number, code_names(count)});
  }
  return Schema(std::move(described));
}

// As Python's Notes, with what C knows.
std::string origin_notes(size_t rows) {
  using namespace std::chrono;
  const year_month_day today(floor<days>(system_clock::now()));
  char notes[160];
  std::snprintf(notes, sizeof notes,
                R"({"origin": {"rows": %zu, "date": "%d-%02u-%02u", "version": "%s"}})", rows,
                int(today.year()), unsigned(today.month()), unsigned(today.day()), PFNRT_VERSION);
  return notes;
}

// The network alone, or the classes' frequencies if no feature varies.
Fit fit_codes(std::shared_ptr<const Model> model, const TrainingData& data,
              const pfnrt_options& options) {
  Fit fit{data.schema, {.classes = code_names(data.classes)}};
  fit.context = Context::fit(std::move(model), data, {options.members, options.seed},
                             Workers(options.threads));
  fit.mix.offsets =
      fit.context ? std::vector<float>(data.classes) : constant_logits(data.class_totals());
  for (const uint32_t row : background_rows(data.table.rows, data.table.columns))
    for (size_t slot = 0; slot < data.table.columns; ++slot)
      fit.background.push_back(data.table.at(row, slot));
  fit.decision.positive = data.classes == 2 ? 1 : rarest_class(data.class_totals());
  fit.notes = origin_notes(data.table.rows);
  fit.settle();
  return fit;
}

const Schema& schema_of(const pfnrt_classifier* classifier) {
  static const Schema none;
  return classifier ? classifier->predictor.fit().schema : none;
}

const Column* column_of(const pfnrt_classifier* classifier, size_t index) {
  const auto& columns = schema_of(classifier).columns();
  return index < columns.size() ? &columns[index] : nullptr;
}

const char* name_at(const std::vector<std::string>& names, size_t index) {
  return index < names.size() ? names[index].c_str() : nullptr;
}

class TextTable : public RawTable {
 public:
  TextTable(const char* const* cells, size_t row_count, size_t columns)
      : RawTable(row_count), cells_(cells), columns_(columns) {}

  void cells(size_t column, size_t first, size_t count, Cell* out) const override {
    for (size_t i = 0; i < count; ++i) {
      const char* text = cells_[(first + i) * columns_ + column];
      out[i] = text ? Cell::of_text(text) : Cell{};
    }
  }

 private:
  const char* const* cells_;
  size_t columns_;
};

// What a caller wants written: `width` values a row.
template <class Value>
struct Request {
  const pfnrt_classifier& handle;
  size_t rows, columns, width;
  Value* out;
  size_t capacity;

  const Schema& schema() const { return handle.predictor.fit().schema; }

  void check() const {
    if (capacity / width < rows)
      fail("The buffer holds ", capacity, " values, too few for ", rows, " rows of ", width);
    if (columns != schema().columns().size())
      fail("The table has ", columns, " columns, but the fit had ", schema().columns().size());
    given(out, "results");
  }

  void serve(const double* table, const auto& answer) const {
    if (rows == 0) return;
    check();
    answer(CodedInput(schema(), {given(table, "table"), rows, columns, ptrdiff_t(columns), 1}),
           out);
  }

  // A late cell may be unreadable, so the results wait until the last row is done.
  void serve(const char* const* cells, const auto& answer) const {
    if (rows == 0) return;
    check();
    thread_local cpu::Buffer<Value> results;
    const TextTable table(given(cells, "cells"), rows, columns);
    const RawInput input(schema(), table);
    answer(input, results.reserve(rows * width));
    for (const auto& [column, unseen] : input.unseen()) {
      handle.unseen[column] += unseen.count;
      if (handle.refuses_unseen)
        fail("Column '", schema().columns()[column].name, "' has ", unseen.example,
             ", which is none of its training categories");
    }
    std::copy_n(results.data(), rows * width, out);
  }
};

pfnrt_status predict(const pfnrt_classifier* classifier, const auto* table, size_t rows,
                     size_t columns, float* out, size_t capacity) {
  return guarded([&] {
    const Predictor& predictor = given(classifier, "classifier")->predictor;
    const Task& task = predictor.fit().task;
    const size_t width = task.is_regression() ? 1 : task.width();
    const Request<float> request{*classifier, rows, columns, width, out, capacity};
    request.serve(table, [&](const Input& input, float* results) {
      if (!task.is_regression()) return predictor.probabilities(input, results);
      thread_local cpu::Buffer<double> means;
      predictor.regress(input, {}, means.reserve(rows));
      std::transform(means.data(), means.data() + rows, results, [](double v) { return float(v); });
    });
  });
}

pfnrt_status regress(const pfnrt_classifier* regressor, const auto* table, size_t rows,
                     size_t columns, const double* levels, size_t level_count, double* out,
                     size_t capacity) {
  return guarded([&] {
    const Predictor& predictor = given(regressor, "regressor")->predictor;
    if (level_count > 0) given(levels, "levels");
    if (level_count >= capacity && rows > 0) fail("The buffer holds too few values for one row");
    const Request<double> request{*regressor, rows, columns, 1 + level_count, out, capacity};
    request.serve(table, [&](const Input& input, double* results) {
      predictor.regress(input, {levels, level_count}, results);
    });
  });
}

const Reasons& reasons_of(const pfnrt_classifier* classifier) {
  const std::lock_guard lock(given(classifier, "classifier")->reasons_mutex);
  if (!classifier->reasons) classifier->reasons.emplace(classifier->predictor.fit());
  return *classifier->reasons;
}

pfnrt_status explain(const pfnrt_classifier* classifier, const auto* table, size_t rows,
                     size_t columns, double* out, size_t capacity) {
  return guarded([&] {
    const Reasons& reasons = reasons_of(classifier);
    const size_t width = pfnrt_column_count(classifier);
    const Request<double> request{*classifier, rows, columns, width, out, capacity};
    request.serve(table, [&](const Input& input, double* results) {
      reasons.explain(input, results, classifier->predictor.workers());
    });
  });
}

}  // namespace

const char* pfnrt_version() { return PFNRT_VERSION; }

const char* pfnrt_last_error() { return last_error; }

pfnrt_status pfnrt_model_load(const char* folder, pfnrt_model** model) {
  return guarded([&] {
    *given(model, "model") = nullptr;
    const auto loaded = Model::load(given_path(folder, "folder"));
    recipe_of(*loaded);
    *model = new pfnrt_model{loaded};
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
    const Schema schema = coded_schema(columns, category_counts);
    const TrainingData data{schema,
                            {given(table, "table"), rows, columns, ptrdiff_t(columns), 1},
                            {reinterpret_cast<const uint32_t*>(labels), rows},
                            classes};
    std::unique_ptr<pfnrt_classifier> fitted(
        start(fit_codes(given(model, "model")->model, data, chosen), chosen));
    fitted->predictor = fitted->predictor.summarised(data.table);
    *classifier = fitted.release();
  });
}

pfnrt_status pfnrt_predict(const pfnrt_classifier* classifier, const double* table, size_t rows,
                           size_t columns, float* probabilities, size_t capacity) {
  return predict(classifier, table, rows, columns, probabilities, capacity);
}

pfnrt_status pfnrt_predict_text(const pfnrt_classifier* classifier, const char* const* cells,
                                size_t rows, size_t columns, float* probabilities,
                                size_t capacity) {
  return predict(classifier, cells, rows, columns, probabilities, capacity);
}

pfnrt_status pfnrt_regress(const pfnrt_classifier* regressor, const double* table, size_t rows,
                           size_t columns, const double* levels, size_t level_count,
                           double* answers, size_t capacity) {
  return regress(regressor, table, rows, columns, levels, level_count, answers, capacity);
}

pfnrt_status pfnrt_regress_text(const pfnrt_classifier* regressor, const char* const* cells,
                                size_t rows, size_t columns, const double* levels,
                                size_t level_count, double* answers, size_t capacity) {
  return regress(regressor, cells, rows, columns, levels, level_count, answers, capacity);
}

pfnrt_status pfnrt_reasons(const pfnrt_classifier* classifier, const double* table, size_t rows,
                           size_t columns, double* reasons, size_t capacity) {
  return explain(classifier, table, rows, columns, reasons, capacity);
}

pfnrt_status pfnrt_reasons_text(const pfnrt_classifier* classifier, const char* const* cells,
                                size_t rows, size_t columns, double* reasons, size_t capacity) {
  return explain(classifier, cells, rows, columns, reasons, capacity);
}

pfnrt_status pfnrt_reasons_base(const pfnrt_classifier* classifier, double* base) {
  return guarded([&] { *given(base, "base") = reasons_of(classifier).base(); });
}

uint64_t pfnrt_unseen_count(const pfnrt_classifier* classifier, size_t column) {
  return column < pfnrt_column_count(classifier) ? classifier->unseen[column].load() : 0;
}

const char* pfnrt_notes(const pfnrt_classifier* classifier) {
  const bool has_notes = classifier && !classifier->predictor.fit().notes.empty();
  return has_notes ? classifier->predictor.fit().notes.c_str() : "{}";
}

pfnrt_status pfnrt_decide(const pfnrt_classifier* classifier, const float* probabilities,
                          size_t rows, int32_t* labels) {
  return guarded([&] {
    const Fit& fit = given(classifier, "classifier")->predictor.fit();
    if (fit.task.is_regression()) fail("A regression has no classes to decide between");
    if (rows == 0) return;
    given(probabilities, "probabilities");
    given(labels, "labels");
    const size_t classes = fit.task.classes.size();
    for (size_t i = 0; i < rows; ++i)
      labels[i] = int32_t(fit.decision.choose({probabilities + i * classes, classes}));
  });
}

size_t pfnrt_positive_class(const pfnrt_classifier* classifier) {
  return classifier ? classifier->predictor.fit().decision.positive : 0;
}

double pfnrt_threshold(const pfnrt_classifier* classifier) {
  return classifier ? classifier->predictor.fit().decision.threshold.value_or(NAN) : NAN;
}

pfnrt_status pfnrt_drift(const pfnrt_classifier* classifier, pfnrt_column_drift* drifts,
                         size_t capacity) {
  return guarded([&] {
    const auto report = given(classifier, "classifier")->predictor.required_monitor().report();
    const size_t columns = pfnrt_column_count(classifier);
    if (capacity <= columns)
      fail("The buffer holds ", capacity, " entries, but needs ", columns + 1);
    std::fill_n(given(drifts, "drifts"), columns + 1, pfnrt_column_drift{});
    for (const Drift& drift : report)
      drifts[drift.column.value_or(columns)] = {
          drift.rows, drift.moved,         drift.distance,     drift.recent_distance,
          drift.gaps, drift.training_gaps, drift.out_of_range, drift.unseen,
          drift.mean, drift.training_mean};
  });
}

pfnrt_status pfnrt_drift_reset(const pfnrt_classifier* classifier) {
  return guarded([&] { given(classifier, "classifier")->predictor.required_monitor().reset(); });
}

pfnrt_status pfnrt_save(const pfnrt_classifier* classifier, const char* path) {
  return guarded(
      [&] { given(classifier, "classifier")->predictor.save(given_path(path, "path")); });
}

pfnrt_status pfnrt_load(const char* path, const pfnrt_options* options,
                        pfnrt_classifier** classifier) {
  return guarded([&] {
    *given(classifier, "classifier") = nullptr;
    const pfnrt_options chosen = complete(options);
    Fit fit = Fit::load(given_path(path, "path"), Workers(chosen.threads));
    *classifier = start(std::move(fit), chosen);
  });
}

void pfnrt_classifier_free(pfnrt_classifier* classifier) { delete classifier; }

size_t pfnrt_class_count(const pfnrt_classifier* classifier) {
  return classifier ? classifier->predictor.fit().task.classes.size() : 0;
}

const char* pfnrt_class_name(const pfnrt_classifier* classifier, size_t code) {
  return classifier ? name_at(classifier->predictor.fit().task.classes, code) : nullptr;
}

size_t pfnrt_column_count(const pfnrt_classifier* classifier) {
  return schema_of(classifier).columns().size();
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
