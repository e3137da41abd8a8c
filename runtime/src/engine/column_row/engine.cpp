// The network on our SIMD kernels.
//
// Test rows go through all three stages in ranges that stay in cache, one range a thread. When a
// query has too few rows for that, all members form one range, which reads each weight once, and
// the threads share each step instead.
//
// Encoding takes one member at a time. Beside the context, it holds a column of cells a thread and
// three vectors a row.
#include "cpu/dispatch.h"
#include "engine/column_row/column_stage.h"
#include "engine/column_row/row_stage.h"
#include "engine/column_row/table_stage.h"
#include "engine/model.h"

namespace pfnrt::column_row {
namespace {

constexpr size_t kFewRows = 2 * cpu::kRowGrain;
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
    total = double(cells) * cell + row + double(sizes.table_blocks - 1) * table_block;
  }

  double cell, row, table_block, total;
};

struct Stages {
  Stages(const PackedNetwork& weights, ContextShape shape)
      : columns(weights, shape), rows(weights, columns.cells()), table(weights, shape) {}

  size_t context_bytes() const { return columns.context_bytes() + table.context_bytes(); }

  const ColumnStage columns;
  const RowStage rows;
  const TableStage table;
};

class NativeEngine : public Engine {
 public:
  NativeEngine(const Network& network, std::shared_ptr<const Model> model, cpu::Format precision)
      : model_(std::move(model)),
        network_(network),
        sizes_(network.sizes),
        packing_{cpu::select_target(), precision},
        weights_(model_->packed(packing_.target, precision, [&] {
          return std::make_shared<PackedNetwork>(network, packing_);
        })) {}

  double bytes_a_value() const override { return pfnrt::bytes_a_value(packing_.precision); }

  void encode(const float* rows, ContextShape shape, const Workers& workers,
              const Report& report) override {
    shape_ = shape;
    stages_.emplace(*weights_, shape);
    context_ = Bytes(stages_->context_bytes(), [&](char* memory) {
      for (size_t member = 0; member < shape.members; ++member)
        encode_member(
            rows, member, reinterpret_cast<std::byte*>(memory), workers,
            [&](double share) { report((double(member) + share) / double(shape.members)); });
    });
  }

  Encoding encoding() const override {
    return {layout(), std::string(precision_name(packing_.precision)), context_};
  }

  bool restore(const Encoding& stored, ContextShape shape) override {
    if (stored.layout != layout() || stored.precision != precision_name(packing_.precision))
      return false;
    shape_ = shape;
    stages_.emplace(*weights_, shape);
    require(stored.bytes.view().size() == stages_->context_bytes(), "its encoded context is wrong");
    context_ = stored.bytes;
    return true;
  }

  void query(const float* rows, size_t count, float* outputs,
             const Workers& workers) const override {
    in_ranges(shape_.members * count, count, workers, [&](Range range, const Workers& sharing) {
      thread_local cpu::Buffer<float> memory;
      const Rows hidden = rows_in(memory, range.count, network_.head.outputs);
      weights_->head.apply(last_vectors(rows, range, sharing), range.count, hidden, Finish::gelu,
                           sharing);
      weights_->readout.apply(hidden, range.count, Rows{outputs, sizes_.outputs}.from(range.first),
                              Finish::store, sharing);
    });
  }

  void embed(const float* rows, size_t count, float* vectors,
             const Workers& workers) const override {
    in_ranges(count, count, workers, [&](Range range, const Workers& sharing) {
      const Rows found = last_vectors(rows, range, sharing);
      for (size_t r = 0; r < range.count; ++r)
        std::copy_n(found[r], sizes_.width(), vectors + (range.first + r) * sizes_.width());
    });
  }

 private:
  // The number is that of the order of the bytes, and must rise whenever a kernel changes that.
  std::string layout() const { return std::string("1 ") + packing_.target.name; }

  // A wide table's ranges are shorter, so that their cells take a few megabytes.
  size_t range_rows() const {
    constexpr size_t kRangeTokens = 1 << 14;
    return std::clamp(kRangeTokens / stages_->rows.tokens(), cpu::kRowGrain, kRangeRows);
  }

