#include "fit/predictor.h"

#include <algorithm>
#include <numeric>

#include "cpu/buffer.h"
#include "cpu/target.h"
#include "size_limits.h"

namespace pfnrt {
namespace {

constexpr size_t kChunkCells = 1 << 20;  // 8 MB of features
constexpr size_t kChunkRows = 1 << 14;
// Rows are read and scored in blocks that stay in cache. Fewer than a grain are not worth a thread.
constexpr size_t kBlockGrain = 4 * cpu::kRowGrain, kBlockRows = 8 * kBlockGrain;

// One chunk's intermediate results.
struct Workspace {
  cpu::Buffer<double> features;
  cpu::Buffer<float> part_scores, network_scores, row_scores;
};
thread_local Workspace workspace;

std::unique_ptr<Monitor> monitor_of(const Fit& fit) {
  if (!fit.summary) return nullptr;
  return std::make_unique<Monitor>(fit.schema, *fit.summary, fit.decision.positive);
}

// Answering a row costs a network about as much as fitting to it did. A hybrid fit has other costs.
size_t rows_to_answer(const Fit& fit, size_t rows) {
  constexpr size_t kFewest = 16, kMost = 1024;
  if (!fit.context) return std::min(rows, kMost);
  const size_t one_in = fit.context->recipe().capabilities.kind == RecipeKind::hybrid ? 8 : 16;
  return std::min(rows, std::clamp(rows / one_in, kFewest, kMost));
}

// Kish's effective sample size, as a fraction of the rows.
double efficiency(std::span<const double> weights) {
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  const double squares = std::inner_product(weights.begin(), weights.end(), weights.begin(), 0.0);
  return squares > 0 ? total * total / squares / double(weights.size()) : 1;
}

// No check of a file's single values could rule out every overflow among them.
void require_finite(const auto* answers, size_t count) {
  if (!std::all_of(answers, answers + count, [](auto answer) { return std::isfinite(answer); }))
    fail<DamagedFile>("An answer is not a finite number: the fit's file is damaged, or its ",
                      "precision is too narrow for it");
}

}  // namespace

Predictor::Predictor(std::shared_ptr<const Fit> fit, std::shared_ptr<Engine> engine,
                     Workers workers, const Report& report)
    : fit_(std::move(fit)),
      engine_(std::move(engine)),
      workers_(workers),
      monitor_(monitor_of(*fit_)) {
  if (fit_->context) fit_->context->encode(*engine_, fit_->encoding, workers_, report);
}

Predictor::Predictor(const Predictor& running, std::shared_ptr<const Fit> fit)
    : fit_(std::move(fit)),
      engine_(running.engine_),
      workers_(running.workers_),
      monitor_(monitor_of(*fit_)) {}

Predictor Predictor::with_fit(std::shared_ptr<const Fit> fit) const {
  if (fit->context != fit_->context) fail("The engine has encoded another context");
  return Predictor(*this, std::move(fit));
}

Predictor Predictor::summarised(const Table& features, std::optional<size_t> groups,
                                std::span<const double> weights) const {
  if (features.rows == 0) fail("A summary needs some rows");
  if (!weights.empty() && weights.size() != features.rows) fail("Each row needs a weight");
  const auto draw = [&](size_t count) {
    return weights.empty() ? spread_rows(features.rows, count) : weighted_rows(weights, count);
  };
  std::vector<double> cells;
  const auto sample = draw(rows_to_answer(*fit_, features.rows));
  for (const uint32_t row : sample)
    for (size_t slot = 0; slot < features.columns; ++slot) cells.push_back(features.at(row, slot));
  const CodedInput input(fit_->schema, {cells.data(), sample.size(), features.columns});
  const size_t outputs = std::max<size_t>(fit_->task.classes.size(), 1);
  std::vector<double> answers(sample.size() * outputs);
  if (fit_->task.is_regression()) {
    regress(input, {}, answers.data(), Rows::probed);
  } else {
    std::vector<float> found(answers.size());
    probabilities(input, found.data(), Rows::probed);
    std::ranges::copy(found, answers.begin());
  }
  auto fit = std::make_shared<Fit>(*fit_);
  const size_t sources = std::min(groups.value_or(features.rows), features.rows);
  const size_t independent = std::max<size_t>(size_t(double(sources) * efficiency(weights)), 1);
  fit->summary = std::make_shared<Summary>(
      Summary::of(fit->schema, features, draw(features.rows), independent, answers, outputs));
  return with_fit(std::move(fit));
}

Monitor& Predictor::required_monitor() const {
  if (!monitor_)
    fail(
        "This fit has no summary of its training rows, since an earlier release made it. To watch "
        "for drift, fit or compile it again");
  return *monitor_;
}

void Predictor::save(const std::filesystem::path& path, std::optional<std::string> link) const {
  fit_->save(path, link, engine_ ? engine_->encoding() : Encoding());
}

template <class Value, class Answer>
void Predictor::run(const Input& input, Rows rows, Value* out, size_t stride,
                    const Answer& answer) const {
  const Fit& fit = *fit_;
  const size_t slots = fit.schema.width(), width = fit.task.width();
  const size_t most = fit.context ? fit.context->chunk_rows() : kChunkRows;
  const size_t chunk = std::min(input.rows, std::clamp<size_t>(kChunkCells / slots, 1, most));
  const size_t outputs = fit.part ? fit.part->outputs() : 0;
  double* const features = workspace.features.reserve(chunk * slots);
  float* const of_part = workspace.part_scores.reserve(chunk * outputs);
  float* const of_network = workspace.network_scores.reserve(fit.context ? chunk * width : 0);
  const bool hints = fit.part_gives_hints();
  const bool is_mean_alone = fit.task.is_regression() && stride == 1;
  Monitor* const monitor = rows == Rows::served ? monitor_.get() : nullptr;

  for (size_t start = 0; start < input.rows; start += chunk) {
    const Table table{features, std::min(chunk, input.rows - start), slots};
    const auto prepare = [&](size_t first, size_t count) {
      input.read(start + first, count, features + first * slots);
      if (fit.part)
        fit.part->score(table.slice(first, count), of_part + first * outputs, Workers::serial());
    };
    const auto finish = [&](size_t first, size_t count) {
      float* const scores = workspace.row_scores.reserve(width);  // of the thread that runs this
      for (size_t i = first; i < first + count; ++i) {
        fit.mix.apply(fit.context ? of_network + i * width : nullptr,
                      fit.part && !hints ? of_part + i * width : nullptr, scores);
        fit.mix.allow_for_gaps(fit.task, features + i * slots, scores);
        fit.task.widen_forecast(features + i * slots, scores);
        answer(scores, out + (start + i) * stride);
      }
      if (monitor)
        monitor->count(features + first * slots, count, out + (start + first) * stride, stride);
    };
    const auto in_blocks = [&](const auto& step) {
      if (table.rows <= kBlockGrain) return step(0, table.rows);
      workers_.for_ranges(table.rows, kBlockGrain, kBlockRows, step);
    };
    if (fit.context) {
      in_blocks(prepare);
      const auto score = is_mean_alone ? &Context::score_means : &Context::score;
      (*fit.context.*score)(*engine_, table, hints ? of_part : nullptr, of_network, workers_);
      in_blocks(finish);
    } else {
      in_blocks([&](size_t first, size_t count) {
        prepare(first, count);
        finish(first, count);
      });
    }
  }
  if (monitor) monitor->end_call();
}

void Predictor::embed(const Input& input, float* out) const {
  const Fit& fit = *fit_;
  const size_t slots = fit.schema.width(), width = fit.context->model()->architecture->width();
  const size_t chunk = std::clamp<size_t>(kChunkCells / slots, 1, fit.context->chunk_rows());
  double* const features = workspace.features.reserve(chunk * slots);
  float* const hints = fit.part_gives_hints() ? workspace.part_scores.reserve(chunk) : nullptr;
  for (size_t start = 0; start < input.rows; start += chunk) {
    const Table table{features, std::min(chunk, input.rows - start), slots};
    input.read(start, table.rows, features);
    if (hints) fit.part->score(table, hints, workers_);
    fit.context->embed(*engine_, table, hints, out + start * width, workers_);
  }
}

void Predictor::scores(const Input& input, float* out) const {
  const size_t width = fit_->task.width();
  run(input, Rows::probed, out, width,
      [&](const float* found, float* answers) { std::copy_n(found, width, answers); });
}

void Predictor::probabilities(const Input& input, float* out, Rows rows) const {
  const Task& task = fit_->task;
  if (task.is_regression()) fail("A regression has no probabilities: ask for values or quantiles");
  run(input, rows, out, task.classes.size(), [&](const float* found, float* answers) {
    task.probabilities(found, answers);
    require_finite(answers, task.classes.size());
  });
}

void Predictor::regress(const Input& input, std::span<const double> levels, double* out,
                        Rows rows) const {
  const Task& task = fit_->task;
  if (!task.is_regression()) fail("A classifier has no values or quantiles: ask for probabilities");
  if (!task.has_quantiles && !levels.empty())
    fail("This fit has no quantiles, since the model that it was compiled from had none");
  for (const double level : levels)
    if (!(level > 0 && level < 1)) fail("A quantile lies between 0 and 1, unlike ", level);
  run(input, rows, out, 1 + levels.size(), [&](const float* found, double* answers) {
    answers[0] = task.mean(found);
    if (!levels.empty()) task.quantiles(found, levels, answers + 1);
    require_finite(answers, 1 + levels.size());
  });
}

}  // namespace pfnrt
