// A fit that runs.
#pragma once

#include "fit/fit.h"
#include "schema/input.h"

namespace pfnrt {

// Any number of threads may ask at once. Working memory does not grow with the rows.
class Predictor {
 public:
  // Has the engine encode the fit's context. A fit that has none needs no engine.
  Predictor(
      std::shared_ptr<const Fit> fit, std::shared_ptr<Engine> engine, Workers workers,
      const Report& report = [](double) {});

  const Fit& fit() const { return *fit_; }

  void scores(const Input& input, float* out) const;         // rows × the task's width
  void probabilities(const Input& input, float* out) const;  // rows × classes
  // rows × (1 + levels): the mean, and then each quantile.
  void regress(const Input& input, std::span<const double> levels, double* out) const;
  // rows × the width of the network, which the fit must have.
  void embed(const Input& input, float* out) const;

  // With the engine's encoding of the context, if it offers one. See Storage for `link`.
  void save(const std::filesystem::path& path, std::optional<std::string> link = {}) const;

 private:
  // Calls answer(row, its scores) once for each row, from any thread.
  template <class Answer>
  void run(const Input& input, const Answer& answer) const;

  const std::shared_ptr<const Fit> fit_;
  const std::shared_ptr<Engine> engine_;
  const Workers workers_;
};

}  // namespace pfnrt
