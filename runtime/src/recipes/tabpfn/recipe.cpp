// TabPFN-3.5's preprocessing. Each member is a view of its own. A row is the z-scores of its cells
// in the member's order, then their flags, then their ranks, and then its label.
#include "recipes/recipe.h"

#include <unordered_map>

#include "io/checksums.h"
#include "recipes/tabpfn/cells.h"
#include "recipes/tabpfn/power_target.h"

namespace pfnrt::tabpfn {
namespace {

bool is_category(const Coding& coding) {
  return !coding.values.empty() && std::isnan(coding.unseen);
}

double coded(const Coding& coding, double value) {
  const auto& [values, codes, unseen] = coding;
  if (values.empty()) return value + 0.0;  // the fingerprint would tell -0.0 from 0.0
  if (std::isnan(value)) return is_unseen_category(value) ? unseen : value;
  auto found = std::ranges::lower_bound(values, value);
  if (found == values.end() || *found != value)  // one of the two may have been a float32
    found = std::ranges::find(values, float(value), [](double known) { return float(known); });
  return found == values.end() ? unseen : codes[size_t(found - values.begin())];
}

template <class Float>
uint64_t hash_of(std::span<const double> cells, uint64_t salt) {
  RecordWriter row;
  for (const double cell : cells)
    row.value(std::isnan(cell) ? Float(NAN) : std::rint(Float(cell) * Float(1e12)) / Float(1e12));
  row.value(salt);
  return sha256_end(row.bytes());
}

class TabPfn : public FittedRecipe {
 public:
  TabPfn(const Sample& sample, const MemberRows& out) : draw_(*sample.draw) {
    const size_t rows = sample.columns[0].values.size();
    training_.resize(sample.columns.size(), std::vector<float>(rows));
    std::vector<double> cells;
    std::unordered_map<uint64_t, uint64_t> copies;  // so that no two rows share a fingerprint
    for (size_t i = 0; i < rows; ++i) {
      read_cells([&](size_t j) { return sample.columns[j].values[i]; }, cells);
      if (draw_.fingerprint_bits) add_fingerprint(cells, copies[hash(cells, 0)]++);
      for (size_t j = 0; j < cells.size(); ++j) training_[j][i] = float(cells[j]);
    }
    prepare({.slots = SIZE_MAX,
             .scores = sample.classes ? sample.classes : 1 + sample.outputs,
             .members = out.members,
             .columns = training_.size(),
             .outputs = sample.outputs});
    if (out.members[0].alternate) power_.emplace(sample.targets, draw_.borders);
    for (size_t i = 0; i < rows; ++i) {
      float& label = write_row(out, i, [&](size_t j) { return training_[j][i]; });
      if (sample.classes)
        label = float(out.members[0].class_order[sample.labels[i]]);
      else
        label = float(power_ ? (*power_)(sample.targets[i]) : sample.targets[i]);
    }
  }

  TabPfn(RecordReader& record, const StoredView& view) {
    draw_.slots = record.array<uint32_t>();
    for (size_t j = 0; j < draw_.slots.size(); ++j)
      draw_.codings.push_back(
          {record.array<double>(), record.array<double>(), record.value<double>()});
    for (uint32_t* field : {&draw_.fingerprint_bits, &draw_.rank_edges})
      *field = record.value<uint32_t>();
    for (double* field : {&draw_.outlier_deviations, &draw_.temperature})
      *field = record.value<double>();
    draw_.averages_probabilities = record.value<uint8_t>();
    draw_.borders = record.array<float>();
    for (size_t j = 0; j < view.columns; ++j) training_.push_back(record.array<float>());
    prepare(view);
    if (view.members[0].alternate) power_.emplace(record, draw_.borders);
  }

  void write(RecordWriter& record) const override {
    record.array(draw_.slots);
    for (const Coding& coding : draw_.codings) {
      record.array(coding.values);
      record.array(coding.codes);
      record.value(coding.unseen);
    }
    for (const uint32_t field : {draw_.fingerprint_bits, draw_.rank_edges}) record.value(field);
    for (const double field : {draw_.outlier_deviations, draw_.temperature}) record.value(field);
    record.value<uint8_t>(draw_.averages_probabilities);
    record.array(draw_.borders);
    for (const auto& column : training_) record.array(column);
    if (power_) power_->write(record);
  }

  void test_rows(const Table& table, const float*, const MemberRows& out) const override {
    std::vector<double> cells;
    for (size_t i = 0; i < table.rows; ++i) {
      read_cells([&](size_t j) { return table.at(i, draw_.slots[j]); }, cells);
      if (draw_.fingerprint_bits) add_fingerprint(cells, 0);
      write_row(out, i, [&](size_t j) { return float(cells[j]); }) = 0;
    }
  }

