// A cursor over text, for the parsers of numbers and dates.
#pragma once

#include "schema/text.h"

namespace pfnrt {

struct Scanner {
  std::string_view rest;

  bool done() const { return rest.empty(); }

  // Each of the rest moves past what it finds.
  bool take(char lower_case) {
    const bool found = !done() && to_lower(rest[0]) == lower_case;
    rest.remove_prefix(found);
    return found;
  }

  std::string_view take_while(auto belongs) {
    size_t size = 0;
    while (size < rest.size() && belongs(rest[size])) ++size;
    const std::string_view run = rest.substr(0, size);
    rest.remove_prefix(size);
    return run;
  }

  std::string_view digits() { return take_while(is_digit); }
  std::string_view letters() { return take_while(is_letter); }
  std::string_view any_of(std::string_view set) {
    return take_while([set](char c) { return set.find(c) != set.npos; });
  }
};

// Of at most nine digits.
constexpr int value_of(std::string_view digits) {
  int value = 0;
  for (const char digit : digits) value = 10 * value + (digit - '0');
  return value;
}

}  // namespace pfnrt
