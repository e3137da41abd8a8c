// Rows that carry the stack's estimate and the errors that it made on the training rows. The
// network moves and stretches the distribution of those errors, row by row.
// pfnrt_train.regression reads the outputs in the same way, for training.
#include <numeric>

#include "recipes/attended.h"
#include "recipes/gaussian_process/amount_scale.h"
#include "recipes/gaussian_process/error_scale.h"
#include "recipes/gaussian_process/residuals.h"

namespace pfnrt {
namespace {

constexpr size_t kContextRows = 512, kMedian = kLevelCount / 2;
constexpr float kLongestTrained = 1536;  // rows, of a table that the network was trained on
// In deviations of the target. Smaller errors are mostly rounding, of which the network knows
// nothing, so it then leaves their distribution as it is.
constexpr float kLeastTrainedSpread = 2e-3f;

// What the network moves. Fits of formats 2 and 3 have the first.
enum class Moves : uint8_t { mean_and_quantiles, nothing, quantiles };

// The network's input. Sizes that have no bound are squashed by asinh.
struct Row {
  float log_spread;  // a quarter of it
  float excess;
  float error_scale, error_scale_deviation;
  float value;
  DirectFeatures features;
  float shape[kLevelCount];
  // Relative to the spread.
  float parts[kProcesses], disagreement, room_below, room_above;
  float relative_spread, typical_disagreement;
  float share_lowest, share_highest;  // of the targets, as roots
  float log_rows, log_features, features_a_row;
  // Zero in a test row. The error is relative to the spread.
  float is_training, error, error_size, log_error_size, is_lowest, is_highest;
};

struct Output {
  float mean, shift, stretch;
  float gaps[kLevelCount - 1];  // between neighbouring quantiles
};

constexpr size_t kInputs = sizeof(Row) / sizeof(float);

// What all rows of a table have in common.
struct Summary {
  void fields(auto& record) {
    record(lowest, highest, spread);
    for (float& input : std::span(reinterpret_cast<float*>(&row), kInputs)) record(input);
    record(feature_weights, error_scale);
  }

  float lowest, highest, spread;
  Row row;  // the inputs that all rows share; the others are zero
  DirectFeatures feature_weights;
  ErrorScale error_scale;
};

class Regression : public FittedRecipe {
 public:
  Regression(const Sample& sample, const MemberRows& out, const Workers& workers)
      : maker_(sample, workers), rows_(uint32_t(sample.targets.size())) {
    Targets targets(sample);
    const size_t n = targets.values.size(), k = maker_.features();
    std::vector<float> memory(Forms::kCount * n * k);
    const Forms forms(memory.data(), n, k);
    maker_.learn(sample, forms);
    std::vector<Estimate> held_out;
    stack_.emplace(maker_, forms, targets, sample, held_out, workers);
    if (sample.amounts) {
      amount_scale_.emplace(*sample.amounts, held_out, targets);
      for (float& value : targets.values) value = amount_scale_->of_amount(value);
      for (Estimate& estimate : held_out) amount_scale_->convert(estimate);
    }
    residuals_.emplace(held_out, targets);
    summarise(held_out, targets);
    choose_direct_features(forms, held_out, targets);
    std::vector<float> values(n);
    std::ranges::transform(held_out, values.begin(), &Estimate::value);
    std::vector<Row> context;
    for (const uint32_t row : choose_attended(sample, values, kContextRows))
      context.push_back(make_row(forms.ranked[row], held_out[row], targets.values[row]));
    learn_error_scale(context);
    for (size_t i = 0; i < context.size(); ++i) write_row(out, i, context[i]);
    residuals_->allow_for_tuning(targets, k);
    moves_ = summary_.spread < kLeastTrainedSpread ? Moves::nothing : Moves::quantiles;
  }

  Regression(RecordReader& record, const StoredView& view) : maker_(record, view.slots) {
    stack_.emplace(record, maker_);
    residuals_.emplace(record);
    record(summary_, direct_);
    require(direct_.size() <= kDirectFeatures && all_below(direct_, maker_.features()),
            "the features that its network reads are wrong");
    if (stack_->has_amounts()) amount_scale_.emplace(record);
    if (record.version() >= 4) moves_ = Moves(record.value<uint8_t>());
    rows_ = record.version() >= 4 ? record.value<uint32_t>() : uint32_t(stack_->centres());
    require(moves_ <= Moves::quantiles, "what its network moves is unknown");
  }

  void write(RecordWriter& record) const override {
    record(maker_, *stack_, *residuals_, summary_, direct_);
    if (amount_scale_) record(*amount_scale_);
    record(uint8_t(moves_), rows_);
  }

