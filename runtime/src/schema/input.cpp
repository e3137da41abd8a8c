#include "schema/input.h"

#include <algorithm>

#include "schema/text.h"

namespace pfnrt {
namespace {

constexpr size_t kBlockRows = 128;

void derive_from_values(const Schema& schema, size_t count, double* features) {
  const size_t width = schema.width();
  size_t slot = schema.columns().size();
  for (const Derived& derived : schema.derived()) {
    const Clock& clock = schema.columns()[derived.column].clock;
    if (derived.kind != Derived::Kind::word_score)
      for (double* row = features; row < features + count * width; row += width)
        row[slot] = derived.from(row[derived.column], clock);
    ++slot;
  }
}

// Reads a cell in whichever of the two usual spellings it has, and none that has two readings.
constexpr Notation kEitherNotation{'?', DateOrder::open};

std::optional<double> number_in(const Cell& cell, Notation notation) {
  if (notation.decimal_mark != kEitherNotation.decimal_mark) return read_number(cell, notation);
  const auto with_point = read_number(cell, {'.'}), with_comma = read_number(cell, {','});
  if (with_point && with_comma && std::abs(*with_point - *with_comma) > 0) return {};
  return with_point ? with_point : with_comma;
}

bool is_readable(const Column& column, const Cell& cell, Notation notation) {
  return column.kind == ColumnKind::date ? read_date(cell, notation).has_value()
                                         : number_in(cell, notation).has_value();
}

bool has_two_readings(const Column& column, const Cell& cell) {
  return !is_readable(column, cell, kEitherNotation) &&
         is_readable(column, cell, {'.', DateOrder::dmy});
}

bool are_spelled_alike(const Column& one, const Column& other) {
  return one.kind == other.kind && one.notation.date_order == other.notation.date_order &&
         (one.notation.decimal_mark == ',') == (other.notation.decimal_mark == ',');
}

[[noreturn]] void refuse(const Column& column, const Cell& cell, size_t row) {
  const std::string name = "Column '" + column.name + "'";
  if (has_two_readings(column, cell))
    throw UnreadableCell(name + " has " + describe(cell) + ", which can be read in two ways", row,
                         true);
  const char* kind = column.kind == ColumnKind::date ? "dates" : "numbers";
  throw UnreadableCell(name + " held " + kind + " in training, but has " + describe(cell), row,
                       is_readable(column, cell, kEitherNotation));
}

}  // namespace

CodedInput::CodedInput(const Schema& schema, const Table& table)
    : Input(table.rows), schema_(schema), table_(table) {}

void CodedInput::read(size_t first, size_t count, double* features) const {
  const size_t width = schema_.width();
  const bool complete = table_.columns == width;
  std::fill_n(features, count * width, NAN);
  for (const uint32_t column : schema_.used()) {
    if (!complete && schema_.columns()[column].kind == ColumnKind::text) continue;
    const ColumnReader read(schema_, column);
    for (size_t i = 0; i < count; ++i) {
      const bool is_unseen = read.level_count && is_unseen_category(table_.at(first + i, column));
      features[i * width + column] = is_unseen ? unseen_category() : read(table_, first + i);
    }
    if (!schema_.columns()[column].has_digit_dates) continue;
    for (double* cell = features + column; cell < features + count * width; cell += width)
      *cell = date_of_digits(*cell).value_or(*cell);
  }
  if (!complete) return derive_from_values(schema_, count, features);
  for (size_t slot = schema_.columns().size(); slot < width; ++slot)
    for (size_t i = 0; i < count; ++i) features[i * width + slot] = table_.at(first + i, slot);
}

// One column's cells in some rows, and those rows' features.
struct RawInput::Block {
  std::span<const Cell> cells;
  size_t first_row;
  double* features;
  size_t width;

