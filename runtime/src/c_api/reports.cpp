// The calls that describe a fit, and the rows that it has served.
#include <algorithm>

#include "c_api/handles.h"

using namespace pfnrt;
using namespace pfnrt::c_api;

namespace {

// A NULL classifier, and a column past the last, are described as empty ones.
const Fit& fit_of(const pfnrt_classifier* classifier) {
  static const Fit none{};
  return classifier ? classifier->predictor.fit() : none;
}

const Column& column_of(const pfnrt_classifier* classifier, size_t index) {
  static const Column none{"", ColumnKind::ignored};
  const auto& columns = fit_of(classifier).schema.columns();
  return index < columns.size() ? columns[index] : none;
}

const char* name_at(const std::vector<std::string>& names, size_t index) {
  return index < names.size() ? names[index].c_str() : nullptr;
}

}  // namespace

size_t pfnrt_class_count(const pfnrt_classifier* classifier) {
  return fit_of(classifier).task.classes.size();
}

const char* pfnrt_class_name(const pfnrt_classifier* classifier, size_t code) {
  return name_at(fit_of(classifier).task.classes, code);
}

size_t pfnrt_column_count(const pfnrt_classifier* classifier) {
  return fit_of(classifier).schema.columns().size();
}

const char* pfnrt_column_name(const pfnrt_classifier* classifier, size_t column) {
  return column < pfnrt_column_count(classifier) ? column_of(classifier, column).name.c_str()
                                                 : nullptr;
}

pfnrt_column_kind pfnrt_column_type(const pfnrt_classifier* classifier, size_t column) {
  return pfnrt_column_kind(column_of(classifier, column).kind);
}

size_t pfnrt_category_count(const pfnrt_classifier* classifier, size_t column) {
  return column_of(classifier, column).categories.size();
}

const char* pfnrt_category_name(const pfnrt_classifier* classifier, size_t column, size_t code) {
  return name_at(column_of(classifier, column).categories, code);
}

size_t pfnrt_positive_class(const pfnrt_classifier* classifier) {
  return fit_of(classifier).decision.positive;
}

double pfnrt_threshold(const pfnrt_classifier* classifier) {
  return fit_of(classifier).decision.threshold.value_or(NAN);
}

const char* pfnrt_notes(const pfnrt_classifier* classifier) {
  return fit_of(classifier).notes.empty() ? "{}" : fit_of(classifier).notes.c_str();
}

uint64_t pfnrt_unseen_count(const pfnrt_classifier* classifier, size_t column) {
  return column < pfnrt_column_count(classifier) ? classifier->unseen[column].load() : 0;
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
