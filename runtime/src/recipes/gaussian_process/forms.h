// A regression's features, in each of the forms that its experts read.
#pragma once

#include "cpu/dispatch.h"
#include "cpu/matrix.h"
#include "recipes/kernel_ridge/features.h"

namespace pfnrt {

// Some rows' features. `plain` forms are linear in the cells, and the others have softened tails.
struct Forms {
  static constexpr size_t kCount = 6;

  // `memory` holds kCount × rows × features floats.
  Forms(float* memory, size_t rows, size_t features)
      : ranked{memory, features},
        scaled(ranked.from(rows)),
        plain(scaled.from(rows)),
        logged(plain.from(rows)),
        whitened(logged.from(rows)),
        plain_whitened(whitened.from(rows)) {}

  cpu::Rows ranked, scaled, plain;
  cpu::Rows logged;                    // logarithms where the column is skewed
  cpu::Rows whitened, plain_whitened;  // each feature less what the earlier ones say of it
};

class FormMaker {
 public:
  FormMaker(const Sample& sample, const Workers& workers);
  FormMaker(RecordReader& record, size_t slots);
  void write(RecordWriter& record) const;

  size_t features() const { return features_.size(); }
  size_t whitened_features() const;

  // Falling. Known only after fitting.
  std::vector<float> relevance() const;

  // Both write all forms: of the training rows, or of at most kRecipeRows of a table.
  void learn(const Sample& sample, const Forms& out);
  void apply(const Table& table, const Forms& out) const;

  // How far a row lies beyond the training range of the features that matter, roughly in
  // deviations of the target.
  struct Excess {
    float of_any = 0;
    float of_trends = 0;  // those whose values stop short, as times do, and do not thin out
  };
  Excess excess(const float* plain) const;

 private:
  // Of one feature's z-scores.
  struct Shape {
    float lowest, highest;
    float excess_weight;  // see excess()
    // Unless `knee` is zero, the logged form is log(1 + (z - lowest) / knee), centred and scaled.
    float knee, log_centre, log_factor;

    float logged(float plain) const;
    void fields(auto& record) {
      record(lowest, highest, excess_weight, knee, log_centre, log_factor);
    }
  };

  void write_basic_forms(size_t first, size_t count, const auto& cell, const Forms& out) const;
  void write_derived_forms(size_t count, const Forms& out) const;
  void learn_shape(size_t feature, cpu::ConstRows plain, size_t rows);
  void learn_whitening(cpu::ConstRows plain, size_t rows);
  void pack_whitening();

  const cpu::Target& target_ = cpu::select_target();
  std::vector<Feature> features_;
  std::vector<ColumnReader> readers_;  // one a feature
  std::vector<Shape> shapes_;          // one a feature
  std::vector<float> whitening_;       // square and upper triangular
  cpu::Matrix packed_whitening_;
  // Fits of format 2 have ranks that jump at each training value.
  bool interpolates_ranks_ = true;
};

}  // namespace pfnrt
