// Rows on their way to becoming features.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "schema/table.h"

namespace pfnrt {

class Input {
 public:
  explicit Input(size_t row_count) : rows(row_count) {}
  virtual ~Input() = default;

  // features: count × the schema's width. Safe for many callers.
  virtual void read(size_t first, size_t count, double* features) const = 0;

  const size_t rows;
};

// Doubles, with a category as its code: a value for each column, or already one for each slot.
class CodedInput : public Input {
 public:
  CodedInput(const Schema& schema, const Table& table);
  void read(size_t first, size_t count, double* features) const override;

 private:
  const Schema& schema_;
  const Table table_;
};

// A cell that cannot be read as its column's kind.
struct UnreadableCell : std::invalid_argument {
  UnreadableCell(const std::string& why, size_t its_row, bool is_spelled_otherwise)
      : invalid_argument(why + " (row " + std::to_string(its_row) + ", counting from 0)"),
        cause(why),
        row(its_row),
        has_another_spelling(is_spelled_otherwise) {}

  std::string cause;
  size_t row;
  bool has_another_spelling;  // in which it could be read
};

// The cells of one column that were none of its categories, and so count as gaps.
struct Unseen {
  size_t count = 0, first_row = 0;
  std::string example;  // that row's, described
};

// Raw cells. Reading allocates nothing, unless a category is unseen.
class RawInput : public Input {
 public:
  // A cell is read in its column's notation, or else in the one spelling that it can have. No other
  // row changes its meaning. `notations`, if any, has one for each column, and allows no other.
  RawInput(const Schema& schema, const RawTable& table, std::span<const Notation> notations = {});
  void read(size_t first, size_t count, double* features) const override;

  const Schema& schema() const { return schema_; }

  // By column, of all the rows that have been read.
  const std::map<size_t, Unseen>& unseen() const { return unseen_; }

  // The columns that had times with no zone where training's were not in UTC, or the reverse.
  // Their clocks may be hours apart from training's.
  const std::set<size_t>& zone_mismatches() const { return zone_mismatches_; }

 private:
  struct Block;
  Notation notation_of(size_t column) const;
  void allow_other_spelling(size_t column, const Cell& cell, size_t row) const;
  void read_numbers(size_t column, const Block& block) const;
  void read_dates(size_t column, const Block& block) const;
  void read_categories(size_t column, const Block& block) const;
  void read_texts(size_t column, const Block& block) const;

  const Schema& schema_;
  const RawTable& table_;
  const std::span<const Notation> notations_;
  mutable std::mutex mutex_;
  mutable std::map<size_t, Unseen> unseen_;
  mutable std::set<size_t> zone_mismatches_;
  mutable std::set<size_t> unambiguous_;  // columns in which no cell has two readings
};

}  // namespace pfnrt
