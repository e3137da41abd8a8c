// What each column is. A schema turns a raw row into `width()` doubles, its features: one slot for
// each column, and then the derived slots. NaN is a gap.
#pragma once

#include <memory>

#include "io/records.h"
#include "schema/column.h"

namespace pfnrt {

// A slot that is computed from one column. The kinds' values are stored.
struct Derived {
  enum class Kind : uint32_t {
    presence = 0,     // 1, or 0 for a gap
    hour = 1,         // of a date, on its column's clock: from 0 to under 24
    weekday = 2,      // 0 for Monday to 6
    season = 3,       // the share of the year that has passed
    level_score = 4,  // the category's score, or `base` for a gap or an unseen one
    word_score = 5,   // base + Σ scores / √count, over the distinct words that have a score
    // Each of the rest has a score for each of day_from_march's days.
    day_of_month = 6,
    month_end = 7,  // the score of the day a week later, which tells how near the month's end is
    day_of_year = 8,
  };

  Kind kind;
  uint32_t column;
  std::vector<double> scores = {};  // one for each of the column's categories or words
  // For a part of a date, the seconds between the times of day that training had, or NaN. A time
  // within a tenth of that from one of them counts as it, so 23:59 belongs to the next midnight.
  double base = NAN;

  // From the column's own slot. Word scores need the text instead, and give NaN here.
  double from(double value, const Clock& clock) const;
  void fields(auto& record) { record(kind, column, scores, base); }
};

class Schema {
 public:
  Schema() = default;
  // All but the ignored columns are in use. Throws std::invalid_argument if the parts disagree.
  explicit Schema(std::vector<Column> columns, std::vector<Derived> derived = {});
  explicit Schema(RecordReader& record);
  void write(RecordWriter& record) const { record(columns_, derived_, used_); }

  const std::vector<Column>& columns() const { return columns_; }
  const std::vector<Derived>& derived() const { return derived_; }
  const Levels& levels(size_t column) const { return (*levels_)[column]; }

  size_t width() const { return columns_.size() + derived_.size(); }
  size_t owner(size_t slot) const;        // the column that it comes from
  size_t level_count(size_t slot) const;  // 0 unless it holds category codes

  // The columns that are read, in order. The slots of the others hold NaN.
  const std::vector<uint32_t>& used() const { return used_; }
  void use_only(std::span<const uint32_t> slots);

 private:
  std::vector<Column> columns_;
  std::vector<Derived> derived_;
  std::vector<uint32_t> used_;
  std::shared_ptr<const std::vector<Levels>> levels_;  // so that a copy is cheap
};

}  // namespace pfnrt
