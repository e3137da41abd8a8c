// A recipe turns table rows into the network's rows, and the network's outputs into scores.
//
// Stored files name their recipe, so a released recipe never changes: a new one gets a new name.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string_view>

#include "schema/table.h"
#include "workers.h"

namespace pfnrt {

constexpr size_t kMaxClasses = 10;  // that the network tells apart at once

using Arrays = std::map<std::string, std::vector<double>>;

struct Options {
  size_t members = 0;  // 0: as many as pay with the recipe
  uint64_t seed = 0;
  bool class_shifts = true, feature_shifts = true, alternates = true;
  Arrays settings = {};            // the recipe's own
  size_t rows = SIZE_MAX;          // of a view, if fewer than the recipe takes
  std::vector<Arrays> draws = {};  // the members, for a recipe that takes them
  bool fits_gates = false;         // a kernel ridge recipe then answers without its network
};

// One variation of the same training data.
struct Member {
  void fields(auto& record) {
    record(class_shift, feature_shift, alternate);
    if (record.version() >= 3) record(column_order, class_order);
  }

  uint32_t class_shift = 0;
  uint32_t feature_shift = 0;
  uint32_t alternate = 0;  // 1 for the recipe's second transform of the features
  // In place of the shifts, if the recipe draws its own members: the column at each of the
  // network's places, and the label that it sees for each class.
  std::vector<uint32_t> column_order = {}, class_order = {};
};

// For one view. `round` counts the views that have other rows or columns.
struct MemberRequest {
  size_t columns, classes, count, round;
  const Options& options;
};

struct SampleColumn {
  ColumnReader reader;         // of the tables to predict
  std::vector<double> values;  // the training rows'
};

// For targets that are never negative, and whose errors grow with them. They then come divided by
// their mean, as do these units of the Task, and hints are the logarithms of means.
struct Amounts {
  double variance_power;  // 1 to 2: the variance grows as the mean to this power
  double mean_unit, quantile_unit;
};

// The training data that a group of members share.
struct Sample {
  std::vector<SampleColumn> columns = {};
  std::vector<uint32_t> labels = {};  // each of the classes occurs
  size_t classes = 0;                 // a regression has neither
  // Each is empty, or has one for each row.
  std::vector<double> targets = {};   // a regression's, standardised
  std::vector<double> hints = {};     // another model's held-out predictions of them
  std::vector<double> weights = {};   // how many rows each stands for
  std::vector<uint32_t> groups = {};  // rows of one group must not vouch for each other
  const Options* options = nullptr;
  const Arrays* draw = nullptr;
  size_t outputs = 0;  // the network's
  std::optional<Amounts> amounts = {};
};

// What a stored recipe must agree with.
struct StoredView {
  size_t slots;   // the schema's width
  size_t scores;  // for each row: the sample's classes, or a regression's mean and quantiles
  std::span<const Member> members;
  size_t columns, outputs;  // of the view, and of the network
};

// Network rows for several members: member i's start at data + i * member_stride.
struct MemberRows {
  float* data;
  size_t member_stride;
  std::span<const Member> members;
  bool for_network = true;  // or else they need only hold what FittedRecipe::scores reads

  float* row(size_t member, size_t index, size_t inputs) const {
    return data + member * member_stride + index * inputs;
  }
};

class FittedRecipe {
 public:
  virtual ~FittedRecipe() = default;

  virtual void write(RecordWriter& record) const = 0;

  // At most kRecipeRows at a time. Each row is independent of the others. `hints` may be null.
  virtual void test_rows(const Table& table, const float* hints, const MemberRows& out) const = 0;

  // From one test row's inputs and outputs, its scores: see StoredView.
  virtual void scores(const Member& member, const float* inputs, const float* outputs,
                      float* out) const = 0;

  // If `scores` does not, the network need not run.
  virtual bool reads_outputs() const { return true; }

  // Whether a regression's first score owes nothing to the network. If so, `own_means` gives it for
  // at most kRecipeRows, at a fraction of the cost.
  virtual bool has_own_mean() const { return false; }
  virtual void own_means(const Table&, const float* /* hints */, float* /* out */) const {}

  // Completes the mean of the members' scores.
  virtual void finish(float*) const {}

  // Whether members are averaged by their probabilities, and not by their scores.
  virtual bool averages_probabilities() const { return false; }

  // The blend weight of the trees' predictions, in a regression's mean.
  virtual float tree_weight() const { return 0; }
};
constexpr size_t kRecipeRows = 48;

// Which steps of a fit surround the recipe.
enum class RecipeKind {
  plain,   // the network alone: a row's weight becomes copies of it
  hybrid,  // it takes weights, groups and derived features, and boosted trees join it
  // It answers as its authors' package does, so it takes the user's seed as it is, and nothing may
  // bound or adjust its answers.
  published,
};

// What a driver of fits may ask of a recipe.
struct Capabilities {
  RecipeKind kind = RecipeKind::plain;
  bool is_regression = false;
  size_t classes = kMaxClasses;  // that one view tells apart
  uint32_t even_quantiles = 0;   // see Task
  uint32_t buckets = 0;          // likewise
};

struct Recipe {
  std::string_view name;
  std::string_view architecture = "row_attention";
  Capabilities capabilities = {};
  size_t inputs = 0, outputs = 0;        // both 0 if they follow the table and the model
  size_t max_rows = 0, max_columns = 0;  // of a sample
  size_t unscreened_columns = 100;       // of more, only those with a link to the target are used
  size_t context_rows = SIZE_MAX;        // the most of a sample's rows that the network attends to
  size_t usual_members = 0;
  bool shifts_features = false;
  bool takes_draws = false;  // from Options, in place of a plan
  std::vector<Member> (*draw_members)(const MemberRequest& request) = nullptr;  // or shifts
  // Also writes the members' training rows.
  std::unique_ptr<FittedRecipe> (*fit)(const Sample& sample, const MemberRows& out,
                                       const Workers& workers);
  std::unique_ptr<FittedRecipe> (*read)(RecordReader& record, const StoredView& view);
};

const Recipe& find_recipe(std::string_view name);

}  // namespace pfnrt
