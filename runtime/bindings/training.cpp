// What training needs of the recipes.
#include "bindings.h"
#include "recipes/recipe.h"
#include "task/task.h"

namespace pfnrt::python {
namespace {

// The first rows of `features` train, one for each target. Returns the network's inputs for them
// and for the other rows, and the other rows' scores when its outputs are zero.
py::tuple regression_rows(const Schema& schema, Doubles features,
                          const std::vector<double>& targets) {
  const Recipe& recipe = find_recipe("regression");
  const Table table = as_table(features);
  const size_t n = targets.size();
  if (n == 0 || n > std::min(table.rows, recipe.max_rows) || schema.width() != table.columns)
    fail("The table, its schema and its targets do not match");
  Sample sample{.targets = targets};
  for (size_t j = 0; j < table.columns; ++j) {
    SampleColumn& column = sample.columns.emplace_back(SampleColumn{{schema, j}, {}});
    for (size_t i = 0; i < n; ++i) column.values.push_back(column.reader(table, i));
  }
  const size_t m = table.rows - n;
  py::array_t<float> context({std::min(n, recipe.context_rows), recipe.inputs});
  py::array_t<float> rows({m, recipe.inputs}), scores({m, 1 + Task::kLevels.size()});
  const Member member{};
  const auto fitted =
      recipe.fit(sample, {context.mutable_data(), 0, {&member, 1}}, Workers::serial());
  const std::vector<float> zeros(recipe.outputs);
  for (size_t first = 0; first < m; first += kRecipeRows)
    fitted->test_rows(table.slice(n + first, std::min(kRecipeRows, m - first)), nullptr,
                      {rows.mutable_data(first), 0, {&member, 1}});
  for (size_t i = 0; i < m; ++i)
    fitted->scores(member, rows.data(i), zeros.data(), scores.mutable_data(i));
  return py::make_tuple(context, rows, scores);
}

}  // namespace

void bind_training(py::module_& module) {
  module.def("regression_rows", regression_rows, "schema"_a, "features"_a, "targets"_a);
  module.def("recipe_sizes", [](const std::string& name) {
    const Recipe& recipe = find_recipe(name);
    return std::pair(recipe.inputs, recipe.outputs);
  });
}

}  // namespace pfnrt::python