  void in_ranges(size_t total, size_t member_rows, const Workers& workers, const auto& step) const {
    if (total <= kFewRows) return step(Range{0, total, member_rows}, workers);
    workers.for_ranges(total, cpu::kRowGrain, range_rows(), [&](size_t first, size_t count) {
      step(Range{first, count, member_rows}, Workers::serial());
    });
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

  // All three stages, for test rows. The result lies in this thread's memory.
  Rows last_vectors(const float* rows, Range range, const Workers& workers) const {
    thread_local cpu::Buffer<float> memory;
    const auto* const context = reinterpret_cast<const std::byte*>(context_.view().data());
    const Rows vectors = rows_in(memory, range.count, sizes_.width());
    row_vectors(rows, range, false, context, vectors, workers);
    for (size_t block = 0; block < sizes_.table_blocks; ++block)
      stages_->table.run_block(block, range, context + stages_->columns.context_bytes(), vectors,
                               workers);
    Norm(network_.table_norm, packing_.target).apply(vectors, range.count, vectors);
    return vectors;
  }

  void encode_member(const float* rows, size_t member, std::byte* context, const Workers& workers,
                     const Report& report) const {
    const auto& [columns, across, table] = *stages_;
    const size_t n = shape_.rows, tokens_a_row = across.tokens();
    const Work work(sizes_, columns.cells(), n);
    double done = 0;
    const auto advance = [&](double amount) {
      report((done += amount) / (double(n) * work.total));
    };
    // Calls step(first, count) for ranges of the member's rows.
    const auto for_all_rows = [&](double work_a_row, size_t most, const auto& step) {
      const size_t round = workers.threads() * kRowsAThreadBetweenReports;
      for (size_t start = 0; start < n; start += round) {
        const size_t size = std::min(round, n - start);
        workers.for_ranges(size, cpu::kRowGrain, most,
                           [&](size_t first, size_t count) { step(start + first, count); });
        advance(double(size) * work_a_row);
      }
    };

    cpu::Buffer<float> kept_memory, vector_memory, pair_memory;
    const bool keeps = n * tokens_a_row * sizes_.cell_width * sizeof(float) <= kKeptBytes;
    const Rows kept = rows_in(kept_memory, (keeps ? n : 1) * tokens_a_row, sizes_.cell_width);
    const Cells kept_cells = cells_in(kept);
    const size_t together = keeps ? columns.cells() : workers.threads();
    for (size_t first = 0; first < columns.cells(); first += together) {
      const size_t count = std::min(together, columns.cells() - first);
      workers.for_each(count, [&](size_t i) {
        columns.encode(rows, member, first + i, context, keeps ? &kept_cells : nullptr);
      });
      advance(double(count * n) * work.cell);
    }

    const Rows vectors = rows_in(vector_memory, n, sizes_.width());
    const Rows pairs = rows_in(pair_memory, n, 2 * sizes_.width());
    for_all_rows(work.row, range_rows(), [&](size_t first, size_t count) {
      const Range range{member * n + first, count, n};
      if (keeps) {
        across.summarise(kept.from(first * tokens_a_row), count, vectors.from(first),
                         Workers::serial());
      } else {
        row_vectors(rows, range, true, context, vectors.from(first), Workers::serial());
      }
      for (size_t r = 0; r < count; ++r) {
        const float label = rows[(range.first + r + 1) * shape_.inputs - 1];
        add_label(network_.row_label, sizes_.classes > 0, label, vectors[first + r]);
      }
      table.project(0, vectors.from(first), count, pairs.from(first));
    });

    // Nothing reads the training rows after the last block's keys and values.
    std::byte* const table_context = context + columns.context_bytes();
    table.store(0, member, pairs, table_context, workers);
    for (size_t block = 1; block < sizes_.table_blocks; ++block) {
      for_all_rows(work.table_block, kRangeRows, [&](size_t first, size_t count) {
        table.run_block(block - 1, {member * n + first, count, n}, table_context,
                        vectors.from(first), Workers::serial());
        table.project(block, vectors.from(first), count, pairs.from(first));
      });
      table.store(block, member, pairs, table_context, workers);
    }
  }

  const std::shared_ptr<const Model> model_;
  const Network& network_;
  const Sizes& sizes_;
  const Packing packing_;
  const std::shared_ptr<const PackedNetwork> weights_;
  ContextShape shape_;
  std::optional<Stages> stages_;
  Bytes context_;  // the column stage's, and then the table stage's
};

}  // namespace

std::unique_ptr<Engine> Network::native_engine(std::shared_ptr<const Model> model,
                                               cpu::Format precision) const {
  return std::make_unique<NativeEngine>(*this, std::move(model), precision);
}

}  // namespace pfnrt::column_row
