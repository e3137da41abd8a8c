#include "schema/levels.h"

#include <charconv>

#include "schema/dates.h"
#include "schema/numbers.h"
#include "schema/text.h"

namespace pfnrt {
namespace {

// The digits of a fraction that survive any program's text, and float32.
constexpr int kFullDigits = 15, kShortDigits = 7;

// Equal numbers share a name, since one gap turns a batch's integers into floats.
class NumberName {
 public:
  explicit NumberName(int64_t whole) { end_at(std::to_chars(text_, std::end(text_), whole)); }

  explicit NumberName(double number, int digits = kFullDigits) {
    const bool whole = std::abs(number) < 0x1p64 && number == std::floor(number);
    const auto format = whole ? std::chars_format::fixed : std::chars_format::general;
    end_at(std::to_chars(text_, std::end(text_), number + 0.0, format, whole ? 0 : digits));
  }

  operator std::string_view() const { return {text_, size_}; }

 private:
  void end_at(std::to_chars_result written) { size_ = size_t(written.ptr - text_); }

  char text_[32];
  size_t size_;
};

bool may_be_rounded(double number) {
  const NumberName full(number);
  const auto is_full = [&](std::string_view name) { return name == std::string_view(full); };
  return is_full(NumberName(number, kShortDigits)) || is_full(NumberName(double(float(number))));
}

// A gap if the text is no number.
Cell as_number(std::string_view text) {
  text = trimmed(text);
  int64_t whole;
  const auto read = std::from_chars(text.data(), text.data() + text.size(), whole);
  if (read.ec == std::errc() && read.ptr == text.data() + text.size())
    return Cell::of_integer(whole);
  const auto number = parse_plain_number(text);
  // Two long codes must not meet by rounding.
  return number && std::abs(*number) <= 0x1p53 ? Cell::of_number(*number) : Cell{};
}

NumberName name_of_moment(double seconds) { return NumberName(std::round(seconds * 1e3)); }

}  // namespace

void Levels::Index::add(std::string_view key, uint32_t code) {
  const auto [entry, is_new] = codes_.emplace(key, code);
  if (!is_new) entry->second.reset();
}

std::optional<uint32_t> Levels::Index::find(std::string_view key) const {
  const auto entry = codes_.find(key);
  return entry == codes_.end() ? std::nullopt : entry->second;
}

Levels::Levels(std::span<const std::string> names) {
  std::string key;
  for (uint32_t code = 0; code < names.size(); ++code) {
    const std::string& name = names[code];
    exact_.add(name, code);
    canonical_.add(canonical(name, key), code);
    folded_.add(folded(name, key), code);
    if (const Cell cell = as_number(name); cell.type != Cell::Type::missing) {
      const bool is_integer = cell.type == Cell::Type::integer;
      numbers_.add(is_integer ? NumberName(cell.integer) : NumberName(cell.number), code);
      const NumberName short_name =
          is_integer ? NumberName(cell.integer) : NumberName(cell.number, kShortDigits);
      by_short_name_.add(short_name, code);
      if (may_be_rounded(cell.number)) rounded_by_short_name_.add(short_name, code);
    }
    if (const auto moment = parse_date(name, DateOrder::open))
      moments_.add(name_of_moment(moment->seconds), code);
  }
}

std::optional<uint32_t> Levels::find(const Cell& cell) const {
  switch (cell.type) {
    case Cell::Type::text:
      return find_text(cell.text);
    case Cell::Type::number:
      return find_real(cell.number);
    case Cell::Type::integer:
      return find_number(NumberName(cell.integer));
    case Cell::Type::truth:
      return find_text(cell.integer ? "True" : "False");
    case Cell::Type::moment:
      return moments_.find(name_of_moment(cell.number));
    case Cell::Type::missing:
      break;
  }
  return {};
}

std::optional<uint32_t> Levels::find_text(std::string_view text) const {
  if (const auto code = exact_.find(text)) return code;
  thread_local std::string key;
  if (const auto code = canonical_.find(canonical(text, key))) return code;
  if (const auto code = folded_.find(folded(text, key))) return code;
  if (const Cell number = as_number(text); number.type != Cell::Type::missing) return find(number);
  const auto moment = parse_date(text, DateOrder::open);
  return moment ? moments_.find(name_of_moment(moment->seconds)) : std::nullopt;
}

std::optional<uint32_t> Levels::find_number(std::string_view name) const {
  const auto code = exact_.find(name);
  return code ? code : numbers_.find(name);
}

std::optional<uint32_t> Levels::find_real(double number) const {
  if (const auto code = find_number(NumberName(number))) return code;
  const NumberName short_name(number, kShortDigits);
  if (const auto code = exact_.find(short_name)) return code;
  return (may_be_rounded(number) ? by_short_name_ : rounded_by_short_name_).find(short_name);
}

}  // namespace pfnrt
