// Decides what each member of the ensemble sees. Tables that are too long, too wide or have too
// many classes for one pass of the network are spread over several views.
#pragma once

#include "random.h"
#include "recipes/recipe.h"

namespace pfnrt {

// All views of a plan have the same number of rows, so that an engine can batch their members.
struct View {
  std::vector<uint32_t> rows, columns;
  std::vector<uint32_t> label_map;  // for each class, the label that the network sees
  std::vector<Member> members;
  const Arrays* draw = nullptr;  // of its one member

  size_t label_count() const;  // 0 for a regression
};

struct TrainingData {
  const Schema& schema;
  Table table;                            // of features
  std::span<const uint32_t> labels = {};  // a regression has targets instead, and no classes
  size_t classes = 0;
  // Each is empty, or has one for each row. Sample says what they mean.
  std::span<const double> targets = {}, hints = {}, weights = {};
  std::span<const uint32_t> groups = {};
  std::span<const uint32_t> slots = {};  // the features to use; if empty, they are chosen here
  std::optional<Amounts> amounts = {};

  // The weight of each class's rows. Throws unless each has some.
  std::vector<double> class_totals() const;
};

// The columns with two different training values, less the ignored ones.
std::vector<uint32_t> varying_columns(const TrainingData& data, const Workers& workers);

// At most `limit` of the view's columns, going by each one's evidence of a link to the labels.
// Unless `wanted` is 0, exactly that many.
std::vector<uint32_t> choose_columns(const TrainingData& data, const View& view, size_t limit,
                                     size_t wanted, Random& random, const Workers& workers);

// Empty when no column varies.
std::vector<View> plan_views(const Recipe& recipe, const TrainingData& data, const Options& options,
                             const Workers& workers);

}  // namespace pfnrt
