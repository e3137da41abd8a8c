// The published model's preprocessing. A row is 100 features, the label, and 1 for a training row.
#include "recipes/recipe.h"

#include <optional>

#include "recipes/statistics.h"
#include "recipes/yeo_johnson.h"

namespace pfnrt {
namespace {

constexpr size_t kFeatures = 100, kRowWidth = kFeatures + 2;
constexpr float kTemperature = 0.8f;

template <class Function>
std::vector<double> mapped(std::vector<double> values, const Function& function) {
  for (double& value : values) value = function(value);
  return values;
}

// Beyond four deviations of the inliers, a value grows only as its logarithm.
class SoftLimits {
 public:
  explicit SoftLimits(std::vector<double> values) {
    set(Moments(values));
    std::erase_if(values, [this](double value) { return value < low_ || value > high_; });
    set(Moments(values));
  }

  explicit SoftLimits(RecordReader& record)
      : low_(record.value<double>()), high_(record.value<double>()) {}

  void write(RecordWriter& record) const {
    record.value(low_);
    record.value(high_);
  }

  double operator()(double value) const {
    if (value < low_) value = std::max(value, low_ - std::log1p(std::abs(value)));
    if (value > high_) value = std::min(value, high_ + std::log1p(std::abs(value)));
    return value;
  }

 private:
  void set(const Moments& moments) {
    low_ = moments.mean - 4 * moments.deviation;
    high_ = moments.mean + 4 * moments.deviation;
  }

  double low_, high_;
};

// From a z-score to a feature, for plain members or for power members.
class Transform {
 public:
  Transform(const std::vector<double>& scores, bool power) {
    if (power) {
      lambda_ = fit_yeo_johnson(scores);
      const Moments moments(mapped(scores, [this](double z) { return standardised(z); }));
      const auto n = double(std::max<size_t>(moments.count, 1));
      mean_ = moments.mean;
      if (moments.deviation > 0) deviation_ = moments.deviation * std::sqrt((n - 1) / n);
    }
    limits_.emplace(mapped(scores, [this](double z) { return standardised(z); }));
  }

  explicit Transform(RecordReader& record)
      : lambda_(record.optional<double>()),
        mean_(record.value<double>()),
        deviation_(record.value<double>()),
        limits_(std::in_place, record) {}

  void write(RecordWriter& record) const {
    record.optional(lambda_);
    record.value(mean_);
    record.value(deviation_);
    limits_->write(record);
  }

  double operator()(double score) const {
    return std::isnan(score) ? 0 : (*limits_)(standardised(score));
  }

 private:
  double standardised(double score) const {
    if (!lambda_) return score;
    return std::clamp((yeo_johnson(score, *lambda_) - mean_) / deviation_, -3e38, 3e38);
  }

  std::optional<double> lambda_;
  double mean_ = 0, deviation_ = 1;
  std::optional<SoftLimits> limits_;
};

class Paper : public FittedRecipe {
 public:
  Paper(const Sample& sample, const MemberRows& out, const Workers& workers)
      : classes_(sample.classes) {
    for (const SampleColumn& column : sample.columns)
      features_.push_back({column.reader, ZScore(Moments(column.values), 1e-6), {}});
    workers.for_each(features_.size(), [&](size_t j) {
      const auto scores = mapped(sample.columns[j].values, features_[j].score);
      for (const Member& member : out.members) {
        auto& transform = features_[j].transforms[member.alternate];
        if (!transform) transform.emplace(scores, member.alternate);
      }
    });
    workers.for_ranges(sample.labels.size(), 1, kRecipeRows, [&](size_t first, size_t count) {
      for (size_t i = first; i < first + count; ++i) {
        write_row(out, i, [&](size_t j) { return sample.columns[j].values[i]; });
        for (size_t m = 0; m < out.members.size(); ++m) {
          float* row = out.row(m, i, kRowWidth);
          row[kFeatures] = float((sample.labels[i] + out.members[m].class_shift) % classes_);
          row[kFeatures + 1] = 1;
        }
      }
    });
  }

  Paper(RecordReader& record, const StoredView& view) : classes_(view.scores) {
    for (auto left = record.value<uint64_t>(); left > 0; --left) {
      features_.push_back({ColumnReader(record, view.slots), ZScore(record), {}});
      for (auto& transform : features_.back().transforms)
        if (record.value<uint8_t>()) transform.emplace(record);
    }
    require(features_.size() <= kFeatures, "a view has too many columns");
    for (const Member& member : view.members) {
      const auto serves = [&](const Feature& f) {
        return f.transforms[member.alternate].has_value();
      };
      require(member.feature_shift < features_.size() && std::ranges::all_of(features_, serves),
              "a member is wrong");
    }
  }

  void write(RecordWriter& record) const override {
    record.value<uint64_t>(features_.size());
    for (const Feature& feature : features_) {
      feature.reader.write(record);
      feature.score.write(record);
      for (const auto& transform : feature.transforms) {
        record.value<uint8_t>(transform.has_value());
        if (transform) transform->write(record);
      }
    }
  }

  void test_rows(const Table& table, const float*, const MemberRows& out) const override {
    for (size_t i = 0; i < table.rows; ++i)
      write_row(out, i, [&](size_t j) { return features_[j].reader(table, i); });
  }

  void scores(const Member& member, const float*, const float* outputs, float* out) const override {
    for (size_t c = 0; c < classes_; ++c)
      out[c] = outputs[(c + member.class_shift) % classes_] / kTemperature;
  }

 private:
  struct Feature {
    ColumnReader reader;
    ZScore score;
    std::optional<Transform> transforms[2];  // by Member::alternate; only those in use
  };

  template <class Cell>
  void write_row(const MemberRows& out, size_t index, const Cell& cell) const {
    const size_t k = features_.size();
    const double scale = double(kFeatures) / double(k);
    float values[2][kFeatures];
    for (size_t j = 0; j < k; ++j) {
      const double score = features_[j].score(cell(j));
      for (const int power : {0, 1})
        if (const auto& transform = features_[j].transforms[power])
          values[power][j] = float((*transform)(score)*scale);
    }
    for (size_t m = 0; m < out.members.size(); ++m) {
      const float* from = values[out.members[m].alternate];
      float* row = out.row(m, index, kRowWidth);
      std::rotate_copy(from, from + out.members[m].feature_shift, from + k, row);
      std::fill(row + k, row + kRowWidth, 0.0f);
    }
  }

  size_t classes_;
  std::vector<Feature> features_;
};

std::unique_ptr<FittedRecipe> fit(const Sample& sample, const MemberRows& out,
                                  const Workers& workers) {
  return std::make_unique<Paper>(sample, out, workers);
}

std::unique_ptr<FittedRecipe> read_member(RecordReader& record, const StoredView& view) {
  return std::make_unique<Paper>(record, view);
}

}  // namespace

extern const Recipe kPaperRecipe{.name = "paper",
                                 .inputs = kRowWidth,
                                 .outputs = kMaxClasses,
                                 .max_rows = 5000,
                                 .max_columns = kFeatures,
                                 .usual_members = 4,
                                 .shifts_features = true,
                                 .fit = fit,
                                 .read = read_member};

}  // namespace pfnrt
