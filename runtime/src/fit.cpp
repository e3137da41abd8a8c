#include "fit.h"

#include <algorithm>
#include <iomanip>

#include "error.h"

namespace pfnrt {
namespace {

void check_bytes(double bytes, const std::string& what, const char* advice) {
  if (bytes > kMemoryLimit)
    fail<OverLimit>(std::fixed, std::setprecision(1), what, " would take ", bytes / (1 << 30),
                    " GiB, over the limit of ", kMemoryLimit / (1 << 30), " GiB: ", advice);
}

std::vector<uint64_t> count_classes(const TrainingData& data) {
  std::vector<uint64_t> counts(data.schema.classes.size());
  for (const uint32_t label : data.labels) {
    if (label >= counts.size())
      fail("The label ", int32_t(label), " is not one of the codes 0 to ", counts.size() - 1);
    ++counts[label];
  }
  for (size_t c = 0; c < counts.size(); ++c)
    if (counts[c] == 0) fail("No training row has the class ", data.schema.classes[c]);
  return counts;
}

// Returns the indices in use, in order, and turns each into its place among them.
std::vector<uint32_t> compact(std::vector<View>& views, std::vector<uint32_t> View::* indices) {
  std::vector<uint32_t> used;
  for (const View& view : views)
    used.insert(used.end(), (view.*indices).begin(), (view.*indices).end());
  std::ranges::sort(used);
  used.erase(std::unique(used.begin(), used.end()), used.end());
  for (View& view : views)
    for (uint32_t& index : view.*indices)
      index = uint32_t(std::ranges::lower_bound(used, index) - used.begin());
  return used;
}

}  // namespace

void check_limits(size_t rows, size_t columns, size_t classes) {
  const auto check = [](size_t count, size_t limit, const char* what) {
    if (count > limit) fail<OverLimit>("Got ", count, " ", what, ", over the limit of ", limit);
  };
  check(rows, kRowLimit, "training rows");
  check(columns, kColumnLimit, "columns");
  check(classes, kClassLimit, "classes");
  check_bytes(double(rows) * double(columns) * sizeof(double),
              "A table of " + std::to_string(rows) + " by " + std::to_string(columns),
              "fit on a sample of its rows");
}

Fit Fit::plan(std::shared_ptr<const Model> model, const TrainingData& data, const Options& options,
              const Workers& workers) {
  const size_t classes = data.schema.classes.size();
  check_limits(data.table.rows, data.table.columns, classes);
  if (options.members < 1 || options.members > kMemberLimit)
    fail("The number of members must be 1 to ", kMemberLimit, ", not ", options.members);
  if (classes < 2) fail("The training labels hold only ", classes, " class; at least 2 are needed");
  if (data.labels.size() != data.table.rows || data.schema.columns.size() != data.table.columns)
    fail("A table of ", data.table.rows, " by ", data.table.columns, " came with ",
         data.labels.size(), " labels and ", data.schema.columns.size(), " column types");

  Fit fit;
  fit.model = std::move(model);
  fit.schema = data.schema;
  fit.class_counts = count_classes(data);
  fit.views = plan_views(fit.model->recipe, data, options, workers);
  fit.check_memory();
  const std::vector<uint32_t> rows = compact(fit.views, &View::rows);
  fit.columns = compact(fit.views, &View::columns);
  for (const uint32_t row : rows) fit.labels.push_back(data.labels[row]);
  fit.cells.reserve(rows.size() * fit.columns.size());
  for (const uint32_t column : fit.columns) {
    const ColumnReader read(data.schema, column);
    for (const uint32_t row : rows) fit.cells.push_back(read(data.table, row));
  }
  return fit;
}

size_t Fit::member_count() const {
  size_t count = 0;
  for (const View& view : views) count += view.members.size();
  return count;
}

void Fit::check_memory() const {
  if (views.empty()) return;
  const Sizes& sizes = model->sizes;
  const size_t rows = views[0].rows.size();
  const double row_floats = 2.0 * sizes.layers * sizes.width + sizes.inputs;
  check_bytes(double(member_count() * rows) * row_floats * sizeof(float),
              "The context of " + std::to_string(member_count()) + " members with " +
                  std::to_string(rows) + " rows",
              "use fewer members or a smaller model");
}

Sample Fit::sample(const View& view) const {
  Sample sample{{}, {}, view.group_count()};
  for (const uint32_t row : view.rows) sample.labels.push_back(view.groups[labels[row]]);
  for (const uint32_t column : view.columns) {
    std::vector<double> values;
    for (const uint32_t row : view.rows) values.push_back(cells[column * labels.size() + row]);
    sample.columns.push_back({ColumnReader(schema, columns[column]), std::move(values)});
  }
  return sample;
}

}  // namespace pfnrt
