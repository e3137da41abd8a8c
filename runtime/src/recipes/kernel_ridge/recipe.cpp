// Rows that carry six experts' scores, and logits that mix those scores through learned gates.
//
// Two released recipes name it. Under `tandem` it also takes weights and groups, and the network
// attends to only some of its rows.
#include <array>
#include <numeric>

#include "cpu/dispatch.h"
#include "recipes/attended.h"
#include "recipes/kernel_ridge/expert.h"
#include "recipes/kernel_ridge/gates.h"

namespace pfnrt {
namespace {

constexpr size_t kDirectFeatures = 24;

struct Variant {
  size_t attended_rows;
  bool expands_squares;  // see ExpertData
};
constexpr Variant kAllRows{SIZE_MAX, false};
constexpr Variant kFewRows{256, true};  // one tile of the attention kernel

// The first is weighted by relevance, and its slopes give the others their weights.
constexpr ExpertDesign kDesigns[kExperts] = {
    {Kernel::gaussian, kRanked, 1, 0.5f, 0.3f}, {Kernel::linear, kRanked, 2, 2, 1},
    {Kernel::linear, kScaled, 0, 2, 0.03f},     {Kernel::gaussian, kScaled, 1, 0.3f, 0.02f},
    {Kernel::laplace, kScaled, 1, 0.1f, 0.1f},  {Kernel::laplace, kRanked, 0.5f, 2, 0.3f},
};

constexpr size_t kCostlyExperts[] = {4, 5, 0, 3};  // all but the linear ones, the slowest first

// The network's input. Labels, errors and is_training are zero in a test row.
struct Row {
  float features[kDirectFeatures];
  float label[kMaxClasses];
  float scores[kExperts][kMaxClasses];
  float shares[kMaxClasses];
  float errors[kExperts];
  float strengths[kExperts];
  float lags[kExperts];  // how far each expert's error on the whole table is behind the best
  float is_training;
  float log_best_error, log_rows, log_features, log_classes, log_variance;

  void fields(auto& record) {
    record(features, label, scores, shares, errors, strengths, lags, is_training);
    record(log_best_error, log_rows, log_features, log_classes, log_variance);
  }
};

struct Output {
  float logits[kMaxClasses];
  Gates gates;
};

constexpr size_t kInputs = sizeof(Row) / sizeof(float);

using Scores = std::array<float, kExperts * kMaxClasses>;

float limited(float score) { return std::clamp(score, -2.0f, 2.0f); }

// How many independent rows the data are worth.
double total_weight(const ExpertData& data) {
  const std::span<const float> weights = data.ridge_rows.weights;
  return weights.empty() ? double(data.rows) : std::accumulate(weights.begin(), weights.end(), 0.0);
}

// What the experts give each training row's own class.
std::vector<float> fits_of(const Sample& sample, const std::vector<Scores>& scores) {
  std::vector<float> fits(scores.size());
  for (size_t i = 0; i < scores.size(); ++i)
    for (size_t e = 0; e < kExperts; ++e) fits[i] += scores[i][e * kMaxClasses + sample.labels[i]];
  return fits;
}

class KernelRidge : public FittedRecipe {
 public:
  KernelRidge(const Sample& sample, Variant variant, const MemberRows& out, const Workers& workers)
      : expands_squares_(variant.expands_squares),
        classes_(sample.classes),
        features_(find_features(sample, workers)) {
    const size_t n = sample.labels.size(), k = features_.size();
    for (const Feature& feature : features_)
      readers_.push_back(sample.columns[feature.column].reader);
    for (const uint32_t label : sample.labels) shares_[label] += 1;
    for (float& share : shares_) share /= float(n);

    rows_ = n;
    for (auto& form : forms_) form.resize(n * k);
    std::vector<float> targets(n * classes_);
    workers.for_ranges(n, 1, kRecipeRows, [&](size_t first, size_t count) {
      const auto cell = [&](size_t i, size_t j) {
        return sample.columns[features_[j].column].values[first + i];
      };
      write_forms(count, cell,
                  {forms_[kRanked].data() + first * k, forms_[kScaled].data() + first * k});
      for (size_t i = first; i < first + count; ++i)
        for (size_t c = 0; c < classes_; ++c)
          targets[i * classes_ + c] = float(sample.labels[i] == c) - shares_[c];
    });
    const std::vector<float> row_weights(sample.weights.begin(), sample.weights.end());
    ExpertData data = expert_data(targets.data());
    data.ridge_rows = {row_weights, sample.groups};
    const std::vector<Scores> scores = fit_experts(data, workers);
    describe_table(data, scores);
    if (sample.options->fits_gates) learn_gates(scores, sample.labels, row_weights);
    const std::vector<uint32_t> attended =
        choose_attended(sample, fits_of(sample, scores), variant.attended_rows);
    size_t place = 0;
    for (const uint32_t i : attended)
      write_row(out, place++, {data.forms[kRanked][i], data.forms[kScaled][i]}, scores[i],
                data.targets[i]);
  }

