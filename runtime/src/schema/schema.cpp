#include "schema/schema.h"

#include <algorithm>
#include <numeric>

namespace pfnrt {
namespace {

constexpr double kDaysAYear = 365.2425;
constexpr size_t kDaysALeapYear = 366;
constexpr double kDaysFromMondayTo1970 = 3;

double fraction_of(double value) { return value - std::floor(value); }

bool is_part_of_date(Derived::Kind kind) {
  return (kind >= Derived::Kind::hour && kind <= Derived::Kind::season) ||
         (kind >= Derived::Kind::day_of_month && kind <= Derived::Kind::day_of_year);
}

double on_schedule(double seconds, double step) {
  const double nearest = std::round(seconds / step) * step;
  return std::abs(seconds - nearest) <= step / 10 ? nearest : seconds;
}

bool has_levels(const Column& column) {
  return column.kind == ColumnKind::category || column.kind == ColumnKind::text;
}

bool is_valid(const Column& column) {
  const char mark = column.notation.decimal_mark;
  const auto& [changes, offsets] = column.clock;
  return column.kind <= ColumnKind::text && (mark == 0 || mark == '.' || mark == ',') &&
         column.notation.date_order <= DateOrder::ymd && column.zone <= Zone::other &&
         (offsets.empty() || offsets.size() == changes.size() + 1);
}

bool suits(const Derived& derived, const Column& column) {
  const bool scores_all = derived.scores.size() == column.categories.size();
  switch (derived.kind) {
    case Derived::Kind::presence:
      return column.kind != ColumnKind::ignored;
    case Derived::Kind::hour:
    case Derived::Kind::weekday:
    case Derived::Kind::season:
      return column.kind == ColumnKind::date;
    case Derived::Kind::day_of_month:
    case Derived::Kind::month_end:
    case Derived::Kind::day_of_year:
      return column.kind == ColumnKind::date && derived.scores.size() == kDaysALeapYear;
    case Derived::Kind::level_score:
      return column.kind == ColumnKind::category && scores_all;
    case Derived::Kind::word_score:
      return column.kind == ColumnKind::text && scores_all;
  }
  return false;
}

}  // namespace

double Derived::from(double value, const Clock& clock) const {
  if (is_part_of_date(kind))
    value = base > 0 ? on_schedule(clock.local(value), base) : clock.local(value);
  const double days = value / kSecondsADay;
  switch (kind) {
    case Kind::presence:
      return !std::isnan(value);
    case Kind::hour:
      return (value - std::floor(days) * kSecondsADay) / 3600;
    case Kind::weekday:
      return std::round(7 * fraction_of((std::floor(days) + kDaysFromMondayTo1970) / 7));
    case Kind::season:
      return fraction_of(days / kDaysAYear);
    case Kind::month_end:
      value += 7 * kSecondsADay;
      [[fallthrough]];
    case Kind::day_of_month:
    case Kind::day_of_year:
      return std::isnan(value) ? NAN : scores[day_from_march(value)];
    case Kind::level_score:
      return value >= 0 && value < double(scores.size()) ? scores[size_t(value)] : base;
    case Kind::word_score:
      break;
  }
  return NAN;
}

Schema::Schema(std::vector<Column> columns, std::vector<Derived> derived)
    : columns_(std::move(columns)), derived_(std::move(derived)) {
  std::vector<Levels> levels(columns_.size());
  for (uint32_t j = 0; j < columns_.size(); ++j) {
    const Column& column = columns_[j];
    if (!is_valid(column)) fail<DamagedFile>("The kind or notation of column ", j, " is unknown");
    if (has_levels(column)) levels[j] = Levels(column.categories);
    if (column.kind != ColumnKind::ignored) used_.push_back(j);
  }
  for (const Derived& slot : derived_)
    if (slot.column >= columns_.size() || !suits(slot, columns_[slot.column]))
      fail<DamagedFile>("A derived feature does not suit column ", slot.column);
  levels_ = std::make_shared<const std::vector<Levels>>(std::move(levels));
}

Schema::Schema(RecordReader& record) : Schema{record.array<Column>(), record.array<Derived>()} {
  const auto used = record.array<uint32_t>();
  require(all_below(used, columns_.size()), "a column in use does not exist");
  use_only(used);
}

size_t Schema::owner(size_t slot) const {
  return slot < columns_.size() ? slot : derived_[slot - columns_.size()].column;
}

size_t Schema::level_count(size_t slot) const {
  const bool coded = slot < columns_.size() && columns_[slot].kind == ColumnKind::category;
  return coded ? columns_[slot].categories.size() : 0;
}

void Schema::use_only(std::span<const uint32_t> slots) {
  std::vector<bool> wanted(columns_.size());
  for (const uint32_t slot : slots) wanted[owner(slot)] = true;
  std::erase_if(used_, [&](uint32_t column) { return !wanted[column]; });
}

}  // namespace pfnrt
