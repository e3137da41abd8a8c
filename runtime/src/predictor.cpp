#include "predictor.h"

#include <algorithm>

#include "cpu/buffer.h"
#include "error.h"

namespace pfnrt {
namespace {

// Rows of all members in one query: enough to fill a GPU, and 30 MB at most.
constexpr size_t kChunkRows = 1 << 16;
constexpr size_t kChunkRowsAMember = 2048;

float log_sum_exp(std::span<const float> values) {
  const float largest = std::ranges::max(values);
  float total = 0;
  for (const float value : values) total += std::exp(value - largest);
  return largest + std::log(total);
}

void softmax(std::span<float> values) {
  const float largest = std::ranges::max(values);
  double total = 0;
  for (float& value : values) total += value = std::exp(value - largest);
  for (float& value : values) value = float(value / total);
}

}  // namespace

Predictor::Predictor(std::shared_ptr<const Fit> fit, std::shared_ptr<Engine> engine,
                     Workers workers)
    : fit_(std::move(fit)),
      engine_(std::move(engine)),
      workers_(workers),
      sizes_(fit_->model->sizes),
      members_(fit_->member_count()),
      classes_(fit_->class_counts.size()),
      views_(fit_->views.size()),
      votes_(classes_) {
  if (views_.empty()) return;
  for (size_t v = 1; v < views_.size(); ++v)
    views_[v].first_member = views_[v - 1].first_member + fit_->views[v - 1].members.size();

  const size_t rows = fit_->views[0].rows.size(), stride = rows * sizes_.inputs;
  const cpu::Buffer<float> inputs(members_ * stride);
  const auto fit_view = [&](size_t v) {
    const View& view = fit_->views[v];
    const Sample sample = fit_->sample(view);
    FittedView& fitted = views_[v];
    fitted.members = view.members;
    const MemberRows out{inputs.data() + fitted.first_member * stride, stride, view.members};
    fitted.recipe = fit_->model->recipe.fit(sample, out, workers_);
    map_labels(view, sample, fitted);
  };
  // The threads take a view each while there are enough, and then work on the rest together.
  const size_t apart = views_.size() - views_.size() % workers_.threads();
  workers_.for_each(apart, fit_view);
  for (size_t v = apart; v < views_.size(); ++v) fit_view(v);

  for (const FittedView& view : views_)
    for (const size_t c : view.classes)
      if (c != kPooled) votes_[c] += float(view.members.size());
  if (std::ranges::min(votes_) == 0) fail<DamagedFile>("The file is damaged: a class has no view");
  engine_->encode(inputs.data(), members_, rows, workers_);
}

void Predictor::map_labels(const View& view, const Sample& sample, FittedView& fitted) const {
  std::vector<double> totals(sample.classes), sampled(sample.classes);
  fitted.classes.resize(sample.classes);
  for (size_t c = 0; c < classes_; ++c) {
    const size_t label = view.groups[c];
    fitted.classes[label] = totals[label] > 0 ? kPooled : c;
    totals[label] += double(fit_->class_counts[c]);
  }
  for (const uint32_t label : sample.labels) sampled[label] += 1;
  for (size_t label = 0; label < sample.classes; ++label)
    fitted.offsets.push_back(float(std::log(totals[label] / sampled[label])));
}

// One row's mean logits. `inputs` and `outputs` point at its place among the first member's `rows`.
void Predictor::average(const float* inputs, const float* outputs, size_t rows, float* out) const {
  std::fill_n(out, classes_, 0.0f);
  for (const FittedView& view : views_) {
    const size_t labels = view.classes.size();
    for (const Member& member : view.members) {
      float logits[kMaxClasses];
      view.recipe->logits(member, inputs, outputs, logits);
      for (size_t label = 0; label < labels; ++label) logits[label] += view.offsets[label];
      // Views of different classes are comparable only as log-probabilities.
      const float norm = labels < classes_ ? log_sum_exp({logits, labels}) : 0;
      for (size_t label = 0; label < labels; ++label)
        if (view.classes[label] != kPooled) out[view.classes[label]] += logits[label] - norm;
      inputs += rows * sizes_.inputs;
      outputs += rows * sizes_.outputs;
    }
  }
  for (size_t c = 0; c < classes_; ++c) out[c] /= votes_[c];
}

void Predictor::predict_chunk(const Table& table, float* out) const {
  thread_local cpu::Buffer<float> input_memory, output_memory;
  const size_t stride = table.rows * sizes_.inputs;
  float* const inputs = input_memory.reserve(members_ * stride);
  float* const outputs = output_memory.reserve(members_ * table.rows * sizes_.outputs);
  workers_.for_ranges(table.rows, cpu::kRowGrain, kRecipeRows, [&](size_t first, size_t count) {
    for (const FittedView& view : views_) {
      float* const rows = inputs + view.first_member * stride + first * sizes_.inputs;
      view.recipe->test_rows(table.slice(first, count), {rows, stride, view.members});
    }
  });
  engine_->query(inputs, table.rows, outputs, workers_);
  workers_.for_ranges(table.rows, 64, 1024, [&](size_t first, size_t count) {
    for (size_t i = first; i < first + count; ++i)
      average(inputs + i * sizes_.inputs, outputs + i * sizes_.outputs, table.rows,
              out + i * classes_);
  });
}

void Predictor::predict(const Table& table, float* out, Scale scale) const {
  if (table.columns != fit_->schema.columns.size())
    fail("The table has ", table.columns, " columns, but the fit had ",
         fit_->schema.columns.size());
  if (views_.empty()) {
    for (size_t i = 0; i < table.rows * classes_; ++i)
      out[i] = std::log(float(fit_->class_counts[i % classes_]));
  } else {
    const size_t chunk = std::clamp<size_t>(kChunkRows / members_, 1, kChunkRowsAMember);
    for (size_t first = 0; first < table.rows; first += chunk)
      predict_chunk(table.slice(first, std::min(chunk, table.rows - first)),
                    out + first * classes_);
  }
  if (scale == Scale::logits) return;
  for (size_t i = 0; i < table.rows; ++i) softmax({out + i * classes_, classes_});
}

}  // namespace pfnrt