  KernelRidge(RecordReader& record, const StoredView& view, Variant variant)
      : expands_squares_(variant.expands_squares), classes_(view.scores) {
    for (auto left = record.value<uint64_t>(); left > 0; --left) {
      readers_.emplace_back(record, view.slots);
      features_.emplace_back(record);
    }
    weights_ = record.array<float>();
    rows_ = record.value<uint32_t>();
    for (auto& form : forms_) {
      form = record.array<float>();
      require(rows_ > 0 && form.size() == rows_ * features_.size(), "its experts' rows are wrong");
    }
    require(weights_.size() == features_.size(), "its features' weights are wrong");
    for (size_t e = 0; e < kExperts; ++e)
      experts_[e].emplace(kDesigns[e], expert_data(nullptr), record);
    record(shares_, deviation_, common_);
    if (record.version() >= 4) record(own_gates_);
  }

  void write(RecordWriter& record) const override {
    record.value<uint64_t>(features_.size());
    for (size_t j = 0; j < features_.size(); ++j) record(readers_[j], features_[j]);
    record(weights_, uint32_t(rows_), forms_);
    for (const auto& expert : experts_) record(*expert);
    record(shares_, deviation_, common_, own_gates_);
  }

  void test_rows(const Table& table, const float*, const MemberRows& out) const override {
    const size_t k = features_.size();
    thread_local cpu::Buffer<float> memory;
    float* const ranked = memory.reserve(2 * kRecipeRows * k);
    float* const scaled = ranked + kRecipeRows * k;
    const auto cell = [&](size_t i, size_t j) { return readers_[j](table, i); };
    write_forms(table.rows, cell, {ranked, scaled});
    const cpu::ConstRows forms[2] = {{ranked, k}, {scaled, k}};
    Scores scores[kRecipeRows];
    std::fill_n(scores, table.rows, Scores{});
    for (size_t e = 0; e < kExperts; ++e)
      if (out.for_network || !own_gates_ || !is_shut(*own_gates_, e))
        experts_[e]->score(forms, table.rows, {&scores[0][e * kMaxClasses], scores[0].size()});
    for (size_t i = 0; i < table.rows; ++i)
      write_row(out, i, {forms[kRanked][i], forms[kScaled][i]}, scores[i], nullptr);
  }

  bool reads_outputs() const override { return !own_gates_; }

  void scores(const Member& member, const float* inputs, const float* outputs,
              float* out) const override {
    const auto& row = *reinterpret_cast<const Row*>(inputs);
    const Output output =
        own_gates_ ? Output{{}, *own_gates_} : *reinterpret_cast<const Output*>(outputs);
    for (size_t c = 0; c < classes_; ++c) {
      const size_t slot = (c + member.class_shift) % classes_;
      std::array<float, kExperts> of_class;
      for (size_t e = 0; e < kExperts; ++e) of_class[e] = row.scores[e][slot] * deviation_;
      out[c] = output.logits[slot] + GateTerms(of_class, shares_[c]).logit(output.gates);
    }
  }

