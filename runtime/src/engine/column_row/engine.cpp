// Encoding takes one member at a time. Beside the context, it holds a column of cells a thread and
// three vectors a row.
#include "engine/blocks/table_stage.h"
#include "engine/column_row/column_stage.h"
#include "engine/column_row/row_stage.h"
#include "engine/native_engine.h"

namespace pfnrt::native::column_row {
namespace {

constexpr size_t kRangeRows = 16 * cpu::kRowGrain;
// Up to this size a member's training cells are kept between the first two stages, which saves a
// twentieth of the work.
constexpr size_t kKeptBytes = 32 << 20;
constexpr size_t kRowsAThreadBetweenReports = 4 * kRangeRows;

// Multiply-adds for one training row, which divide an encoding's progress among its steps.
struct Work {
  Work(const Sizes& sizes, size_t cells, size_t rows) {
    const auto block = [&](size_t width, size_t keys) {
      return double(width) * double((4 + 2 * sizes.hidden_factor) * width + 2 * keys);
    };
    cell = double(sizes.column_blocks) * block(sizes.cell_width, 2 * sizes.inducing);
    row = double(cells * sizes.row_blocks) * block(sizes.cell_width, cells);
    table_block = block(sizes.width(), rows);
    total = double(cells) * cell + row +
            double(sizes.table_blocks - !sizes.decoder_heads) * table_block;
  }

  double cell, row, table_block, total;
};

// Each member uses it in turn, since the first touch of a page is slow.
struct EncodingMemory : TableStage::EncodingMemory {
  cpu::Buffer<float> cells, decoder_keys;
};

struct Stages {
  Stages(const Layers& layers, ContextShape shape)
      : columns(layers, shape),
        rows(layers, columns.cells()),
        table(layers.table_blocks, *layers.target, layers.precision, shape),
        decoder_bytes(layers.decoder ? layers.decoder->cache_bytes(shape.rows) : 0) {
    if (layers.decoder) decoder_scales = layers.decoder->scaling().scales(shape.rows);
  }

  // The context is the column stage's, the table stage's, and then the decoder's by member.
  size_t decoder_offset(size_t member) const {
    return columns.context_bytes() + table.context_bytes() + member * decoder_bytes;
  }

  const ColumnStage columns;
  const RowStage rows;
  const TableStage table;
  const size_t decoder_bytes;
  std::vector<float> decoder_scales;
};

class ColumnRowEngine : public NativeEngine<Layers> {
 public:
  using NativeEngine::NativeEngine;

  void encode(const float* rows, ContextShape shape, const Workers& workers,
              const Report& report) override {
    shape_ = shape;
    stages_.emplace(*layers_, shape);
    EncodingMemory working;
    const Weights table = model_->weights_for(target_, precision_) / "table";
    for (size_t i = 0; sizes_.one_test_head && i < sizes_.table_blocks; ++i)
      working.key_values.push_back(key_value_map(table / i, layers_->table_blocks[i].form));
    context_ = Bytes(context_bytes(), [&](char* memory) {
      for (size_t member = 0; member < shape.members; ++member)
        encode_member(
            rows, member, reinterpret_cast<std::byte*>(memory), working, workers,
            [&](double share) { report((double(member) + share) / double(shape.members)); });
    });
  }

  Encoding encoding() const override {
    return {layout(), std::string(precision_name(precision_)), context_};
  }

  bool restore(const Encoding& stored, ContextShape shape) override {
    if (stored.layout != layout() || stored.precision != precision_name(precision_)) return false;
    shape_ = shape;
    stages_.emplace(*layers_, shape);
    require(stored.bytes.view().size() == context_bytes(), "its encoded context is wrong");
    context_ = stored.bytes;
    return true;
  }

 private:
  // The number is that of the order of the bytes, and must rise whenever a kernel changes that.
  std::string layout() const { return std::string("1 ") + target_.name; }

  size_t context_bytes() const { return stages_->decoder_offset(shape_.members); }

  // A wide table's ranges are shorter, so that their cells take a few megabytes.
  size_t range_rows() const override {
    constexpr size_t kRangeTokens = 1 << 14;
    return std::clamp(kRangeTokens / stages_->rows.tokens(), cpu::kRowGrain, kRangeRows);
  }

  Cells cells_in(Rows tokens) const {
    return {tokens.from(sizes_.summaries), stages_->rows.tokens()};
  }

  // The first two stages.
  void row_vectors(const float* rows, Range range, bool has_labels, const std::byte* context,
                   Rows vectors, const Workers& workers) const {
    thread_local cpu::Buffer<float> memory;
    const Rows tokens = rows_in(memory, range.count * stages_->rows.tokens(), sizes_.cell_width);
    stages_->columns.embed(rows, range, has_labels, context, cells_in(tokens), workers);
    stages_->rows.summarise(tokens, range.count, vectors, workers);
  }

