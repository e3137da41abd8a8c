#include "schema/levels.h"

#include <charconv>

#include "schema/dates.h"
#include "schema/numbers.h"
#include "schema/text.h"

namespace pfnrt {
namespace {

// Equal numbers share a name, since one gap turns a batch's integers into floats. Fractions keep
// the digits that float32 does.
class NumberName {
 public:
  explicit NumberName(int64_t whole) { end_at(std::to_chars(text_, std::end(text_), whole)); }

  explicit NumberName(double number) {
    const bool whole = std::abs(number) < 0x1p64 && number == std::floor(number);
    const auto format = whole ? std::chars_format::fixed : std::chars_format::general;
    end_at(std::to_chars(text_, std::end(text_), number + 0.0, format, whole ? 0 : 7));
  }

  operator std::string_view() const { return {text_, size_}; }

 private:
  void end_at(std::to_chars_result written) { size_ = size_t(written.ptr - text_); }

  char text_[32];
  size_t size_;
};

std::optional<NumberName> name_as_number(std::string_view text) {
  text = trimmed(text);
  int64_t whole;
  const auto read = std::from_chars(text.data(), text.data() + text.size(), whole);
  if (read.ec == std::errc() && read.ptr == text.data() + text.size()) return NumberName(whole);
  const auto number = parse_plain_number(text);
  // Two long codes must not meet by rounding.
  if (!number || std::abs(*number) > 0x1p53) return {};
  return NumberName(*number);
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
    if (const auto number = name_as_number(name)) numbers_.add(*number, code);
    if (const auto moment = parse_date(name, DateOrder::open))
      moments_.add(name_of_moment(*moment), code);
  }
}

std::optional<uint32_t> Levels::find(const Cell& cell) const {
  switch (cell.type) {
    case Cell::Type::text:
      return find_text(cell.text);
    case Cell::Type::number:
      return find_number(NumberName(cell.number));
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
  if (const auto number = name_as_number(text)) return find_number(*number);
  const auto moment = parse_date(text, DateOrder::open);
  return moment ? moments_.find(name_of_moment(*moment)) : std::nullopt;
}

std::optional<uint32_t> Levels::find_number(std::string_view name) const {
  const auto code = exact_.find(name);
  return code ? code : numbers_.find(name);
}

}  // namespace pfnrt
