// A table as numbers, and what the numbers stand for.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace pfnrt {

// A view of the caller's doubles. Strides count elements. NaN is missing.
struct Table {
  const double* data;
  size_t rows, columns;
  ptrdiff_t row_stride, column_stride;

  double at(size_t row, size_t column) const {
    return data[ptrdiff_t(row) * row_stride + ptrdiff_t(column) * column_stride];
  }

  Table slice(size_t first, size_t count) const {
    return {data + ptrdiff_t(first) * row_stride, count, columns, row_stride, column_stride};
  }
};

// A date is seconds since 1970, and a category is its place in `categories`. The values are stored.
enum class ColumnKind : uint32_t { number = 0, category = 1, date = 2, ignored = 3 };

struct Column {
  std::string name;
  ColumnKind kind = ColumnKind::number;
  std::vector<std::string> categories = {};
};

struct Schema {
  std::vector<Column> columns;
  std::vector<std::string> classes;
};

// Reads one column's cells.
struct ColumnReader {
  size_t index;
  size_t levels;  // 0 unless it holds categories

  ColumnReader(const Schema& schema, size_t column)
      : index(column), levels(schema.columns[column].categories.size()) {}

  // What is not one of the codes counts as missing.
  double operator()(const Table& table, size_t row) const {
    const double value = table.at(row, index);
    if (levels == 0) return value;
    return value >= 0 && value < double(levels) && value == double(size_t(value)) ? value : NAN;
  }
};

}  // namespace pfnrt