  void test_rows(const Table& table, const float* hints, const MemberRows& out) const override {
    const Forms forms = forms_of(table);
    Estimate estimates[kRecipeRows];
    stack_->predict(maker_, forms, hints, table.rows, true, estimates);
    for (size_t i = 0; i < table.rows; ++i) {
      if (amount_scale_) amount_scale_->convert(estimates[i]);
      write_row(out, i, make_row(forms.ranked[i], estimates[i], {}));
    }
  }

  // For amounts, the network's move is that of a logarithm's mean, and would bias the amount's.
  bool has_own_mean() const override {
    return amount_scale_ || moves_ != Moves::mean_and_quantiles;
  }

  // Each value takes the same steps as it does through a Row, and so has the same rounding.
  void own_means(const Table& table, const float* hints, float* out) const override {
    Estimate estimates[kRecipeRows];
    stack_->predict(maker_, forms_of(table), hints, table.rows, false, estimates);
    for (size_t i = 0; i < table.rows; ++i) {
      const float value = estimates[i].value;
      out[i] = mean_score(std::asinh(amount_scale_ ? amount_scale_->expected(value) : value));
    }
  }

  // With all outputs zero these are the stack's value, and the residuals' quantiles around it.
  void scores(const Member&, const float* inputs, const float* outputs, float* out) const override {
    const auto& row = *reinterpret_cast<const Row*>(inputs);
    const Output output =
        moves_ == Moves::nothing ? Output{} : *reinterpret_cast<const Output*>(outputs);
    const float value = std::sinh(row.value), spread = std::exp(4 * row.log_spread);
    const auto& shape = residuals_->shape;
    const auto gap_above = [&](size_t l) {
      const float growth = std::clamp(0.5f * (output.stretch + output.gaps[l]), -8.0f, 5.0f);
      return spread * (shape[l + 1] - shape[l]) * std::exp(growth);
    };
    // Past the training range the trend stands, and only the width is the network's.
    const float move = 0.25f * std::exp(-row.excess * row.excess);
    // The longer the table, the more the stack knows that the network's few rows do not show.
    const float network_share = std::min(kLongestTrained / float(rows_), 1.0f);
    out[0] = mean_score(row.value);
    if (!has_own_mean()) out[0] += spread * move * network_share * output.mean;
    float* const quantiles = out + 1;
    quantiles[kMedian] =
        value + spread * (shape[kMedian] + move * (network_share * output.mean + output.shift));
    for (size_t l = kMedian; l + 1 < kLevelCount; ++l)
      quantiles[l + 1] = quantiles[l] + gap_above(l);
    for (size_t l = kMedian; l > 0; --l) quantiles[l - 1] = quantiles[l] - gap_above(l - 1);
    if (!amount_scale_) return;
    const float highest = std::max(summary_.highest, value);
    for (size_t l = 0; l < kLevelCount; ++l)
      quantiles[l] = amount_scale_->quantile_score(quantiles[l], highest);
  }

  float tree_weight() const override { return stack_->tree_weight(); }

 private:
  // In this thread's memory.
  Forms forms_of(const Table& table) const {
    thread_local cpu::Buffer<float> memory;
    const size_t k = maker_.features();
    const Forms forms(memory.reserve(Forms::kCount * kRecipeRows * k), table.rows, k);
    maker_.apply(table, forms);
    return forms;
  }

  // From a Row's value.
  float mean_score(float squashed) const {
    return amount_scale_ ? amount_scale_->mean_score(std::sinh(squashed)) : std::sinh(squashed);
  }

  void summarise(std::span<const Estimate> held_out, const Targets& targets) {
    const auto n = float(held_out.size()), k = float(maker_.features());
    summary_.lowest = std::ranges::min(targets.values);
    summary_.highest = std::ranges::max(targets.values);
    float lowest = 0, highest = 0, disagreement = 0;
    for (size_t i = 0; i < held_out.size(); ++i) {
      const float share = targets.weights[i] / n, spread = residuals_->spread(held_out[i].value);
      summary_.spread += share * spread;
      disagreement += share * std::asinh(2 * held_out[i].disagreement / spread);
      if (targets.values[i] == summary_.lowest) lowest += share;
      if (targets.values[i] == summary_.highest) highest += share;
    }
    Row& row = summary_.row;
    for (size_t l = 0; l < kLevelCount; ++l) row.shape[l] = std::asinh(residuals_->shape[l]) / 2;
    row.typical_disagreement = disagreement;
    row.share_lowest = 2 * std::sqrt(lowest);
    row.share_highest = 2 * std::sqrt(highest);
    row.log_rows = std::log(std::clamp(n, 16.0f, kLongestTrained) / 200);
    row.log_features = std::log(std::min(k, 128.0f) / 12);
    row.features_a_row = 2 * std::sqrt(std::min(k / n, 2.0f));
  }

