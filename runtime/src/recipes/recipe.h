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

struct Options {
  size_t members = 0;  // 0: as many as pay with the recipe
  uint64_t seed = 0;
  bool class_shifts = true, feature_shifts = true, alternates = true;
  std::map<std::string, std::string> settings = {};  // the recipe's own
  size_t rows = SIZE_MAX;                            // of a view, if fewer than the recipe takes
};

// One variation of the same training data.
struct Member {
  static std::vector<Member> read_all(RecordReader& record);
  static void write_all(std::span<const Member> members, RecordWriter& record);

  uint32_t class_shift;
  uint32_t feature_shift;
  uint32_t alternate;  // 1 for the recipe's second transform of the features
};

struct SampleColumn {
  ColumnReader reader;         // of the tables to predict
  std::vector<double> values;  // the training rows'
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
};

// What a stored recipe must agree with.
struct StoredView {
  size_t slots;   // the schema's width
  size_t scores;  // for each row: the sample's classes, or a regression's mean and quantiles
  std::span<const Member> members;
};

// Network rows for several members: member i's start at data + i * member_stride.
struct MemberRows {
  float* data;
  size_t member_stride;
  std::span<const Member> members;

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
};
constexpr size_t kRecipeRows = 48;

// What a driver of fits may ask of a recipe.
struct Capabilities {
  bool is_regression = false;
  size_t classes = kMaxClasses;  // that one view tells apart
  bool takes_weights = false;    // or else a row must be repeated
  bool takes_groups = false;
  // Derived slots: scores for words and for categories of many levels, and the cycles of dates.
  bool takes_scores = false;
  bool with_trees = false;  // boosted trees join it, by a share or as its hints
};

struct Recipe {
  std::string_view name;
  Capabilities capabilities = {};
  size_t inputs, outputs;
  size_t max_rows, max_columns;    // of a sample
  size_t context_rows = SIZE_MAX;  // the most of a sample's rows that the network attends to
  size_t usual_members;
  bool shifts_features;
  // Also writes the members' training rows.
  std::unique_ptr<FittedRecipe> (*fit)(const Sample& sample, const MemberRows& out,
                                       const Workers& workers);
  std::unique_ptr<FittedRecipe> (*read)(RecordReader& record, const StoredView& view);
};

const Recipe& find_recipe(std::string_view name);

}  // namespace pfnrt
