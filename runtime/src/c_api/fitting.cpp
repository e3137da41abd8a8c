// pfnrt_fit
#include <algorithm>
#include <ctime>

#include "c_api/handles.h"
#include "size_limits.h"

using namespace pfnrt;
using namespace pfnrt::c_api;

namespace {

constexpr size_t kCategoryLimit = 1'000'000;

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
  return R"({"origin": {"rows": )" + std::to_string(rows) + R"(, "date": ")" +
         format_day(double(std::time(nullptr))) + R"(", "version": ")" PFNRT_VERSION R"("}})";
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

}  // namespace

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
                            {given(table, "table"), rows, columns},
                            {reinterpret_cast<const uint32_t*>(labels), rows},
                            classes};
    std::unique_ptr<pfnrt_classifier> fitted(
        start(fit_codes(given(model, "model")->model, data, chosen), chosen));
    fitted->predictor = fitted->predictor.summarised(data.table);
    *classifier = fitted.release();
  });
}
