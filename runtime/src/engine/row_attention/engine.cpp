// The network on our SIMD kernels.
//
// Rows go through the layers in ranges that stay in cache, one range a thread. When a query has too
// few rows for that, all members form one range, which reads each weight once, and the threads
// share each operation instead.
#include <algorithm>
#include <cmath>

#include "cpu/dispatch.h"
#include "engine/attention.h"
#include "engine/model.h"
#include "engine/row_attention/network.h"

namespace pfnrt::row_attention {
namespace {

using cpu::ConstRows;
using cpu::Finish;
using cpu::Rows;

constexpr size_t kRangeRows = 8 * cpu::kRowGrain;
constexpr size_t kFewRows = 2 * cpu::kRowGrain;

struct PackedBlock {
  Linear query, key, value, output, expand, contract;
  Layer norm1, norm2;
};

// The first and last maps are small and sensitive, so they stay in float32.
struct PackedNetwork {
  PackedNetwork(const Network& network, const cpu::Target& target, cpu::Format format)
      : embed(network.embed, target, cpu::Format::float32),
        head(network.head, target, format),
        readout(network.readout, target, cpu::Format::float32) {
    const auto pack = [&](const Layer& layer, float scale = 1) {
      return Linear(layer, target, format, scale);
    };
    const float score_scale = 1 / std::sqrt(float(network.sizes.width / network.sizes.heads));
    for (const BlockWeights& block : network.blocks)
      blocks.push_back({pack(block.query, score_scale), pack(block.key), pack(block.value),
                        pack(block.output), pack(block.expand), pack(block.contract), block.norm1,
                        block.norm2});
  }

  Linear embed, head, readout;
  std::vector<PackedBlock> blocks;
};

struct Activations {
  cpu::Buffer<float> tokens, queries, mixed, hidden;
};
thread_local Activations activations;

class NativeEngine : public Engine {
 public:
  NativeEngine(const Network& network, std::shared_ptr<const Model> model, cpu::Format format)
      : model_(std::move(model)),
        format_(format),
        sizes_(network.sizes),
        weights_(model_->packed(target_, format, [&] {
          return std::make_shared<PackedNetwork>(network, target_, format);
        })) {}

  double bytes_a_value() const override { return pfnrt::bytes_a_value(format_); }

  void encode(const float* rows, ContextShape shape, const Workers& workers,
              const Report& report) override {
    const size_t head_size = sizes_.width / sizes_.heads, count = shape.rows;
    members_ = shape.members;
    attention_.emplace(target_, format_, count, head_size);
    context_.reserve(members_ * sizes_.layers * sizes_.heads * attention_->cache_bytes());
    cpu::Buffer<float> token_memory, key_memory, value_memory;
    const Rows tokens = rows_in(token_memory, count, sizes_.width);
    const Rows keys = rows_in(key_memory, count, sizes_.width);
    const Rows values = rows_in(value_memory, count, sizes_.width);

    // One member at a time, so that its keys and values are still in cache when they are read.
    for (size_t member = 0; member < members_; ++member) {
      const ConstRows inputs{rows + member * count * sizes_.inputs, sizes_.inputs};
      for (size_t layer = 0; layer < sizes_.layers; ++layer) {
        workers.for_ranges(count, cpu::kRowGrain, kRangeRows, [&](size_t first, size_t size) {
          if (layer == 0) {
            weights_->embed.apply(inputs.from(first), size, tokens.from(first));
          } else {
            const Range range{member * count + first, size, count};
            run_layer(layer - 1, range, tokens.from(first), Workers::serial());
          }
          weights_->blocks[layer].key.apply(tokens.from(first), size, keys.from(first));
          weights_->blocks[layer].value.apply(tokens.from(first), size, values.from(first));
        });
        workers.for_each(sizes_.heads, [&](size_t head) {
          attention_->pack(keys.from(0, head * head_size), values.from(0, head * head_size),
                           cache(member, layer, head));
        });
      }
      report(double(member + 1) / double(members_));
    }
  }

