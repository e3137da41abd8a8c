#include "engine/encoders/cell_encoder.h"

namespace pfnrt::native {
namespace {

class LinearCells : public CellEncoder {
 public:
  LinearCells(const Weights& cells, Grouping grouping, size_t width, size_t more_inputs = 0)
      : grouping_(grouping),
        group_width_(grouping.size * grouping.planes),
        embed_(cells / "embed", more_inputs + group_width_, width) {}

  void embed(std::span<const Cell> cells, size_t columns, Rows tokens) const override {
    thread_local cpu::Buffer<float> memory;
    const Rows groups = rows_in(memory, cells.size(), group_width_);
    gather(cells, columns, groups);
    embed_.apply(groups, cells.size(), tokens);
  }

 protected:
  void gather(std::span<const Cell> cells, size_t columns, Rows groups) const {
    for (size_t i = 0; i < cells.size(); ++i)
      for (size_t plane = 0; plane < grouping_.planes; ++plane)
        for (size_t place = 0; place < grouping_.size; ++place)
          groups[i][plane * grouping_.size + place] =
              value({cells[i].row + plane * columns, cells[i].index}, place, columns);
  }

  float value(Cell cell, size_t place, size_t columns) const {
    const size_t column = grouping_.cyclic ? (cell.index + (size_t(1) << place)) % columns
                                           : cell.index * grouping_.size + place;
    return column < columns ? cell.row[column] : 0;
  }

  const Grouping grouping_;
  const size_t group_width_;
  const Linear embed_;
};

class AffineCells : public LinearCells {
 public:
  AffineCells(const Weights& cells, Grouping grouping, size_t width)
      : LinearCells(cells, grouping, width),
        gain_(cells / "gain", width, width),
        offset_(cells / "offset", width, width),
        gain_norm_(cells / "gain_norm", width),
        offset_norm_(cells / "offset_norm", width) {}

  void finish(std::span<const Cell> cells, size_t columns, Rows tokens) const override {
    thread_local cpu::Buffer<float> gain_memory, offset_memory;
    const size_t count = cells.size(), width = gain_.outputs();
    const Rows gains = rows_in(gain_memory, count, width);
    const Rows offsets = rows_in(offset_memory, count, width);
    gain_.apply(tokens, count, gains);
    offset_.apply(tokens, count, offsets);
    gain_norm_.apply(gains, count, gains);
    offset_norm_.apply(offsets, count, tokens);
    for (size_t i = 0; i < count; ++i) {
      const float input = value(cells[i], 0, columns);
      for (size_t c = 0; c < width; ++c) tokens[i][c] += input * gains[i][c];
    }
  }

 private:
  const Linear gain_, offset_;
  const Norm gain_norm_, offset_norm_;
};

class FourierCells : public LinearCells {
 public:
  FourierCells(const Weights& cells, Grouping grouping, size_t width, size_t waves)
      : LinearCells(cells, grouping, width, 2 * waves),
        target_(cells.target),
        angles_(cells / "angles", group_width_, waves),
        norm_(cells / "norm", width) {}

  void embed(std::span<const Cell> cells, size_t columns, Rows tokens) const override {
    thread_local cpu::Buffer<float> memory;
    const size_t count = cells.size(), waves = angles_.outputs();
    // The sines, the cosines and the group.
    const Rows inputs = rows_in(memory, count, 2 * waves + group_width_);
    gather(cells, columns, inputs.from(0, 2 * waves));
    angles_.apply(inputs.from(0, 2 * waves), count, inputs);
    for (size_t i = 0; i < count; ++i) target_->sines_and_cosines(inputs[i], waves);
    embed_.apply(inputs, count, tokens);
    norm_.apply(tokens, count, tokens);
  }

 private:
  const cpu::Target* const target_;
  const Linear angles_;
  const Norm norm_;
};

}  // namespace

std::unique_ptr<CellEncoder> fourier_cell_encoder(const Weights& cells, Grouping grouping,
                                                  size_t width, size_t waves) {
  return std::make_unique<FourierCells>(cells.in_float32(), grouping, width, waves);
}

// Its maps are small and sensitive, so they stay in float32.
std::unique_ptr<CellEncoder> linear_cell_encoder(const Weights& cells, Grouping grouping,
                                                 size_t width, bool affine) {
  if (affine) return std::make_unique<AffineCells>(cells.in_float32(), grouping, width);
  return std::make_unique<LinearCells>(cells.in_float32(), grouping, width);
}

}  // namespace pfnrt::native