  void last_vectors(const float* rows, Range range, Rows vectors,
                    const Workers& workers) const override {
    const auto* const context = reinterpret_cast<const std::byte*>(context_.view().data());
    row_vectors(rows, range, false, context, vectors, workers);
    stages_->table.run(range, context + stages_->columns.context_bytes(), vectors, workers);
    layers_->table_norm.apply(vectors, range.count, vectors);
  }

  void add_residual_head(Rows vectors, size_t count, const Workers& workers) const {
    const ConstRows normed = (*layers_->head_norm)(vectors, count);
    layers_->head.apply(normed, count, vectors, Finish::accumulate, workers);
  }

  void apply_head(Range range, Rows vectors, Rows out, const Workers& workers) const override {
    if (!layers_->head_norm)
      return layers_->head.apply(vectors, range.count, out, Finish::store, workers);
    add_residual_head(vectors, range.count, workers);
    if (layers_->readout)
      return layers_->readout->apply(vectors, range.count, out, Finish::store, workers);
    const auto* const context = reinterpret_cast<const std::byte*>(context_.view().data());
    layers_->decoder->apply(range, vectors, stages_->decoder_scales, shape_.rows,
                            context + stages_->decoder_offset(0), out);
  }

  void encode_member(const float* rows, size_t member, std::byte* context, EncodingMemory& memory,
                     const Workers& workers, const Report& report) const {
    const ColumnStage& columns = stages_->columns;
    const size_t n = shape_.rows, tokens_a_row = stages_->rows.tokens();
    const Work work(sizes_, columns.cells(), n);
    double done = 0;
    const auto advance = [&](double amount) {
      report((done += amount) / (double(n) * work.total));
    };

    const bool keeps = n * tokens_a_row * sizes_.cell_width * sizeof(float) <= kKeptBytes;
    const Rows kept = rows_in(memory.cells, (keeps ? n : 1) * tokens_a_row, sizes_.cell_width);
    const Cells kept_cells = cells_in(kept);
    const size_t together = keeps ? columns.cells() : workers.threads();
    for (size_t first = 0; first < columns.cells(); first += together) {
      const size_t count = std::min(together, columns.cells() - first);
      workers.for_each(count, [&](size_t i) {
        columns.encode(rows, member, first + i, context, keeps ? &kept_cells : nullptr);
      });
      advance(double(count * n) * work.cell);
    }

    const auto start = [&](size_t first, size_t count, Rows vectors) {
      const Range range{member * n + first, count, n};
      if (keeps) {
        stages_->rows.summarise(kept.from(first * tokens_a_row), count, vectors, Workers::serial());
      } else {
        row_vectors(rows, range, true, context, vectors, Workers::serial());
      }
      for (size_t r = 0; r < count; ++r)
        layers_->row_label.add(rows[(range.first + r + 1) * shape_.inputs - 1], vectors[r]);
    };
    const auto in_ranges = [&](size_t block, const auto& step) {
      const size_t round = workers.threads() * kRowsAThreadBetweenReports;
      for (size_t from = 0; from < n; from += round) {
        const size_t size = std::min(round, n - from);
        workers.for_ranges(size, cpu::kRowGrain, block == 0 ? range_rows() : kRangeRows,
                           [&](size_t first, size_t count) { step(from + first, count); });
        advance(double(size) * (block == 0 ? work.row : work.table_block));
      }
    };
    std::byte* const table_context = context + columns.context_bytes();
    if (!layers_->decoder)
      return stages_->table.encode(member, table_context, memory, workers, start, in_ranges);

    const Rows keys = rows_in(memory.decoder_keys, n, layers_->decoder->key().outputs());
    const auto finish = [&](size_t first, size_t count, Rows vectors) {
      layers_->table_norm.apply(vectors, count, vectors);
      add_residual_head(vectors, count, Workers::serial());
      layers_->decoder->key().apply(vectors, count, keys.from(first));
    };
    stages_->table.encode(member, table_context, memory, workers, start, in_ranges, finish);
    const ConstRows labels = ConstRows{rows, shape_.inputs}.from(member * n, shape_.inputs - 1);
    layers_->decoder->pack(keys, labels, n, context + stages_->decoder_offset(member));
  }

  const Sizes& sizes_ = layers_->sizes;
  std::optional<Stages> stages_;
  Bytes context_;
};

}  // namespace

std::unique_ptr<Engine> Network::native_engine(std::shared_ptr<const Model> model,
                                               cpu::Format precision) const {
  return std::make_unique<ColumnRowEngine>(std::move(model), precision, sizes);
}

}  // namespace pfnrt::native::column_row