  void query(const float* rows, size_t count, float* outputs,
             const Workers& workers) const override {
    const auto answer = [&](Range range, const Workers& sharing) {
      const Rows tokens = run_layers(range, rows, sharing);
      const Rows hidden = rows_in(activations.hidden, kRangeRows, sizes_.hidden);
      weights_->head.apply(tokens, range.count, hidden, Finish::gelu, sharing);
      weights_->readout.apply(hidden, range.count, Rows{outputs, sizes_.outputs}.from(range.first));
    };
    const size_t total = members_ * count;
    if (total <= kFewRows) return answer({0, total, count}, workers);
    workers.for_ranges(total, cpu::kRowGrain, kRangeRows, [&](size_t first, size_t size) {
      answer({first, size, count}, Workers::serial());
    });
  }

  void embed(const float* rows, size_t count, float* vectors,
             const Workers& workers) const override {
    workers.for_ranges(count, cpu::kRowGrain, kRangeRows, [&](size_t first, size_t size) {
      const Rows tokens = run_layers({first, size, count}, rows, Workers::serial());
      for (size_t r = 0; r < size; ++r)
        std::copy_n(tokens[r], sizes_.width, vectors + (first + r) * sizes_.width);
    });
  }

 private:
  std::byte* cache(size_t member, size_t layer, size_t head) const {
    const size_t index = (member * sizes_.layers + layer) * sizes_.heads + head;
    return context_.data() + index * attention_->cache_bytes();
  }

  void run_layer(size_t layer, Range range, Rows tokens, const Workers& workers) const {
    const PackedBlock& weights = weights_->blocks[layer];
    const Rows queries = rows_in(activations.queries, kRangeRows, sizes_.width);
    const Rows mixed = rows_in(activations.mixed, kRangeRows, sizes_.width);
    const Rows hidden = rows_in(activations.hidden, kRangeRows, sizes_.hidden);
    const auto normalise = [&](const Layer& norm) {
      for (size_t r = 0; r < range.count; ++r)
        target_.layer_norm(tokens[r], sizes_.width, norm.weight, norm.bias, tokens[r]);
    };
    weights.query.apply(tokens, range.count, queries, Finish::store, workers);
    attend_by_member(*attention_, sizes_.heads, range, queries, mixed, workers,
                     [&](size_t member, size_t head) { return cache(member, layer, head); });
    weights.output.apply(mixed, range.count, tokens, Finish::accumulate, workers);
    normalise(weights.norm1);
    weights.expand.apply(tokens, range.count, hidden, Finish::gelu, workers);
    weights.contract.apply(hidden, range.count, tokens, Finish::accumulate, workers);
    normalise(weights.norm2);
  }

  // Returns the range's last tokens, in this thread's memory.
  Rows run_layers(Range range, const float* rows, const Workers& workers) const {
    const Rows tokens = rows_in(activations.tokens, kRangeRows, sizes_.width);
    weights_->embed.apply(ConstRows{rows, sizes_.inputs}.from(range.first), range.count, tokens);
    for (size_t layer = 0; layer < sizes_.layers; ++layer) run_layer(layer, range, tokens, workers);
    return tokens;
  }

  const std::shared_ptr<const Model> model_;
  const cpu::Target& target_ = cpu::select_target();
  const cpu::Format format_;
  const Sizes sizes_;
  const std::shared_ptr<const PackedNetwork> weights_;
  size_t members_ = 0;
  std::optional<cpu::Attention> attention_;
  cpu::Buffer<std::byte> context_;  // members × layers × heads caches
};

}  // namespace

std::unique_ptr<Engine> Network::native_engine(std::shared_ptr<const Model> model,
                                               cpu::Format precision) const {
  return std::make_unique<NativeEngine>(*this, std::move(model), precision);
}

}  // namespace pfnrt::row_attention
