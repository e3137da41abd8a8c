#include "schema/column.h"

#include "schema/numbers.h"
#include "schema/text.h"

namespace pfnrt {

std::optional<double> read_number(const Cell& cell, Notation notation) {
  if (cell.type == Cell::Type::missing) return NAN;
  if (cell.type == Cell::Type::moment) return {};
  if (cell.type != Cell::Type::text) return cell.number;
  if (cell.text.empty()) return NAN;  // as below, but without trying every spelling first
  const auto parsed = parse_number(cell.text, notation.decimal_mark == ',' ? ',' : '.');
  return !parsed && is_missing_word(cell.text) ? NAN : parsed;
}

std::optional<Moment> read_date(const Cell& cell, Notation notation) {
  constexpr Moment kGap{NAN, Zone::unknown};
  if (cell.type == Cell::Type::missing) return kGap;
  if (cell.type == Cell::Type::moment) return Moment{cell.number, cell.zone, cell.text};
  const bool is_text = cell.type == Cell::Type::text;
  if (const auto parsed = is_text ? parse_date(cell.text, notation.date_order) : std::nullopt)
    return parsed;
  if (is_text && is_missing_word(cell.text)) return kGap;
  const auto day =
      date_of_digits(is_text ? parse_plain_number(trimmed(cell.text)).value_or(0) : cell.number);
  return day ? std::optional(Moment{*day, Zone::none}) : std::nullopt;
}

std::optional<std::string_view> read_words(const Cell& cell, bool splits_letters,
                                           std::string& memory) {
  if (cell.type == Cell::Type::missing) return {};
  if (cell.type != Cell::Type::text) return words_of(describe(cell), splits_letters, memory);
  if (is_missing_code(cell.text)) return {};
  return words_of(cell.text, splits_letters, memory);
}

}  // namespace pfnrt
