// Dates and times as people write them. All results are seconds, and no zone means UTC.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/cell.h"

namespace pfnrt {

constexpr double kSecondsADay = 86'400;

// Of a date that is all digits, with no year in front. The values are stored.
enum class DateOrder : uint32_t { open = 0, dmy = 1, mdy = 2, ymd = 3 };

// A time zone's rule. With no offsets it is UTC.
struct Clock {
  std::vector<double> changes = {};  // the instants at which the offset changes, in order
  std::vector<double> offsets = {};  // ahead of UTC: before each change, and after the last

  double local(double seconds) const;
};

// Since 1970. A month or a quarter means its first day. With an open order, a date that has two
// readings has none.
std::optional<Moment> parse_date(std::string_view text, DateOrder order);

// Of a number such as 20240131, in the years 1900 to 2199.
std::optional<double> date_of_digits(double number);

// How far a zone such as EDT, +09:00 or UTC-5 is ahead of UTC.
std::optional<double> zone_offset(std::string_view text);

// Of a name such as Asia/Tokyo or +09:00. An empty one is no zone.
Zone zone_named(std::string_view name);

// Such as 13:05, 1:05:30 pm or 2 days 04:00:00.
std::optional<double> parse_duration(std::string_view text);

// Whole seconds apart from the rest, so that every unit gives the same double.
inline double ticks_to_seconds(int64_t ticks, int64_t per_second) {
  return double(ticks / per_second) + double(ticks % per_second) / double(per_second);
}

// From 0 on 1 March to 365 on 29 February, so that a leap year moves no other day.
size_t day_from_march(double seconds);

// YYYY-MM-DD
std::string format_day(double seconds);

}  // namespace pfnrt
