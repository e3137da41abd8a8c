#include "engine/row_attention/network.h"

#include "engine/blocks/table_stage.h"
#include "engine/native_engine.h"

namespace pfnrt::native::row_attention {
namespace {

struct Layers {
  Layers(const Weights& weights, const Sizes& s)
      : sizes(s),
        embed(weights.in_float32() / "embed", s.inputs, s.width),
        blocks(read_blocks(
            weights / "blocks", s.layers,
            {.width = s.width, .heads = s.heads, .hidden = s.hidden, .post_norm = true})),
        head(feed_forward_head(weights, s.width, s.hidden, s.outputs)) {}

  Sizes sizes;
  Linear embed;
  std::vector<Block> blocks;
  FeedForward head;
};

class RowEngine : public NativeEngine<Layers> {
 public:
  using NativeEngine::NativeEngine;

  // One member at a time, so that its keys and values are still in cache when they are read.
  void encode(const float* rows, ContextShape shape, const Workers& workers,
              const Report& report) override {
    shape_ = shape;
    table_.emplace(layers_->blocks, target_, precision_, shape);
    context_.reserve(table_->context_bytes());
    TableStage::EncodingMemory memory;
    const auto in_ranges = [&](size_t, const auto& step) {
      workers.for_ranges(shape.rows, cpu::kRowGrain, kTileTokens, step);
    };
    for (size_t member = 0; member < shape.members; ++member) {
      const auto start = [&](size_t first, size_t count, Rows vectors) {
        first_vectors(rows, member * shape.rows + first, count, vectors);
      };
      table_->encode(member, context_.data(), memory, workers, start, in_ranges);
      report(double(member + 1) / double(shape.members));
    }
  }

 private:
  void first_vectors(const float* rows, size_t first, size_t count, Rows vectors) const {
    layers_->embed.apply(ConstRows{rows, layers_->sizes.inputs}.from(first), count, vectors);
  }

  void last_vectors(const float* rows, Range range, Rows vectors,
                    const Workers& workers) const override {
    first_vectors(rows, range.first, range.count, vectors);
    table_->run(range, context_.data(), vectors, workers);
  }

  void apply_head(Range range, Rows vectors, Rows out, const Workers& workers) const override {
    layers_->head.apply(vectors, range.count, out, Finish::store, workers);
  }

  std::optional<TableStage> table_;
  cpu::Buffer<std::byte> context_;
};

}  // namespace

Network::Network(const Sections& weights) {
  RecordReader record(weights.at("sizes").view());
  const auto next = [&](const char* size_name) { return read_size(record, size_name); };
  sizes = {next("inputs"), next("width"),  next("layers"),
           next("heads"),  next("hidden"), next("outputs")};
  require(sizes.width % sizes.heads == 0, "its sizes make no network");
  const Layers checked(Weights{weights}, sizes);
}

std::unique_ptr<Engine> Network::native_engine(std::shared_ptr<const Model> model,
                                               cpu::Format precision) const {
  return std::make_unique<RowEngine>(std::move(model), precision, sizes);
}

}  // namespace pfnrt::native::row_attention
