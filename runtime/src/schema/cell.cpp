#include "schema/cell.h"

#include <charconv>

#include "schema/dates.h"

namespace pfnrt {

std::string describe(const Cell& cell) {
  constexpr size_t kLongest = 80;
  switch (cell.type) {
    case Cell::Type::missing:
      return "a gap";
    case Cell::Type::integer:
      return std::to_string(cell.integer);
    case Cell::Type::truth:
      return cell.integer ? "True" : "False";
    case Cell::Type::moment:
      return "the date " + format_day(cell.number);
    case Cell::Type::number: {
      char digits[32];
      return {digits, std::to_chars(digits, std::end(digits), cell.number).ptr};
    }
    case Cell::Type::text:
      break;
  }
  size_t end = std::min(kLongest, cell.text.size());
  while (end < cell.text.size() && (cell.text[end] & 0xc0) == 0x80) ++end;  // a whole character
  std::string shown = "'";
  shown.append(cell.text.substr(0, end)).append(end < cell.text.size() ? "...'" : "'");
  return shown;
}

}  // namespace pfnrt