 private:
  ExpertData expert_data(const float* targets) const {
    const size_t k = features_.size();
    const cpu::ConstRows ranked{forms_[kRanked].data(), k}, scaled{forms_[kScaled].data(), k};
    return {target_, {ranked, scaled}, {targets, classes_}, rows_, k, classes_, expands_squares_};
  }

  // Both forms of at most kRecipeRows rows, from `cell(row, feature)`.
  void write_forms(size_t count, const auto& cell, std::array<float*, 2> forms) const {
    const size_t k = features_.size();
    double values[kRecipeRows];
    for (const Form form : {kRanked, kScaled}) {
      for (size_t j = 0; j < k; ++j) {
        for (size_t i = 0; i < count; ++i) values[i] = cell(i, j);
        features_[j].apply({values, count}, form);
        for (size_t i = 0; i < count; ++i) forms[form][i * k + j] = float(values[i]);
      }
    }
    target_.soften(forms[kScaled], count * k, forms[kScaled]);
  }

  // Returns the training rows' leave-one-out scores.
  std::vector<Scores> fit_experts(const ExpertData& data, const Workers& workers) {
    const double chance = 0.5 / total_weight(data);
    for (const Feature& feature : features_)
      weights_.push_back(float(std::pow(feature.relevance + chance, 0.25)));
    experts_[0].emplace(kDesigns[0], data, weights_);
    const std::vector<float> slopes = experts_[0]->slopes(data);
    float steepest = 1e-20f;
    for (size_t j = 0; j < slopes.size(); ++j)
      steepest = std::max(steepest, weights_[j] *= slopes[j]);
    for (float& weight : weights_) weight = weight / steepest + 1e-3f;
    workers.for_each(kExperts - 1,
                     [&](size_t e) { experts_[e + 1].emplace(kDesigns[e + 1], data, weights_); });

    std::vector<Scores> scores(data.rows);
    for (size_t e = 0; e < kExperts; ++e) {
      const std::vector<float> left_out = experts_[e]->take_left_out();
      for (size_t i = 0; i < data.rows; ++i)
        std::copy_n(&left_out[i * classes_], classes_, &scores[i][e * kMaxClasses]);
    }
    return scores;
  }

  void learn_gates(const std::vector<Scores>& held_out, std::span<const uint32_t> labels,
                   std::span<const float> weights) {
    HeldOutTerms rows{{}, labels, weights};
    for (const Scores& scores : held_out) {
      for (size_t c = 0; c < classes_; ++c) {
        std::array<float, kExperts> of_class;
        for (size_t e = 0; e < kExperts; ++e) of_class[e] = limited(scores[e * kMaxClasses + c]);
        rows.terms.emplace_back(of_class, shares_[c]);
      }
    }
    own_gates_ = fit_gates(rows, kCostlyExperts);
  }

  // The distance from one expert's scores to `targets`, or to zero, in deviations of the labels.
  float distance(const Scores& scores, size_t expert, const float* targets) const {
    float squares = 0;
    for (size_t c = 0; c < classes_; ++c) {
      const float gap = limited(scores[expert * kMaxClasses + c]) - (targets ? targets[c] : 0);
      squares += gap * gap;
    }
    return std::sqrt(squares) / deviation_;
  }

