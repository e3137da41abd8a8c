// The calls that answer rows: probabilities, labels, numbers and reasons.
#include <algorithm>

#include "c_api/handles.h"

using namespace pfnrt;
using namespace pfnrt::c_api;

namespace {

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
    answer(CodedInput(schema(), {given(table, "table"), rows, columns}), out);
  }

  // A late cell may be unreadable, so the results wait until the last row is done.
  void serve(const char* const* cells, const auto& answer) const {
    if (rows == 0) return;
    check();
    thread_local cpu::Buffer<Value> results;
    given(cells, "cells");
    const CellTable table(rows, [cells, stride = columns](size_t row, size_t column) {
      const char* text = cells[row * stride + column];
      return text ? Cell::of_text(text) : Cell{};
    });
    const RawInput input(schema(), table);
    answer(input, results.reserve(rows * width));
    for (const auto& [column, unseen] : input.unseen()) {
      handle.unseen[column] += unseen.count;
      if (handle.refuses_unseen)
        fail("Column '", schema().columns()[column].name, "' has ", unseen.example,
             ", which is none of its training categories (row ", unseen.first_row,
             ", counting from 0)");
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