  // A regression's scores are the mean, which `finish` sets, and then the buckets' probabilities.
  void scores(const Member& member, const float*, const float* outputs, float* out) const override {
    const auto temperature = float(draw_.temperature);
    if (draw_.borders.empty()) {
      for (const uint32_t label : member.class_order) *out++ = outputs[label] / temperature;
      return;
    }
    out[0] = 0;
    const std::span buckets(out + 1, draw_.borders.size() - 1);
    for (float& logit : buckets) logit = *outputs++ / temperature;
    power_ ? power_->to_probabilities(buckets) : softmax(buckets);
    if (!draw_.averages_probabilities)
      for (float& bucket : buckets) bucket = std::log(bucket);
  }

  void finish(float* scores) const override {
    if (draw_.borders.empty()) return;
    if (!draw_.averages_probabilities) softmax({scores + 1, draw_.borders.size() - 1});
    scores[0] = float(bucket_mean(draw_.borders, scores + 1));
  }

  bool averages_probabilities() const override {
    return draw_.borders.empty() && draw_.averages_probabilities;
  }

 private:
  // Checks the draw, and derives the columns' scales, which a file therefore need not hold.
  void prepare(const StoredView& view) {
    const Member& member = view.members[0];
    const size_t columns = view.columns, classes = member.class_order.size();
    require(view.members.size() == 1 && member.column_order.size() == columns &&
                all_below(member.column_order, columns) &&
                all_below(member.class_order, view.outputs) && all_below(draw_.slots, view.slots) &&
                draw_.slots.size() + (draw_.fingerprint_bits > 0) == columns &&
                draw_.rank_edges > 1 && draw_.temperature > 0,
            "a member is wrong");
    require(draw_.borders.empty() ? classes == view.scores && !member.alternate
                                  : draw_.borders.size() == view.scores && view.outputs > 2 &&
                                        view.outputs + 1 == view.scores,
            "a member's outputs are wrong");
    for (const Coding& coding : draw_.codings)
      require(coding.values.size() == coding.codes.size(), "a category's codes are wrong");
    for (size_t j = 0; j < columns; ++j) {
      require(!training_[j].empty(), "a column is empty");
      const bool is_number = j == draw_.codings.size() || !is_category(draw_.codings[j]);
      scales_.emplace_back(training_[j], is_number ? draw_.outlier_deviations : INFINITY,
                           draw_.rank_edges);
    }
  }

  void read_cells(const auto& value_of, std::vector<double>& cells) const {
    cells.clear();
    for (const Coding& coding : draw_.codings)
      cells.push_back(coded(coding, value_of(cells.size())));
  }

  // The salt is the training table's number of cells, plus the number of earlier copies.
  uint64_t hash(std::span<const double> cells, uint64_t copies) const {
    const uint64_t salt = training_[0].size() * cells.size() + copies;
    return draw_.fingerprint_bits == 32 ? hash_of<float>(cells, salt)
                                        : hash_of<double>(cells, salt);
  }

  void add_fingerprint(std::vector<double>& cells, uint64_t copies) const {
    cells.push_back(double(hash(cells, copies)) * 0x1p-64);
  }

  // Returns the place of the row's label.
  float& write_row(const MemberRows& out, size_t index, const auto& value_of) const {
    const size_t columns = scales_.size();
    float* const row = out.row(0, index, 3 * columns + 1);
    for (size_t place = 0; place < columns; ++place) {
      const uint32_t j = out.members[0].column_order[place];
      const Cell cell = scales_[j](value_of(j));
      row[place] = cell.score;
      row[columns + place] = cell.flag;
      row[2 * columns + place] = cell.rank;
    }
    return row[3 * columns];
  }

  Draw draw_;                                 // its orders are in the Member
  std::vector<std::vector<float>> training_;  // by column, once coded
  std::vector<CellScale> scales_;
  std::optional<PowerTarget> power_;
};

constexpr Recipe recipe_named(std::string_view name, bool is_regression) {
  return {
      .name = name,
      .architecture = "column_row",
      .capabilities = {.kind = RecipeKind::published, .is_regression = is_regression},
      .inputs = 0,
      .outputs = 0,
      .max_rows = SIZE_MAX,
      .max_columns = SIZE_MAX,
      .usual_members = 0,
      .shifts_features = false,
      .takes_draws = true,
      .fit = [](const Sample& sample, const MemberRows& out, const Workers&)
          -> std::unique_ptr<FittedRecipe> { return std::make_unique<TabPfn>(sample, out); },
      .read = [](RecordReader& record, const StoredView& view) -> std::unique_ptr<FittedRecipe> {
        return std::make_unique<TabPfn>(record, view);
      }};
}

}  // namespace
}  // namespace pfnrt::tabpfn

namespace pfnrt {

extern const Recipe kTabPfnRecipe = tabpfn::recipe_named("tabpfn-3.5", false);
extern const Recipe kTabPfnRegressionRecipe = tabpfn::recipe_named("tabpfn-3.5-regression", true);

}  // namespace pfnrt