  void describe_table(const ExpertData& data, const std::vector<Scores>& scores) {
    const auto n = float(total_weight(data));
    const std::span<const float> weights = data.ridge_rows.weights;
    float variance = 0, log_errors[kExperts];
    for (const float share : shares_) variance += share * (1 - share);
    variance = std::max(variance, 1e-3f);
    deviation_ = std::sqrt(variance);
    for (size_t e = 0; e < kExperts; ++e) {
      double squares = 0;
      for (size_t i = 0; i < data.rows; ++i)
        squares += (weights.empty() ? 1 : weights[i]) *
                   std::pow(distance(scores[i], e, data.targets[i]), 2);
      log_errors[e] = float(std::log(squares / n + 0.01));
    }
    common_.log_best_error = std::ranges::min(log_errors);
    for (size_t e = 0; e < kExperts; ++e)
      common_.lags[e] = 2 * std::tanh((log_errors[e] - common_.log_best_error) * std::sqrt(n) / 4);
    common_.log_rows = std::log(std::min(n, 1024.0f) / 200);
    common_.log_features = std::log(std::clamp(float(data.features), 1.0f, 128.0f) / 12);
    common_.log_classes = std::log(float(classes_) / 3);
    common_.log_variance = std::log(2 * variance);
  }

  // `targets` is null for a test row.
  void write_row(const MemberRows& out, size_t index, std::array<const float*, 2> forms,
                 const Scores& scores, const float* targets) const {
    Row shared = common_;
    shared.is_training = targets != nullptr;
    for (size_t e = 0; e < kExperts; ++e) {
      shared.strengths[e] = distance(scores, e, nullptr);
      if (targets) shared.errors[e] = distance(scores, e, targets);
    }
    for (size_t m = 0; m < out.members.size(); ++m) {
      const Member& member = out.members[m];
      Row& row = *reinterpret_cast<Row*>(out.row(m, index, kInputs)) = shared;
      for (size_t j = 0; j < std::min(kDirectFeatures, weights_.size()); ++j)
        row.features[j] = forms[member.alternate ? kScaled : kRanked][j] * weights_[j];
      for (size_t c = 0; c < classes_; ++c) {
        const size_t slot = (c + member.class_shift) % classes_;
        row.shares[slot] = 2 * shares_[c];
        if (targets) row.label[slot] = 2 * targets[c];
        for (size_t e = 0; e < kExperts; ++e)
          row.scores[e][slot] = limited(scores[e * kMaxClasses + c]) / deviation_;
      }
    }
  }

  const cpu::Target& target_ = cpu::select_target();
  bool expands_squares_;
  size_t classes_, rows_ = 0;
  std::vector<float> forms_[2];  // rows × features, by Form
  std::vector<Feature> features_;
  std::vector<ColumnReader> readers_;  // one a feature
  std::vector<float> weights_;         // one a feature
  std::optional<Expert> experts_[kExperts];
  float shares_[kMaxClasses] = {};
  float deviation_ = 1;             // of the one-hot labels
  Row common_ = {};                 // what every row holds
  std::optional<Gates> own_gates_;  // in place of the network's
};

template <const Variant& kVariant>
std::unique_ptr<FittedRecipe> fit(const Sample& sample, const MemberRows& out,
                                  const Workers& workers) {
  return std::make_unique<KernelRidge>(sample, kVariant, out, workers);
}

template <const Variant& kVariant>
std::unique_ptr<FittedRecipe> read(RecordReader& record, const StoredView& view) {
  return std::make_unique<KernelRidge>(record, view, kVariant);
}

}  // namespace

extern const Recipe kHeadStartRecipe{.name = "head-start",
                                     .inputs = kInputs,
                                     .outputs = sizeof(Output) / sizeof(float),
                                     .max_rows = 3072,
                                     .max_columns = 512,
                                     .usual_members = 4,
                                     .shifts_features = false,
                                     .fit = fit<kAllRows>,
                                     .read = read<kAllRows>};

extern const Recipe kTandemRecipe{.name = "tandem",
                                  .capabilities = {.kind = RecipeKind::hybrid},
                                  .inputs = kInputs,
                                  .outputs = sizeof(Output) / sizeof(float),
                                  .max_rows = 3072,
                                  .max_columns = 512,
                                  .context_rows = kFewRows.attended_rows,
                                  .usual_members = 1,
                                  .shifts_features = false,
                                  .fit = fit<kFewRows>,
                                  .read = read<kFewRows>};

}  // namespace pfnrt
