// A fit that runs.
#pragma once

#include "drift/monitor.h"
#include "fit/fit.h"
#include "schema/input.h"

namespace pfnrt {

// Whether rows count towards drift. Those that are made up to examine a fit do not.
enum class Rows { served, probed };

// Any number of threads may ask at once. Working memory does not grow with the rows.
class Predictor {
 public:
  // Has the engine encode the fit's context. A fit that has none needs no engine.
  Predictor(
      std::shared_ptr<const Fit> fit, std::shared_ptr<Engine> engine, Workers workers,
      const Report& report = [](double) {});

  // A twin that shares the engine, and has counted no rows. `fit` must have the same context.
  Predictor with_fit(std::shared_ptr<const Fit> fit) const;
  // A twin whose fit has a summary of these rows. They are in `groups`, or each in its own.
  // `weights` has one for each row, or none.
  Predictor summarised(const Table& features, std::optional<size_t> groups = {},
                       std::span<const double> weights = {}) const;

  const Fit& fit() const { return *fit_; }
  const std::shared_ptr<const Fit>& shared_fit() const { return fit_; }
  const Engine& engine() const { return *engine_; }  // the fit must have a network
  const Workers& workers() const { return workers_; }
  Monitor* monitor() const { return monitor_.get(); }  // null if the fit has no summary
  Monitor& required_monitor() const;

  void scores(const Input& input, float* out) const;  // rows × the task's width
  void probabilities(const Input& input, float* out,
                     Rows rows = Rows::served) const;  // rows × classes
  // rows × (1 + levels): the mean, and then each quantile.
  void regress(const Input& input, std::span<const double> levels, double* out,
               Rows rows = Rows::served) const;
  // rows × the width of the network, which the fit must have.
  void embed(const Input& input, float* out) const;

  // With the engine's encoding of the context, if it offers one. See Fit::save for `link`.
  void save(const std::filesystem::path& path, std::optional<std::string> link = {}) const;

 private:
  Predictor(const Predictor& running, std::shared_ptr<const Fit> fit);

  // Calls answer(a row's scores, its `stride` values in `out`) once for each row, from any thread.
  template <class Value, class Answer>
  void run(const Input& input, Rows rows, Value* out, size_t stride, const Answer& answer) const;

  std::shared_ptr<const Fit> fit_;
  std::shared_ptr<Engine> engine_;
  Workers workers_;
  std::unique_ptr<Monitor> monitor_;
};

}  // namespace pfnrt
