#include "schema/dates.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>

#include "schema/scanner.h"

namespace pfnrt {
namespace {

namespace chrono = std::chrono;

constexpr std::string_view kSeparators = "-/., ";
constexpr std::string_view kMonths[] = {"january",   "february", "march",    "april",
                                        "may",       "june",     "july",     "august",
                                        "september", "october",  "november", "december"};
constexpr std::string_view kWeekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                          "friday", "saturday", "sunday"};

// Hours ahead of UTC. CST and PST are North America's, as in e-mail. IST, which India, Ireland and
// Israel share, is left out.
constexpr std::pair<std::string_view, double> kZones[] = {
    {"", 0},      {"z", 0},    {"utc", 0},    {"gmt", 0},     {"hst", -10}, {"akst", -9},
    {"akdt", -8}, {"pst", -8}, {"pdt", -7},   {"mst", -7},    {"mdt", -6},  {"cst", -6},
    {"cdt", -5},  {"est", -5}, {"edt", -4},   {"ast", -4},    {"adt", -3},  {"wet", 0},
    {"west", 1},  {"bst", 1},  {"cet", 1},    {"cest", 2},    {"mez", 1},   {"mesz", 2},
    {"eet", 2},   {"eest", 3}, {"msk", 3},    {"wat", 1},     {"cat", 2},   {"sast", 2},
    {"eat", 3},   {"pkt", 5},  {"wib", 7},    {"hkt", 8},     {"sgt", 8},   {"awst", 8},
    {"jst", 9},   {"kst", 9},  {"acst", 9.5}, {"acdt", 10.5}, {"aest", 10}, {"aedt", 11},
    {"nzst", 12}, {"nzdt", 13}};

// From 1, or 0 if `word` neither is nor abbreviates one of the names.
int place_among(std::string_view word, const auto& names) {
  for (size_t i = 0; i < std::size(names) && word.size() >= 3; ++i)
    if (equals_lowered(word, names[i].substr(0, word.size()))) return int(i) + 1;
  return 0;
}

// One of a date's two or three parts.
struct Part {
  int value = 0;
  size_t digits = 0;  // 0 for a month's name
};

std::optional<Part> take_part(Scanner& in) {
  const std::string_view digits = in.digits();
  if (digits.size() > 4) return {};
  if (digits.empty()) {
    const int month = place_among(in.letters(), kMonths);
    return month ? std::optional(Part{month, 0}) : std::nullopt;
  }
  for (const std::string_view ordinal : {"st", "nd", "rd", "th"})
    if (equals_lowered(in.rest.substr(0, 2), ordinal)) in.rest.remove_prefix(2);
  return Part{value_of(digits), digits.size()};
}

std::optional<double> start_of(Part year, Part month, Part day) {
  if ((year.digits != 2 && year.digits != 4) || month.digits > 2 || day.digits == 0 ||
      day.digits > 2)
    return {};
  const int century = year.digits == 4 ? 0 : year.value < 69 ? 2000 : 1900;  // as strptime does
  const auto date = chrono::year(century + year.value) / month.value / day.value;
  if (!date.ok()) return {};
  return double(chrono::sys_days(date).time_since_epoch().count()) * kSecondsADay;
}

std::optional<double> start_of_day(const std::array<Part, 3>& parts, DateOrder order) {
  const auto [first, second, third] = parts;
  if (first.digits == 4) return start_of(first, second, third);
  if (first.digits == 0) return start_of(third, first, second);
  if (second.digits == 0 || order == DateOrder::dmy) return start_of(third, second, first);
  if (order == DateOrder::mdy) return start_of(third, first, second);
  if (order == DateOrder::ymd) return start_of(first, second, third);
  const auto day_first = start_of(third, second, first),
             month_first = start_of(third, first, second);
  if (day_first && month_first && day_first != month_first) return {};
  return day_first ? day_first : month_first;
}

std::optional<double> start_of_month(Part first, Part second, std::string_view separator) {
  const auto [year, month] =
      first.digits == 4 ? std::pair(first, second) : std::pair(second, first);
  const bool clear =
      month.digits == 0 || (month.digits == 2 && (separator == "-" || separator == "/"));
  return clear && year.digits == 4 ? start_of(year, month, {1, 1}) : std::nullopt;
}

// 2024Q1, 2024-Q1 or Q1 2024
std::optional<double> start_of_quarter(Scanner in) {
  std::string_view year = in.digits();
  in.any_of(" -");
  const std::string_view quarter = in.take('q') ? in.digits() : "";
  in.any_of(" -/");
  if (year.empty()) year = in.digits();
  if (year.size() != 4 || quarter.size() != 1 || quarter == "0" || !in.done()) return {};
  return start_of({value_of(year), 4}, {3 * value_of(quarter) - 2, 2}, {1, 1});
}

std::optional<int> take_sixtieths(Scanner& in, int most) {
  const std::string_view digits = in.digits();
  if (digits.size() != 2 || value_of(digits) > most) return {};
  return value_of(digits);
}

double take_fraction(Scanner& in) {
  if (!in.take('.') && !in.take(',')) return 0;
  const std::string_view digits = in.digits().substr(0, 9);
  return value_of(digits) / std::pow(10.0, double(digits.size()));
}

std::optional<double> take_clock(Scanner& in, int most_hours) {
  const std::string_view hour_digits = in.digits();
  if (hour_digits.empty() || hour_digits.size() > 4 || !in.take(':')) return {};
  int hours = value_of(hour_digits);
  const auto minutes = take_sixtieths(in, 59);
  const auto seconds = in.take(':') ? take_sixtieths(in, 60) : 0;
  if (!minutes || !seconds || hours > most_hours) return {};
  const double fraction = take_fraction(in);
  in.any_of(" ");
  const std::string_view half = in.rest.substr(0, 2);
  if (equals_lowered(half, "am") || equals_lowered(half, "pm")) {
    hours = hours % 12 + (equals_lowered(half, "pm") ? 12 : 0);
    in.rest.remove_prefix(2);
  }
  return 3600.0 * hours + 60 * *minutes + *seconds + fraction;
}

std::optional<Moment> without_zone(std::optional<double> seconds) {
  return seconds ? std::optional(Moment{*seconds, Zone::none}) : std::nullopt;
}

// Since midnight in UTC.
std::optional<Moment> time_of_day(Scanner in) {
  if (in.done()) return without_zone(0);
  const std::string_view separator = in.any_of("Tt, ");
  const bool is_bare_hour = equals_lowered(separator, "t") && in.rest.size() == 2;
  if (is_bare_hour) {
    const auto hours = take_sixtieths(in, 24);
    return hours ? without_zone(3600.0 * *hours) : std::nullopt;
  }
  const auto clock = separator.empty() ? std::nullopt : take_clock(in, 24);
  const auto offset = zone_offset(in.rest);
  if (!clock || !offset) return {};
  const Zone zone = in.done() ? Zone::none : *offset == 0 ? Zone::utc : Zone::other;
  return Moment{*clock - *offset, zone, in.rest};
}

// In "Jul 1 14:00:00 EDT 2024", as Unix and Java write it, the year ends the text.
std::optional<Part> take_last_part(Scanner& in) {
  if (in.rest.size() > 8 && in.rest.find(':') == 3) {
    Scanner year{in.rest.substr(in.rest.size() - 4)};
    in.rest = in.rest.substr(0, in.rest.size() - 5);
    return take_part(year);
  }
  return in.any_of(kSeparators).empty() ? std::nullopt : take_part(in);
}

chrono::year_month_day day_of(double seconds) {
  const double days = std::clamp(std::floor(seconds / kSecondsADay), -1e7, 1e7);
  return chrono::sys_days(chrono::days(int(days)));
}

// Such as 1.2.11. People who write dots and a short year pad the day and the month.
bool is_version(const std::array<Part, 3>& parts, std::string_view separator) {
  const auto [first, second, third] = parts;
  return separator == "." && third.digits == 2 && first.digits <= 2 && second.digits > 0 &&
         (first.digits == 1 || second.digits == 1);
}

}  // namespace

