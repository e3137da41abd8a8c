// The calls that describe a fit, and the rows that it has served.
#include <algorithm>

#include "c_api/handles.h"

using namespace pfnrt;
using namespace pfnrt::c_api;

namespace {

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

}  // namespace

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

size_t pfnrt_positive_class(const pfnrt_classifier* classifier) {
  return classifier ? classifier->predictor.fit().decision.positive : 0;
}

double pfnrt_threshold(const pfnrt_classifier* classifier) {
  return classifier ? classifier->predictor.fit().decision.threshold.value_or(NAN) : NAN;
}

const char* pfnrt_notes(const pfnrt_classifier* classifier) {
  const bool has_notes = classifier && !classifier->predictor.fit().notes.empty();
  return has_notes ? classifier->predictor.fit().notes.c_str() : "{}";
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
