// The published model's preprocessing. A row is 100 features, the label, and 1 for a training row.
#include "recipes/recipe.h"

#include "recipes/column_transform.h"

namespace pfnrt {
namespace {

constexpr size_t kFeatures = 100, kRowWidth = kFeatures + 2;
constexpr float kTemperature = 0.8f;

class Paper : public FittedRecipe {
 public:
  Paper(const Sample& sample, const MemberRows& out, const Workers& workers)
      : classes_(sample.classes) {
    for (const SampleColumn& column : sample.columns)
      features_.push_back({column.reader, ZScore(Moments(column.values), 1e-6), {}});
    workers.for_each(features_.size(), [&](size_t j) {
      std::vector<double> scores = sample.columns[j].values;
      for (double& value : scores) value = features_[j].score(value);
      features_[j].transforms = {scores, out.members, {kFloat32Lambdas}};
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
    for (auto left = record.value<uint64_t>(); left > 0; --left)
      features_.push_back(
          {ColumnReader(record, view.slots), ZScore(record), record.value<ColumnTransforms>()});
    require(features_.size() <= kFeatures, "a view has too many columns");
    for (const Member& member : view.members) {
      const auto serves = [&](const Feature& f) { return f.transforms.serves(member); };
      require(member.feature_shift < features_.size() && std::ranges::all_of(features_, serves),
              "a member is wrong");
    }
  }

  void write(RecordWriter& record) const override { record.array(features_); }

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
    ColumnTransforms transforms;

    void write(RecordWriter& record) const { record(reader, score, transforms); }
  };

  template <class Cell>
  void write_row(const MemberRows& out, size_t index, const Cell& cell) const {
    const size_t k = features_.size();
    const double scale = double(kFeatures) / double(k);
    float values[2][kFeatures];
    for (size_t j = 0; j < k; ++j) {
      const double score = features_[j].score(cell(j));
      for (const int power : {0, 1})
        values[power][j] = float(features_[j].transforms.apply(power, score) * scale);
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
