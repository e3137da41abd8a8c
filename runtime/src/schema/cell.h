// Raw cells, as any front end hands them over.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace pfnrt {

// What a time said of its zone; one with none is read as UTC. A column has the highest of its
// times' zones. The values are stored.
enum class Zone : uint8_t { unknown = 0, utc = 1, none = 2, other = 3 };

struct Moment {
  double seconds;
  Zone zone;
  std::string_view zone_name = {};  // as given, such as Asia/Tokyo, JST or +09:00
};

// Durations and times of day are numbers of seconds, and a moment is seconds since 1970 in UTC.
struct Cell {
  enum class Type : uint8_t { missing, number, integer, truth, moment, text };

  static Cell of_number(double value) {
    return {std::isnan(value) ? Type::missing : Type::number, {}, value};
  }
  static Cell of_integer(int64_t value) { return {Type::integer, {}, double(value), value}; }
  static Cell of_unsigned(uint64_t value) {
    return value >> 63 ? of_number(double(value)) : of_integer(int64_t(value));
  }
  static Cell of_truth(bool value) { return {Type::truth, {}, double(value), value}; }
  static Cell of_moment(double seconds, Zone zone = Zone::none, std::string_view name = {}) {
    return {Type::moment, zone, seconds, 0, name};
  }
  static Cell of_text(std::string_view value) { return {Type::text, {}, 0, 0, value}; }

  Type type = Type::missing;
  Zone zone = Zone::unknown;  // of a moment
  double number = 0;
  int64_t integer = 0;         // exact, where `number` may be rounded
  std::string_view text = {};  // UTF-8, owned by the table. Of a moment, its zone's name
};

// The cell as a message shows it.
std::string describe(const Cell& cell);

// A table of cells, whose columns are in the schema's order. Safe for many readers.
class RawTable {
 public:
  explicit RawTable(size_t row_count) : rows(row_count) {}
  virtual ~RawTable() = default;

  virtual void cells(size_t column, size_t first, size_t count, Cell* out) const = 0;

  const size_t rows;
};

// The table whose cells `cell_at(row, column)` gives.
template <class CellAt>
class CellTable : public RawTable {
 public:
  CellTable(size_t row_count, CellAt cell_at) : RawTable(row_count), cell_at_(cell_at) {}

  void cells(size_t column, size_t first, size_t count, Cell* out) const override {
    for (size_t i = 0; i < count; ++i) out[i] = cell_at_(first + i, column);
  }

 private:
  CellAt cell_at_;
};

// One column's cells. Safe for many readers.
class Source {
 public:
  virtual ~Source() = default;

  virtual size_t size() const = 0;
  virtual void cells(size_t first, size_t count, Cell* out) const = 0;
};

}  // namespace pfnrt
