// Dates and times as people write them. All results are seconds, and no zone means UTC.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "schema/cell.h"

namespace pfnrt {

constexpr double kSecondsADay = 86'400;

// Of a date that is all digits, with no year in front. The values are stored.
enum class DateOrder : uint32_t { open = 0, dmy = 1, mdy = 2, ymd = 3 };

// Since 1970. A month or a quarter means its first day. With an open order, a date that has two
// readings has none.
std::optional<Moment> parse_date(std::string_view text, DateOrder order);

// Of a name such as Asia/Tokyo or +09:00. An empty one is no zone.
Zone zone_named(std::string_view name);

// Such as 13:05, 1:05:30 pm or 2 days 04:00:00.
std::optional<double> parse_duration(std::string_view text);

// Whole seconds apart from the rest, so that every unit gives the same double.
inline double ticks_to_seconds(int64_t ticks, int64_t per_second) {
  return double(ticks / per_second) + double(ticks % per_second) / double(per_second);
}

// YYYY-MM-DD
std::string format_day(double seconds);

}  // namespace pfnrt
