// Numbers as people write them. None of this depends on the process's locale.
#pragma once

#include <optional>
#include <string_view>

namespace pfnrt {

// Digits with a point and an exponent, inf, true or false: what programs write.
std::optional<double> parse_plain_number(std::string_view text);

// Also with thousands marks, a currency, a per cent sign or accountants' brackets; and times of
// day and durations, as seconds. `mark` is the decimal mark.
std::optional<double> parse_number(std::string_view text, char mark);

}  // namespace pfnrt