std::optional<Moment> parse_date(std::string_view text, DateOrder order) {
  constexpr size_t kLongest = 80;
  thread_local std::string plain;
  if (text.size() > kLongest) return {};
  Scanner in{is_ascii(text) ? trimmed(text) : folded(text, plain)};
  if (const auto quarter = start_of_quarter(in)) return without_zone(quarter);
  if (Scanner ahead = in; place_among(ahead.letters(), kWeekdays)) {
    ahead.any_of("., ");
    in = ahead;
  }
  const auto first = take_part(in);
  const std::string_view separator = in.any_of(kSeparators);
  const auto second = take_part(in);
  if (!first || !second || separator.empty()) return {};
  if (in.done()) return without_zone(start_of_month(*first, *second, separator));
  const auto third = take_last_part(in);
  if (!third) return {};
  const std::array parts = {*first, *second, *third};
  if (in.done() && is_version(parts, separator)) return {};
  const auto day = start_of_day(parts, order);
  const auto time = time_of_day(in);
  if (!day || !time) return {};
  return Moment{*day + time->seconds, time->zone, time->zone_name};
}

std::optional<double> date_of_digits(double number) {
  if (!(number > 1900'00'00 && number < 2200'00'00) || number != std::floor(number)) return {};
  const int digits = int(number);
  return start_of({digits / 10'000, 4}, {digits / 100 % 100, 2}, {digits % 100, 2});
}

std::optional<double> zone_offset(std::string_view text) {
  // An offset may have its zone's name after it: -04:00[America/New_York], or -0400 (EDT).
  Scanner in{trimmed(text.substr(0, text.find_first_of("[(", 2)))};
  const std::string_view name = in.letters();
  const auto is_it = [&](const auto& zone) { return equals_lowered(name, zone.first); };
  const auto* const zone = std::ranges::find_if(kZones, is_it);
  if (zone == std::end(kZones)) return {};
  if (in.done()) return 3600 * zone->second;
  const int sign = in.take('+') ? 1 : in.take('-') ? -1 : 0;
  const std::string_view hours = in.digits();
  const std::string_view minutes =
      in.take(':') ? in.digits() : hours.substr(std::min<size_t>(2, hours.size()));
  if (in.take(' ')) in.letters();  // Go writes -0400 EDT
  if (zone->second != 0 || sign == 0 || hours.empty() || minutes.size() > 2 || !in.done())
    return {};
  return sign * (3600 * value_of(hours.substr(0, 2)) + 60 * value_of(minutes));
}

double Clock::local(double seconds) const {
  if (offsets.empty()) return seconds;
  return seconds + offsets[size_t(std::ranges::upper_bound(changes, seconds) - changes.begin())];
}

Zone zone_named(std::string_view name) {
  if (name.empty()) return Zone::none;
  if (name.starts_with("Etc/")) name.remove_prefix(4);
  return zone_offset(name) == 0 ? Zone::utc : Zone::other;
}

std::optional<double> parse_duration(std::string_view text) {
  Scanner in{trimmed(text)};
  const double sign = in.take('-') ? -1 : 1;
  Scanner ahead = in;
  const std::string_view count = ahead.digits();
  ahead.take(' ');
  const std::string_view unit = ahead.letters();
  if (count.empty() || count.size() > 9 || (unit != "day" && unit != "days")) {
    const auto clock = take_clock(in, 9999);
    return clock && in.done() ? std::optional(sign * *clock) : std::nullopt;
  }
  // The sign belongs to the days alone: "-1 days +23:00:00" is an hour below zero.
  ahead.any_of(", +");
  const auto clock = ahead.done() ? 0 : take_clock(ahead, 24);
  if (!clock || !ahead.done()) return {};
  return sign * value_of(count) * kSecondsADay + *clock;
}

size_t day_from_march(double seconds) {
  const chrono::year_month_day date = day_of(seconds);
  const unsigned months = (unsigned(date.month()) + 9) % 12;
  return (153 * months + 2) / 5 + unsigned(date.day()) - 1;  // five months have 153 days
}

std::string format_day(double seconds) {
  const chrono::year_month_day date = day_of(seconds);
  char text[32];
  std::snprintf(text, sizeof text, "%04d-%02u-%02u", int(date.year()), unsigned(date.month()),
                unsigned(date.day()));
  return text;
}

}  // namespace pfnrt
