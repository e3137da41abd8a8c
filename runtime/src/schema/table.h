// A table of features.
#pragma once

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "schema/schema.h"

namespace pfnrt {

// A cell that is none of its column's categories is a NaN like any gap, but with these bits.
constexpr uint64_t kUnseenCategoryBits = 0x7FF8'0000'0000'0001;
inline double unseen_category() { return std::bit_cast<double>(kUnseenCategoryBits); }
inline bool is_unseen_category(double value) {
  return std::bit_cast<uint64_t>(value) == kUnseenCategoryBits;
}

// A view of the caller's doubles. Strides count elements. NaN is missing.
struct Table {
  const double* data;
  size_t rows, columns;
  ptrdiff_t row_stride = ptrdiff_t(columns), column_stride = 1;  // row-major, unless given

  double at(size_t row, size_t column) const {
    return data[ptrdiff_t(row) * row_stride + ptrdiff_t(column) * column_stride];
  }

  Table slice(size_t first, size_t count) const {
    return {data + ptrdiff_t(first) * row_stride, count, columns, row_stride, column_stride};
  }
};

// Reads one slot's cells.
struct ColumnReader {
  size_t index;
  size_t level_count;  // 0 unless it holds categories

  ColumnReader(const Schema& schema, size_t slot)
      : index(slot), level_count(schema.level_count(slot)) {}

  // `slots` is the schema's width.
  ColumnReader(RecordReader& record, size_t slots)
      : index(record.value<uint32_t>()), level_count(record.value<uint32_t>()) {
    require(index < slots, "it reads a feature that does not exist");
  }

  void write(RecordWriter& record) const { record(uint32_t(index), uint32_t(level_count)); }

  // What is not one of the codes counts as missing.
  double operator()(const Table& table, size_t row) const {
    const double value = table.at(row, index);
    if (level_count == 0) return value;
    return value >= 0 && value < double(level_count) && value == double(size_t(value)) ? value
                                                                                       : NAN;
  }
};

}  // namespace pfnrt
