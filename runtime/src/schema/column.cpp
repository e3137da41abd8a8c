#include "schema/column.h"

#include "schema/numbers.h"
#include "schema/text.h"

namespace pfnrt {

std::optional<double> read_number(const Cell& cell, Notation notation) {
  if (cell.type == Cell::Type::missing) return NAN;
  if (cell.type == Cell::Type::moment) return {};
  if (cell.type != Cell::Type::text) return cell.number;
  const auto parsed = parse_number(cell.text, notation.decimal_mark == ',' ? ',' : '.');
  return !parsed && is_missing_word(cell.text) ? NAN : parsed;
}

std::optional<Moment> read_date(const Cell& cell, Notation notation) {
  constexpr Moment kGap{NAN, Zone::unknown};
  if (cell.type == Cell::Type::missing) return kGap;
  if (cell.type == Cell::Type::moment) return Moment{cell.number, cell.zone};
  if (cell.type != Cell::Type::text) return {};
  const auto parsed = parse_date(cell.text, notation.date_order);
  return !parsed && is_missing_word(cell.text) ? kGap : parsed;
}

std::optional<std::string_view> read_words(const Cell& cell, std::string& memory) {
  if (cell.type == Cell::Type::missing) return {};
  if (cell.type != Cell::Type::text) return words_of(describe(cell), memory);
  if (is_missing_code(cell.text)) return {};
  return words_of(cell.text, memory);
}

}  // namespace pfnrt
