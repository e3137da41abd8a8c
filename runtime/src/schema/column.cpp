#include "schema/column.h"

#include "schema/numbers.h"
#include "schema/text.h"

namespace pfnrt {
namespace {

std::optional<double> or_gap(std::optional<double> parsed, std::string_view text) {
  return !parsed && is_missing_word(text) ? NAN : parsed;
}

}  // namespace

std::optional<double> read_number(const Cell& cell, Notation notation) {
  if (cell.type == Cell::Type::missing) return NAN;
  if (cell.type == Cell::Type::moment) return {};
  if (cell.type != Cell::Type::text) return cell.number;
  return or_gap(parse_number(cell.text, notation.decimal_mark == ',' ? ',' : '.'), cell.text);
}

std::optional<double> read_date(const Cell& cell, Notation notation) {
  if (cell.type == Cell::Type::missing) return NAN;
  if (cell.type == Cell::Type::moment) return cell.number;
  if (cell.type != Cell::Type::text) return {};
  return or_gap(parse_date(cell.text, notation.date_order), cell.text);
}

std::optional<std::string_view> read_words(const Cell& cell, std::string& memory) {
  if (cell.type == Cell::Type::missing) return {};
  if (cell.type != Cell::Type::text) return words_of(describe(cell), memory);
  if (is_missing_code(cell.text)) return {};
  return words_of(cell.text, memory);
}

}  // namespace pfnrt