  double& at(size_t i, size_t slot) const { return features[i * width + slot]; }
};

RawInput::RawInput(const Schema& schema, const RawTable& table, std::span<const Notation> notations)
    : Input(table.rows), schema_(schema), table_(table), notations_(notations) {
  if (!notations.empty() && notations.size() != schema.columns().size())
    fail("Got ", notations.size(), " notations for ", schema.columns().size(), " columns");
}

void RawInput::read(size_t first, size_t count, double* features) const {
  thread_local std::vector<Cell> memory(kBlockRows);
  Cell* const cells = memory.data();
  const size_t width = schema_.width();
  for (size_t done = 0; done < count; done += kBlockRows) {
    const size_t size = std::min(kBlockRows, count - done);
    const Block block{{cells, size}, first + done, features + done * width, width};
    std::fill_n(block.features, size * width, NAN);
    for (const uint32_t column : schema_.used()) {
      table_.cells(column, block.first_row, size, cells);
      const ColumnKind kind = schema_.columns()[column].kind;
      if (kind == ColumnKind::category) {
        read_categories(column, block);
      } else if (kind == ColumnKind::text) {
        read_texts(column, block);
      } else if (kind == ColumnKind::date) {
        read_dates(column, block);
      } else {
        read_numbers(column, block);
      }
    }
    derive_from_values(schema_, size, block.features);
  }
}

Notation RawInput::notation_of(size_t column) const {
  return notations_.empty() ? schema_.columns()[column].notation : notations_[column];
}

// A "3,5" where training had points casts doubt on a "1.200" beside it, which is then refused.
void RawInput::allow_other_spelling(size_t column, const Cell& cell, size_t row) const {
  const Column& described = schema_.columns()[column];
  if (!notations_.empty() || !is_readable(described, cell, kEitherNotation))
    refuse(described, cell, row);
  const std::lock_guard lock(mutex_);
  if (unambiguous_.contains(column)) return;
  for (const uint32_t other : schema_.used()) {
    const Column& beside = schema_.columns()[other];
    if (!are_spelled_alike(described, beside)) continue;
    for (size_t i = 0; i < rows; ++i) {
      Cell doubted;
      table_.cells(other, i, 1, &doubted);
      if (has_two_readings(beside, doubted)) refuse(beside, doubted, i);
    }
    unambiguous_.insert(other);
  }
}

void RawInput::read_numbers(size_t column, const Block& block) const {
  for (size_t i = 0; i < block.cells.size(); ++i) {
    const Cell& cell = block.cells[i];
    if (cell.type == Cell::Type::number || cell.type == Cell::Type::integer) {
      block.at(i, column) = cell.number;
      continue;
    }
    auto value = number_in(cell, notation_of(column));
    if (!value) {
      allow_other_spelling(column, cell, block.first_row + i);
      value = number_in(cell, kEitherNotation);
    }
    block.at(i, column) = *value;
  }
}

void RawInput::read_dates(size_t column, const Block& block) const {
  const Column& described = schema_.columns()[column];
  bool has_mismatch = false;
  for (size_t i = 0; i < block.cells.size(); ++i) {
    auto moment = read_date(block.cells[i], notation_of(column));
    if (!moment) {
      allow_other_spelling(column, block.cells[i], block.first_row + i);
      moment = read_date(block.cells[i], kEitherNotation);
    }
    block.at(i, column) = moment->seconds;
    has_mismatch |= (described.zone == Zone::none && moment->zone == Zone::other) ||
                    (described.zone == Zone::other && moment->zone == Zone::none);
  }
  if (!has_mismatch) return;
  const std::lock_guard lock(mutex_);
  zone_mismatches_.insert(column);
}

void RawInput::read_categories(size_t column, const Block& block) const {
  const Levels& levels = schema_.levels(column);
  size_t misses = 0, first_miss = 0;
  for (size_t i = 0; i < block.cells.size(); ++i) {
    const Cell& cell = block.cells[i];
    if (const auto code = levels.find(cell)) {
      block.at(i, column) = *code;
      continue;
    }
    const bool is_gap = cell.type == Cell::Type::missing ||
                        (cell.type == Cell::Type::text && is_missing_word(cell.text));
    if (is_gap) continue;
    block.at(i, column) = unseen_category();
    if (misses++ == 0) first_miss = i;
  }
  if (misses == 0) return;
  const std::lock_guard lock(mutex_);
  Unseen& unseen = unseen_[column];
  if (unseen.count == 0 || block.first_row + first_miss < unseen.first_row) {
    unseen.first_row = block.first_row + first_miss;
    unseen.example = describe(block.cells[first_miss]);
  }
  unseen.count += misses;
}

void RawInput::read_texts(size_t column, const Block& block) const {
  thread_local std::string words;
  thread_local std::vector<uint32_t> known;
  for (size_t i = 0; i < block.cells.size(); ++i) {
    const auto found = read_words(block.cells[i], schema_.columns()[column].splits_letters, words);
    if (!found) continue;
    std::string_view rest = *found;
    block.at(i, column) =
        double(std::ranges::count(rest.substr(0, rest.find('_')), ' '));  // less pairs
    known.clear();
    for (size_t end; (end = rest.find(' ')) != rest.npos; rest.remove_prefix(end + 1))
      if (const auto code = schema_.levels(column).find_exactly(rest.substr(0, end)))
        known.push_back(*code);
    std::ranges::sort(known);
    known.erase(std::unique(known.begin(), known.end()), known.end());

    const double scale = 1 / std::sqrt(double(std::max<size_t>(known.size(), 1)));
    size_t slot = schema_.columns().size();
    for (const Derived& derived : schema_.derived()) {
      if (derived.kind == Derived::Kind::word_score && derived.column == column) {
        double sum = 0;
        for (const uint32_t code : known) sum += derived.scores[code];
        block.at(i, slot) = derived.base + sum * scale;
      }
      ++slot;
    }
  }
}

}  // namespace pfnrt
