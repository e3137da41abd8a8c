#include "engine/native_engine.h"

#include <algorithm>

#include "cpu/dispatch.h"
#include "error.h"

namespace pfnrt {
namespace {

using cpu::ConstRows;
using cpu::Finish;
using cpu::Rows;

constexpr size_t kBlockRows = 8 * cpu::kRowGrain;
constexpr size_t kFewRows = 2 * cpu::kRowGrain;
// An operation on fewer bytes is over before another thread could help.
constexpr size_t kSharedBytes = 512 << 10;

cpu::Format format_of(std::string_view precision) {
  if (precision == "float32") return cpu::Format::float32;
  if (precision == "float16") return cpu::Format::float16;
  if (precision == "bfloat16") return cpu::Format::bfloat16;
  if (precision == "int8") return cpu::Format::int8;
  fail("precision must be float32, float16, bfloat16 or int8, not '", precision, "'");
}

Rows rows_in(cpu::Buffer<float>& memory, size_t count, size_t width) {
  const size_t stride = cpu::padded_stride(width);
  return {memory.reserve(count * stride), stride};
}

struct Activations {
  cpu::Buffer<float> tokens, queries, mixed, hidden;
};
thread_local Activations activations;

void apply(const Linear& map, ConstRows rows, size_t count, Rows out, Finish finish = Finish::store,
           const Workers& workers = Workers::serial()) {
  const cpu::Packed& weight = map.weight;
  if (workers.threads() == 1 || weight.bytes() < kSharedBytes / 2)
    return weight.multiply(rows, count, out, finish, map.bias.data());
  workers.for_ranges(weight.columns, 2 * cpu::kColumnGrain, 1024, [&](size_t first, size_t size) {
    weight.slice(first, size).multiply(rows, count, out.from(0, first), finish, &map.bias[first]);
  });
}

}  // namespace

NativeEngine::NativeEngine(std::shared_ptr<const Model> model, std::string_view precision)
    : model_(std::move(model)),
      packed_(PackedNetwork::shared(model_, cpu::select_target(), format_of(precision))),
      network_(*packed_),
      sizes_(network_.sizes) {}

std::byte* NativeEngine::cache(size_t member, size_t layer, size_t head) const {
  const size_t index = (member * sizes_.layers + layer) * sizes_.heads + head;
  return context_.data() + index * attention_->cache_bytes();
}

void NativeEngine::attend(size_t layer, Block block, ConstRows queries, Rows mixed,
                          const Workers& workers) const {
  const size_t end = block.first + block.count, first_member = block.first / block.member_rows;
  const size_t tasks = (cpu::divide_up(end, block.member_rows) - first_member) * sizes_.heads;
  const bool shared = tasks * attention_->cache_bytes() >= kSharedBytes;
  (shared ? workers : Workers::serial()).for_each(tasks, [&](size_t task) {
    const size_t member = first_member + task / sizes_.heads, head = task % sizes_.heads;
    const size_t from = std::max(block.first, member * block.member_rows);
    const size_t to = std::min(end, (member + 1) * block.member_rows);
    const size_t row = from - block.first, column = head * (sizes_.width / sizes_.heads);
    attention_->attend(queries.from(row, column), to - from, cache(member, layer, head),
                       mixed.from(row, column));
  });
}

void NativeEngine::run_layer(size_t layer, Block block, Rows tokens, const Workers& workers) const {
  const PackedBlock& weights = network_.blocks[layer];
  const Rows queries = rows_in(activations.queries, kBlockRows, sizes_.width);
  const Rows mixed = rows_in(activations.mixed, kBlockRows, sizes_.width);
  const Rows hidden = rows_in(activations.hidden, kBlockRows, sizes_.hidden);
  const auto normalise = [&](const Layer& norm) {
    for (size_t r = 0; r < block.count; ++r)
      network_.target.layer_norm(tokens[r], sizes_.width, norm.weight, norm.bias);
  };
  apply(weights.query, tokens, block.count, queries, Finish::store, workers);
  attend(layer, block, queries, mixed, workers);
  apply(weights.output, mixed, block.count, tokens, Finish::accumulate, workers);
  normalise(weights.norm1);
  apply(weights.expand, tokens, block.count, hidden, Finish::gelu, workers);
  apply(weights.contract, hidden, block.count, tokens, Finish::accumulate, workers);
  normalise(weights.norm2);
}

void NativeEngine::encode(const float* rows, size_t members, size_t count, const Workers& workers) {
  const size_t head_size = sizes_.width / sizes_.heads;
  members_ = members;
  attention_.emplace(network_.target, network_.format, count, head_size);
  context_.reserve(members * sizes_.layers * sizes_.heads * attention_->cache_bytes());
  cpu::Buffer<float> token_memory, key_memory, value_memory;
  const Rows tokens = rows_in(token_memory, count, sizes_.width);
  const Rows keys = rows_in(key_memory, count, sizes_.width);
  const Rows values = rows_in(value_memory, count, sizes_.width);

  // One member at a time, so that its keys and values are still in cache when they are read.
  for (size_t member = 0; member < members; ++member) {
    const ConstRows inputs{rows + member * count * sizes_.inputs, sizes_.inputs};
    for (size_t layer = 0; layer < sizes_.layers; ++layer) {
      workers.for_ranges(count, cpu::kRowGrain, kBlockRows, [&](size_t first, size_t size) {
        if (layer == 0) {
          apply(network_.embed, inputs.from(first), size, tokens.from(first));
        } else {
          const Block block{member * count + first, size, count};
          run_layer(layer - 1, block, tokens.from(first), Workers::serial());
        }
        apply(network_.blocks[layer].key, tokens.from(first), size, keys.from(first));
        apply(network_.blocks[layer].value, tokens.from(first), size, values.from(first));
      });
      workers.for_each(sizes_.heads, [&](size_t head) {
        attention_->pack(keys.from(0, head * head_size), values.from(0, head * head_size),
                         cache(member, layer, head));
      });
    }
  }
}

void NativeEngine::query_block(Block block, const float* rows, float* outputs,
                               const Workers& workers) const {
  const Rows tokens = rows_in(activations.tokens, kBlockRows, sizes_.width);
  apply(network_.embed, ConstRows{rows, sizes_.inputs}.from(block.first), block.count, tokens);
  for (size_t layer = 0; layer < sizes_.layers; ++layer) run_layer(layer, block, tokens, workers);
  const Rows hidden = rows_in(activations.hidden, kBlockRows, sizes_.hidden);
  apply(network_.head, tokens, block.count, hidden, Finish::gelu, workers);
  apply(network_.readout, hidden, block.count, Rows{outputs, sizes_.outputs}.from(block.first));
}

void NativeEngine::query(const float* rows, size_t count, float* outputs,
                         const Workers& workers) const {
  const size_t total = members_ * count;
  if (total <= kFewRows) return query_block({0, total, count}, rows, outputs, workers);
  workers.for_ranges(total, cpu::kRowGrain, kBlockRows, [&](size_t first, size_t size) {
    query_block({first, size, count}, rows, outputs, Workers::serial());
  });
}

}  // namespace pfnrt
