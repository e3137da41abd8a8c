// TabPFN-3.5's recipe. Each member is a view of its own, which fitting/tabpfn_members.py draws, and
// docs/maintainers/formats.md describes. A row is its cells' z-scores, flags, ranks, and its label.
#include "recipes/recipe.h"

#include <numeric>

#include "io/checksums.h"
#include "recipes/tabpfn/cells.h"

namespace pfnrt::tabpfn {
namespace {

using Numbers = std::span<const double>;

// Each of the ascending `values` becomes its code, and any other the last code. With no values, a
// number stays as it is.
struct Coding {
  double operator()(double value) const {
    if (values.empty()) return value + 0.0;  // the fingerprint would tell -0.0 from 0.0
    if (std::isnan(value)) return is_unseen_category(value) ? codes.back() : value;
    auto found = std::ranges::lower_bound(values, value);
    if (found == values.end() || *found != value)  // one of the two may have been a float32
      found = std::ranges::find(values, float(value), [](double known) { return float(known); });
    return codes[size_t(found - values.begin())];
  }

  Numbers values, codes;
};

template <class Float>
uint64_t hash_of(Numbers cells, uint64_t salt) {
  RecordWriter row;
  for (const double cell : cells)
    row.value(std::isnan(cell) ? Float(NAN) : std::rint(Float(cell) * Float(1e12)) / Float(1e12));
  row.value(salt);
  return sha256_end(row.bytes());
}

class TabPfn : public FittedRecipe {
 public:
  // A file holds only the draw, and all else is derived again. Only a fit has `training_rows`.
  TabPfn(Arrays draw, const StoredView& view, const MemberRows* training_rows)
      : draw_(std::move(draw)),
        slots_(indices("slots", view.slots)),
        column_order_(indices("column_order", view.columns)),
        class_order_(indices("class_order", view.outputs)),
        buckets_(indices("places", view.outputs + 1)) {
    const size_t columns = view.columns, edges = indices("rank_edges", 1 << 24, 1)[0];
    const bool is_regression = !buckets_.empty() && buckets_.front() < buckets_.back();
    require(view.members.size() == 1 && column_order_.size() == columns && edges > 1 &&
                slots_.size() + (fingerprint_bits_ > 0) == columns && !labels_.empty() &&
                (is_regression ? buckets_ : class_order_).size() == view.scores &&
                (is_regression ? class_order_ : buckets_).empty(),
            "a member is wrong");
    if (is_regression) means_ = array("means", view.scores - 1);
    for (size_t j = 0; j < slots_.size(); ++j) {
      const Numbers values = array("values." + std::to_string(j));
      codings_.push_back({values, array("codes." + std::to_string(j), values.size() + 1)});
    }

    const Numbers table = array("table", labels_.size() * slots_.size());
    std::vector<std::vector<double>> rows;
    std::map<uint64_t, uint64_t> copies;
    for (size_t i = 0; i < labels_.size(); ++i)
      rows.push_back(cells_of([&](size_t j) { return table[i * slots_.size() + j]; }, &copies));
    for (const double deviations : array("outlier_deviations", columns)) {
      std::vector<double> column;
      for (const auto& row : rows) column.push_back(row[scales_.size()]);
      scales_.emplace_back(column, deviations, edges);
    }
    for (size_t i = 0; training_rows && i < rows.size(); ++i)
      write_row(rows[i], labels_[i], *training_rows, i);
  }

  void write(RecordWriter& record) const override {
    record.value<uint64_t>(draw_.size());
    for (const auto& [name, numbers] : draw_) record(name, numbers);
  }

  void test_rows(const Table& table, const float*, const MemberRows& out) const override {
    for (size_t i = 0; i < table.rows; ++i)
      write_row(cells_of([&](size_t j) { return table.at(i, slots_[j]); }, nullptr), 0, out, i);
  }

  // A regression's are the mean, which `finish` sets, and then the probabilities of the target's
  // buckets. Each takes what lies between its borders' places among the member's own buckets.
  void scores(const Member&, const float*, const float* outputs, float* out) const override {
    for (const size_t label : class_order_) *out++ = outputs[label] / temperature_;
    if (buckets_.empty()) return;
    const size_t first = buckets_.front(), end = buckets_.back();
    const float largest = *std::max_element(outputs + first, outputs + end);
    std::vector<double> below(std::ranges::max(buckets_) + 2);  // the mass below each bucket
    for (size_t k = first; k < end; ++k)
      below[k + 1] = below[k] + std::exp((outputs[k] - largest) / temperature_);
    const auto reached = [&](size_t k) {
      return std::lerp(below[buckets_[k]], below[buckets_[k] + 1],
                       places_[k] - double(buckets_[k]));
    };
    out[0] = 0;
    for (size_t k = 1; k < buckets_.size(); ++k) {
      const auto probability = float(std::max(reached(k) - reached(k - 1), 0.0) / below[end]);
      out[k] = averages_logits_ ? std::log(probability) : probability;
    }
  }

