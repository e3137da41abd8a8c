// A fit, running on an engine.
#pragma once

#include "engine.h"
#include "fit.h"

namespace pfnrt {

enum class Scale { probabilities, logits };

class Predictor {
 public:
  // Fits the recipe to each view, and has the engine encode the training rows.
  Predictor(std::shared_ptr<const Fit> fit, std::shared_ptr<Engine> engine, Workers workers);

  const Fit& fit() const { return *fit_; }

  // out: rows × classes. Safe for many callers. Working memory does not grow with the rows.
  void predict(const Table& table, float* out, Scale scale = Scale::probabilities) const;

 private:
  struct FittedView {
    std::span<const Member> members;
    size_t first_member = 0;
    std::unique_ptr<FittedRecipe> recipe;
    // For each label: what undoes the sample's tilt towards rare classes, and the class that the
    // label stands for, unless it pools several.
    std::vector<float> offsets;
    std::vector<size_t> classes;
  };
  static constexpr size_t kPooled = -1;

  void map_labels(const View& view, const Sample& sample, FittedView& fitted) const;
  void predict_chunk(const Table& table, float* out) const;
  void average(const float* inputs, const float* outputs, size_t rows, float* out) const;

  const std::shared_ptr<const Fit> fit_;
  const std::shared_ptr<Engine> engine_;
  const Workers workers_;
  const Sizes sizes_;
  const size_t members_, classes_;
  std::vector<FittedView> views_;
  std::vector<float> votes_;  // how many members score each class
};

}  // namespace pfnrt
