// TabICLv2's preprocessing. A row is its features in the member's order, and then its label.
#include "recipes/column_transform.h"
#include "recipes/tabicl/members.h"

namespace pfnrt::tabicl {
namespace {

constexpr size_t kMostColumns = 500, kMostRows = 100'000;  // of a view
constexpr double kEpsilon = 1e-6;
constexpr double kNoCategory = -1;  // the code of a gap, and of a category that the view lacks

// One column, from its cell to a z-score.
class Feature {
 public:
  explicit Feature(const SampleColumn& column)
      : reader_(column.reader), codes_(reader_.level_count, kNoCategory) {
    if (is_category()) {
      for (const double value : column.values)
        if (!std::isnan(value)) codes_[size_t(value)] = 0;
      double next = 0;
      for (double& code : codes_)
        if (code != kNoCategory) code = next++;
    }
    gap_ = is_category() ? kNoCategory : Moments(column.values).mean;
    std::vector<double> numbers;
    for (const double value : column.values) numbers.push_back(number(value));
    Moments moments(numbers);
    moments.deviation = moments.population_deviation();
    score_.emplace(moments, kEpsilon);
  }

  Feature(RecordReader& record, size_t slots)
      : reader_(record, slots),
        codes_(record.array<double>()),
        gap_(record.value<double>()),
        score_(std::in_place, record) {
    require(codes_.size() == reader_.level_count, "a category's codes are wrong");
    record(transforms);
  }

  void write(RecordWriter& record) const { record(reader_, codes_, gap_, *score_, transforms); }

  bool is_category() const { return !codes_.empty(); }
  double score(double value) const { return (*score_)(number(value)); }
  double score(const Table& table, size_t row) const { return score(reader_(table, row)); }

  ColumnTransforms transforms;

 private:
  double number(double value) const {
    if (std::isnan(value)) return gap_;
    return is_category() ? codes_[size_t(value)] : value;
  }

  ColumnReader reader_;
  std::vector<double> codes_;  // for each category, its place among those that the view has
  double gap_;
  std::optional<ZScore> score_;
};

class TabIcl : public FittedRecipe {
 public:
  TabIcl(const Sample& sample, const MemberRows& out, const Workers& workers)
      : classes_(sample.classes), outputs_(sample.outputs) {
    const Settings settings(*sample.options);
    temperature_ = float(settings.temperature);
    averages_probabilities_ = settings.averages_probabilities;
    std::vector<const SampleColumn*> columns;  // the categories first
    for (const SampleColumn& column : sample.columns) columns.push_back(&column);
    std::ranges::stable_partition(columns,
                                  [](auto* column) { return column->reader.level_count > 0; });
    for (const SampleColumn* column : columns) features_.emplace_back(*column);

    workers.for_each(features_.size(), [&](size_t j) {
      std::vector<double> scores;
      for (const double value : columns[j]->values) scores.push_back(features_[j].score(value));
      features_[j].transforms = {
          scores, out.members, {kFloat64Lambdas, settings.outlier_threshold, kEpsilon}};
    });
    workers.for_ranges(columns[0]->values.size(), 1, 1024, [&](size_t first, size_t count) {
      for (size_t i = first; i < first + count; ++i) {
        write_row(out, i, [&](size_t j) { return features_[j].score(columns[j]->values[i]); });
        for (size_t m = 0; m < out.members.size(); ++m)
          out.row(m, i, inputs())[features_.size()] =
              classes_ ? float(out.members[m].class_order[sample.labels[i]])
                       : float(sample.targets[i]);
      }
    });
  }

  TabIcl(RecordReader& record, const StoredView& view, bool is_regression)
      : classes_(is_regression ? 0 : view.scores),
        outputs_(view.outputs),
        temperature_(record.value<float>()),
        averages_probabilities_(record.value<uint8_t>()) {
    for (auto left = record.value<uint64_t>(); left > 0; --left)
      features_.emplace_back(record, view.slots);
    require(
        features_.size() == view.columns && features_.size() <= kMostColumns && temperature_ > 0,
        "a view is wrong");
    for (const Member& member : view.members) {
      const auto serves = [&](const Feature& f) { return f.transforms.serves(member); };
      require(member.column_order.size() == features_.size() &&
                  all_below(member.column_order, features_.size()) &&
                  member.class_order.size() == classes_ &&
                  all_below(member.class_order, outputs_) && std::ranges::all_of(features_, serves),
              "a member is wrong");
    }
  }

  void write(RecordWriter& record) const override {
    record(temperature_, averages_probabilities_, features_);
  }

  void test_rows(const Table& table, const float*, const MemberRows& out) const override {
    for (size_t i = 0; i < table.rows; ++i)
      write_row(out, i, [&](size_t j) { return features_[j].score(table, i); });
  }

  // A regression's outputs are quantiles at even steps, which may cross.
  void scores(const Member& member, const float*, const float* outputs, float* out) const override {
    for (size_t c = 0; c < classes_; ++c) out[c] = outputs[member.class_order[c]] / temperature_;
    if (classes_) return;
    double total = 0;
    for (size_t k = 0; k < outputs_; ++k) total += out[1 + k] = outputs[k];
    out[0] = float(total / double(outputs_));
    if (!std::isnan(total)) std::sort(out + 1, out + 1 + outputs_);
  }

  bool averages_probabilities() const override { return classes_ && averages_probabilities_; }

 private:
  size_t inputs() const { return features_.size() + 1; }

  // With the label 0.
  void write_row(const MemberRows& out, size_t index, const auto& score_of) const {
    float values[2][kMostColumns];
    for (size_t j = 0; j < features_.size(); ++j) {
      const double score = score_of(j);
      for (const int power : {0, 1})
        values[power][j] = float(features_[j].transforms.apply(power, score));
    }
    for (size_t m = 0; m < out.members.size(); ++m) {
      float* row = out.row(m, index, inputs());
      for (const uint32_t j : out.members[m].column_order)
        *row++ = values[out.members[m].alternate][j];
      *row = 0;
    }
  }

  size_t classes_, outputs_;  // a regression has no classes
  float temperature_;
  bool averages_probabilities_;
  std::vector<Feature> features_;
};

std::unique_ptr<FittedRecipe> fit(const Sample& sample, const MemberRows& out,
                                  const Workers& workers) {
  return std::make_unique<TabIcl>(sample, out, workers);
}

template <bool kIsRegression>
constexpr Recipe recipe_named(std::string_view name) {
  return {
      .name = name,
      .architecture = "column_row",
      .capabilities = {.kind = RecipeKind::published, .is_regression = kIsRegression},
      .inputs = 0,
      .outputs = 0,
      .max_rows = kMostRows,
      .max_columns = kMostColumns,
      .unscreened_columns = kMostColumns,
      .usual_members = 8,
      .shifts_features = false,
      .draw_members = draw_members,
      .fit = fit,
      .read = [](RecordReader& record, const StoredView& view) -> std::unique_ptr<FittedRecipe> {
        return std::make_unique<TabIcl>(record, view, kIsRegression);
      }};
}

}  // namespace
}  // namespace pfnrt::tabicl

namespace pfnrt {

extern const Recipe kTabIclRecipe = tabicl::recipe_named<false>("tabicl");
extern const Recipe kTabIclRegressionRecipe = tabicl::recipe_named<true>("tabicl-regression");

}  // namespace pfnrt
