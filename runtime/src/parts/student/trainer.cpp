#include "parts/student/trainer.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cpu/dispatch.h"

namespace pfnrt::student {
namespace {

void check(const std::vector<Lookup>& lookups, const Table& features, size_t targets,
           const Plan& plan) {
  const auto is_sound = [&](const Lookup& lookup) {
    return lookup.is_sound() && lookup.slot < features.columns;
  };
  if (!std::ranges::all_of(lookups, is_sound)) fail("A lookup does not suit the features");
  if (features.rows == 0 || targets == 0 || targets % features.rows != 0)
    fail("Each row of features needs the same number of targets");
  if (plan.width == 0 || plan.width > kMostWidth || plan.width % cpu::kColumnGrain != 0 ||
      plan.hidden_layers == 0 || plan.hidden_layers > kMostLayers || plan.batch == 0 ||
      plan.batch % Trainer::kShardRows != 0)
    fail("A student of this shape cannot be trained");
  const bool is_monotone = !plan.directions.empty();
  if (plan.directions.size() != is_monotone * lookups.size() ||
      plan.output_signs.size() != is_monotone * targets / features.rows)
    fail("A monotone student needs a direction for each lookup, and a sign for each output");
  for (size_t j = 0; j < plan.directions.size(); ++j)
    if (plan.directions[j] != 0 && lookups[j].rows() < 3) fail("A monotone lookup needs two rows");
}

void find_slopes(Loss loss, const float* scores, const float* targets, size_t count, float* out) {
  if (loss == Loss::huber) {
    // Huber's limit, so that a few far targets cannot drown the rest.
    for (size_t c = 0; c < count; ++c) out[c] = std::clamp(scores[c] - targets[c], -0.5f, 0.5f);
    return;
  }
  const float largest = *std::max_element(scores, scores + count);
  float total = 0;
  for (size_t c = 0; c < count; ++c)
    total += out[c] = std::exp(std::max(scores[c] - largest, -30.0f));
  for (size_t c = 0; c < count; ++c) out[c] = out[c] / total - targets[c];
}

}  // namespace

Trainer::Trainer(std::vector<Lookup> lookups, const Table& features, std::vector<float> targets,
                 Loss loss, const Plan& plan)
    : lookups_(std::move(lookups)),
      targets_(std::move(targets)),
      loss_(loss),
      plan_(plan),
      target_(cpu::select_target()),
      random_(plan.seed),
      order_(features.rows),
      batch_(plan.batch),
      bias_(plan.width, 0.3f, random_),
      batch_blends_(lookups_.size() * plan.batch) {
  check(lookups_, features, targets_.size(), plan);
  outputs_ = targets_.size() / features.rows;
  std::iota(order_.begin(), order_.end(), 0);
  add_embeddings(features);
  const size_t width = plan.width;
  const std::vector<float> hidden_signs = unit_signs(plan.directions.empty() ? 0 : width);
  for (size_t l = 1; l < plan.hidden_layers; ++l)
    layers_.emplace_back(target_, width, width, hidden_signs, 1 / std::sqrt(float(width)), random_);
  layers_.emplace_back(target_, width, outputs_, plan.output_signs, 0.1f / std::sqrt(float(width)),
                       random_);
  for (size_t l = 0; l <= layers_.size(); ++l) {
    values_.emplace_back(plan.batch * std::max(width, outputs_));
    slopes_.emplace_back(plan.batch * std::max(width, outputs_));
  }
}

void Trainer::add_embeddings(const Table& features) {
  constexpr size_t kBlockRows = 256;
  const size_t count = lookups_.size(), width = plan_.width;
  first_rows_ = {0};
  for (const Lookup& lookup : lookups_) first_rows_.push_back(first_rows_.back() + lookup.rows());
  blends_.resize(features.rows * count);
  for (size_t first = 0; first < features.rows; first += kBlockRows) {
    const Table block = features.slice(first, std::min(kBlockRows, features.rows - first));
    for (size_t j = 0; j < count; ++j)
      lookups_[j].locate(block, first_rows_[j], {&blends_[first * count + j], count});
  }

  const size_t rows = first_rows_.back() + 1;  // blends also read the row after the last
  std::vector<float> visits(rows);
  for (const cpu::Blend& blend : blends_) {
    visits[blend.row] += 1 - blend.next;
    visits[blend.row + 1] += blend.next;
  }
  std::fill_n(table_.reserve(rows * width), rows * width, 0.0f);
  for (size_t j = 0; j < count; ++j) {
    std::vector<float> own(&visits[first_rows_[j]], &visits[first_rows_[j + 1]]);
    const float direction = plan_.directions.empty() ? 0 : plan_.directions[j];
    embeddings_.emplace_back(lookups_[j], direction, std::move(own), width,
                             0.5f / std::sqrt(float(count)), random_);
    embeddings_[j].write_rows(table_.data() + first_rows_[j] * width);
  }
}

void Trainer::draw_batch() {
  for (uint32_t& example : batch_) {
    if (drawn_ % order_.size() == 0) shuffle(order_, random_);
    example = order_[drawn_++ % order_.size()];
  }
}

// Forward and back for one shard of the batch.
void Trainer::propagate(size_t first) {
  const size_t width = plan_.width, count = lookups_.size(), depth = layers_.size();
  const auto shard = [&](const std::vector<cpu::Buffer<float>>& buffers, size_t l) {
    return buffers[l].data() + first * (l == depth ? outputs_ : width);
  };
  for (size_t i = first; i < first + kShardRows; ++i) {
    __builtin_prefetch(&targets_[batch_[i] * outputs_]);
    for (size_t j = 0; j < count; j += 4) __builtin_prefetch(&blends_[batch_[i] * count + j]);
  }
  for (size_t i = first; i < first + kShardRows; ++i) {
    const cpu::Blend* const blends = blends_.data() + batch_[i] * count;
    target_.blend_rows(table_.data(), width, blends, count, bias_.values.data(),
                       values_[0].data() + i * width);
    for (size_t j = 0; j < count; ++j)
      batch_blends_[j * plan_.batch + i] = {blends[j].row - first_rows_[j], blends[j].next};
  }
  for (size_t l = 0; l < depth; ++l) {
    float* const out = shard(values_, l + 1);
    layers_[l].forward(shard(values_, l), kShardRows, out);
    if (l + 1 == depth) break;
    for (size_t i = 0; i < kShardRows * width; ++i) out[i] = std::max(out[i], 0.0f);
  }
  for (size_t i = first; i < first + kShardRows; ++i)
    find_slopes(loss_, values_[depth].data() + i * outputs_, &targets_[batch_[i] * outputs_],
                outputs_, slopes_[depth].data() + i * outputs_);
  for (size_t l = depth; l-- > 0;) {
    const float* const values = shard(values_, l);
    float* const slopes = shard(slopes_, l);
    layers_[l].backward(shard(slopes_, l + 1), kShardRows, slopes);
    for (size_t i = 0; i < kShardRows * width; ++i) slopes[i] *= float(values[i] > 0);
  }
}

// The pieces are the layers, which take longest, then the embeddings, and last the first bias.
void Trainer::learn(size_t piece, Step step) {
  const size_t batch = plan_.batch;
  if (piece < layers_.size())
    return layers_[piece].learn(values_[piece].data(), slopes_[piece + 1].data(), batch, step);
  const size_t j = piece - layers_.size();
  if (j == embeddings_.size()) return learn_bias(bias_, slopes_[0].data(), batch, step);
  embeddings_[j].learn(target_, slopes_[0].data(), {&batch_blends_[j * batch], batch}, step);
  embeddings_[j].write_rows(table_.data() + first_rows_[j] * plan_.width);
}

void Trainer::advance(size_t steps, const Workers& workers) {
  for (; steps > 0 && taken_ < plan_.steps; --steps, ++taken_) {
    draw_batch();
    workers.for_each(plan_.batch / kShardRows, [&](size_t i) { propagate(i * kShardRows); });
    const Step step = Step::at(taken_, plan_.steps);
    workers.for_each(layers_.size() + embeddings_.size() + 1, [&](size_t i) { learn(i, step); });
  }
}

Weights Trainer::weights(std::span<const float> scales, std::span<const float> shifts) const {
  if (scales.size() != outputs_ || shifts.size() != outputs_)
    fail("Each output needs a scale and a shift");
  const float* const table = table_.data();
  Weights exact{lookups_, {table, table + first_rows_.back() * plan_.width}, bias_.values, {}};
  for (const Dense& dense : layers_) exact.layers.push_back(dense.layer());
  Layer& last = exact.layers.back();
  for (size_t i = 0; i < last.weights.size(); ++i) last.weights[i] *= scales[i / plan_.width];
  for (size_t c = 0; c < outputs_; ++c) last.bias[c] = last.bias[c] * scales[c] + shifts[c];

  RecordWriter written;
  exact.write(written);
  RecordReader reader(written.bytes());
  return Weights::read(reader);
}

}  // namespace pfnrt::student