  void finish(float* scores) const override {
    const std::span buckets(scores + 1, means_.size());
    for (float& bucket : buckets) bucket = averages_logits_ ? std::exp(bucket) : bucket;
    const double total = std::accumulate(buckets.begin(), buckets.end(), 0.0);
    for (float& bucket : buckets) bucket = float(bucket / total);
    scores[0] += float(std::inner_product(means_.begin(), means_.end(), buckets.begin(), 0.0));
  }

  bool averages_probabilities() const override { return buckets_.empty() && !averages_logits_; }

 private:
  Numbers array(const std::string& name, std::optional<size_t> size = {}) const {
    const auto found = draw_.find(name);
    require(found != draw_.end() && (!size || found->second.size() == size), "an array is wrong");
    return found->second;
  }

  std::vector<size_t> indices(const std::string& name, size_t end,
                              std::optional<size_t> size = {}) const {
    const Numbers given = array(name, size);
    for (const double index : given)
      require(index >= 0 && index < double(end), "an index is wrong");
    return {given.begin(), given.end()};
  }

  // The coded cells, and then their hash. Its salt is the training table's number of cells, and for
  // a training row, the number of its `copies` so far, so that no two rows are the same.
  std::vector<double> cells_of(const auto& value_of, std::map<uint64_t, uint64_t>* copies) const {
    std::vector<double> cells;
    for (const Coding& coding : codings_) cells.push_back(coding(value_of(cells.size())));
    if (fingerprint_bits_ > 0) {
      const auto hash = fingerprint_bits_ == 32 ? hash_of<float> : hash_of<double>;
      uint64_t salt = labels_.size() * cells.size();
      if (copies) salt += (*copies)[hash(cells, salt)]++;
      cells.push_back(double(hash(cells, salt)) * 0x1p-64);
    }
    for (double& cell : cells) cell = float(cell);
    return cells;
  }

  void write_row(Numbers cells, double label, const MemberRows& out, size_t index) const {
    float* row = out.row(0, index, 3 * cells.size() + 1);
    row[3 * cells.size()] = float(label);
    for (const size_t j : column_order_) {
      const auto inputs = scales_[j](cells[j]);
      for (size_t k = 0; k < inputs.size(); ++k) row[k * cells.size()] = float(inputs[k]);
      ++row;
    }
  }

  const Arrays draw_;
  const std::vector<size_t> slots_, column_order_, class_order_, buckets_;  // the last of `places_`
  const Numbers labels_ = array("labels"), places_ = array("places");
  const double fingerprint_bits_ = array("fingerprint_bits", 1)[0];
  const float temperature_ = float(array("temperature", 1)[0]);
  const bool averages_logits_ = array("averages_logits", 1)[0] != 0;
  Numbers means_;  // of the target's buckets
  std::vector<Coding> codings_;
  std::vector<CellScale> scales_;
};

std::unique_ptr<FittedRecipe> fit(const Sample& sample, const MemberRows& out, const Workers&) {
  const size_t scores = sample.classes ? sample.classes : 1 + sample.outputs;
  const StoredView view{UINT32_MAX, scores, out.members, sample.columns.size(), sample.outputs};
  return std::make_unique<TabPfn>(*sample.draw, view, &out);
}

std::unique_ptr<FittedRecipe> read(RecordReader& record, const StoredView& view) {
  Arrays draw;
  for (auto left = record.value<uint64_t>(); left > 0; --left)
    draw.insert({record.text(), record.array<double>()});
  return std::make_unique<TabPfn>(std::move(draw), view, nullptr);
}

constexpr Recipe recipe_named(std::string_view name, bool is_regression) {
  return {.name = name,
          .architecture = "column_row",
          .capabilities = {.kind = RecipeKind::published, .is_regression = is_regression},
          .takes_draws = true,
          .fit = fit,
          .read = read};
}

}  // namespace
}  // namespace pfnrt::tabpfn

namespace pfnrt {

extern const Recipe kTabPfnRecipe = tabpfn::recipe_named("tabpfn-3.5", false);
extern const Recipe kTabPfnRegressionRecipe = tabpfn::recipe_named("tabpfn-3.5-regression", true);

}  // namespace pfnrt