  // Those that say most of the target, or of the size of the errors.
  void choose_direct_features(const Forms& forms, std::span<const Estimate> held_out,
                              const Targets& targets) {
    const size_t n = held_out.size(), k = maker_.features();
    std::vector<double> sizes;
    for (size_t i = 0; i < n; ++i) {
      const float value = held_out[i].value;
      sizes.push_back(std::sqrt(std::abs(targets.values[i] - value) / residuals_->spread(value)));
    }
    const ZScore standard_size(Moments(sizes), 1e-6);
    std::vector<float> links(k), importances = maker_.relevance();
    for (size_t i = 0; i < n; ++i) {
      const auto size = float(standard_size(sizes[i]) / double(n));
      for (size_t j = 0; j < k; ++j) links[j] += forms.ranked[i][j] * size;
    }
    for (size_t j = 0; j < k; ++j)
      importances[j] = 0.1f * importances[j] + links[j] * links[j] + 1e-9f;
    direct_.resize(k);
    std::iota(direct_.begin(), direct_.end(), 0);
    std::ranges::stable_sort(direct_, std::greater(), [&](uint32_t j) { return importances[j]; });
    direct_.resize(std::min(k, kDirectFeatures));
    // Signed so that errors tend to be larger where the input is.
    for (size_t d = 0; d < direct_.size(); ++d) {
      const float weight = std::sqrt(importances[direct_[d]] / importances[direct_[0]]);
      summary_.feature_weights[d] = weight * std::copysign(1.0f, links[direct_[d]]);
    }
  }

  void learn_error_scale(std::span<const Row> context) {
    std::vector<DirectFeatures> features;
    std::vector<double> log_sizes;
    for (const Row& row : context) {
      features.push_back(row.features);
      log_sizes.push_back(std::log(std::abs(row.error) + 0.1));
    }
    summary_.error_scale = ErrorScale::learn(features, log_sizes);
  }

  // All but its error scale.
  Row make_row(const float* ranked, const Estimate& estimate, std::optional<float> target) const {
    Row row = summary_.row;
    const float value = estimate.value, spread = residuals_->spread(value);
    const auto relative = [&](float size) { return std::asinh(size / spread); };
    for (size_t d = 0; d < direct_.size(); ++d)
      row.features[d] = ranked[direct_[d]] * summary_.feature_weights[d];
    row.value = std::asinh(value);
    row.log_spread = std::log(spread) / 4;
    for (size_t p = 0; p < kProcesses; ++p) row.parts[p] = relative(estimate.parts[p] - value);
    row.disagreement = relative(2 * estimate.disagreement);
    row.room_below = std::tanh((value - summary_.lowest) / spread / 4) * 2;
    row.room_above = std::tanh((summary_.highest - value) / spread / 4) * 2;
    row.excess = std::asinh(4 * estimate.excess);
    row.relative_spread = std::log(spread / summary_.spread);
    if (target) {
      row.is_training = 1;
      row.error = relative(*target - value);
      row.error_size = 2 * std::abs(row.error) - 1.5f;
      row.log_error_size = std::log(std::abs(row.error) + 0.02f) + 0.5f;
      row.is_lowest = *target == summary_.lowest;
      row.is_highest = *target == summary_.highest;
    }
    return row;
  }

  void write_row(const MemberRows& out, size_t index, Row row) const {
    row.error_scale = 4 * summary_.error_scale.at(row.features);
    row.error_scale_deviation = 4 * summary_.error_scale.deviation;
    for (size_t m = 0; m < out.members.size(); ++m)
      *reinterpret_cast<Row*>(out.row(m, index, kInputs)) = row;
  }

  FormMaker maker_;
  uint32_t rows_;  // of training
  std::optional<Stack> stack_;
  std::optional<Residuals> residuals_;
  std::optional<AmountScale> amount_scale_;
  Summary summary_ = {};
  Moves moves_ = Moves::mean_and_quantiles;
  std::vector<uint32_t> direct_;  // the features that the network reads
};

std::unique_ptr<FittedRecipe> fit(const Sample& sample, const MemberRows& out,
                                  const Workers& workers) {
  return std::make_unique<Regression>(sample, out, workers);
}

std::unique_ptr<FittedRecipe> read(RecordReader& record, const StoredView& view) {
  return std::make_unique<Regression>(record, view);
}

}  // namespace

extern const Recipe kRegressionRecipe{
    .name = "regression",
    .capabilities = {.kind = RecipeKind::hybrid, .is_regression = true},
    .inputs = kInputs,
    .outputs = sizeof(Output) / sizeof(float),
    .max_rows = 20480,
    .max_columns = 512,
    .context_rows = kContextRows,
    .usual_members = 1,
    .shifts_features = false,
    .fit = fit,
    .read = read};

}  // namespace pfnrt
