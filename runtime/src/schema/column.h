// What one column is, and how its cells become numbers.
#pragma once

#include <vector>

#include "schema/dates.h"
#include "schema/levels.h"

namespace pfnrt {

// The values are stored. A category becomes its place in `categories`, a date seconds since 1970,
// and free text its number of words.
enum class ColumnKind : uint32_t { number = 0, category = 1, date = 2, ignored = 3, text = 4 };

// How a column's text spells numbers and dates.
struct Notation {
  char decimal_mark = 0;  // '.' or ','; 0 if training showed neither, which reads as '.'
  DateOrder date_order = DateOrder::open;
};

struct Column {
  std::string name;
  ColumnKind kind = ColumnKind::number;
  std::vector<std::string> categories = {};  // for free text, the words that have a score
  Notation notation = {};
  Zone zone = Zone::unknown;     // of the training table's times
  bool is_ordered = false;       // whether the categories' order was declared
  Clock clock = {};              // on which a date's hour and day are read
  bool has_digit_dates = false;  // whether training's dates were numbers such as 20240131
  bool splits_letters = false;   // of free text: see words_of

  void fields(auto& record) {
    record(name, kind, categories, notation.decimal_mark, notation.date_order);
    if (record.version() >= 3) record(zone, is_ordered);
    if (record.version() < 4) return;
    record(clock.changes, clock.offsets, has_digit_dates, splits_letters);
  }
};

// NaN for a gap, and none for a cell that is no number, or no date.
std::optional<double> read_number(const Cell& cell, Notation notation);
std::optional<Moment> read_date(const Cell& cell, Notation notation);

// As words_of gives them, in `memory`. None for a gap.
std::optional<std::string_view> read_words(const Cell& cell, bool splits_letters,
                                           std::string& memory);

}  // namespace pfnrt
