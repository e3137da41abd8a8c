#include "schema/numbers.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "schema/dates.h"
#include "schema/scanner.h"

namespace pfnrt {
namespace {

// In folded form. Where one begins another, the longer is first.
constexpr std::string_view kCurrencySigns[] = {
    "us$", "au$", "ca$", "nz$", "hk$", "mx$", "a$", "c$", "s$", "r$", "$", "€",  "£",
    "¥",   "₹",   "₩",   "₽",   "₺",   "₪",   "₫",  "₱",  "₦",  "₴",  "฿", "zł", "kc\u030c"};
// These could also begin a code such as CAD2, so a space or a fraction must go with them.
constexpr std::string_view kCurrencyCodes =
    "aed ars aud bdt bgn brl cad chf clp cny cop czk dkk egp eur gbp hkd huf idr ils inr isk jpy "
    "kes krw kwd mad mxn myr ngn nok nzd pen php pkr pln qar rmb ron rub sar sek sgd thb try twd "
    "uah usd vnd zar kr. fr. rs. kr rs ";

constexpr double kExactPowers[] = {1,   1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                   1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};

// The digits of a number, and the power of ten that they are multiplied by.
class Digits {
 public:
  void append(std::string_view run, bool is_fraction) {
    for (const char digit : run) {
      const bool kept = size_ < kMostDigits;
      if (kept && (size_ > 0 || digit != '0')) text_[size_++] = digit;
      power += is_fraction ? -int(kept) : int(!kept);
    }
  }

  // Correctly rounded. Without a decimal mark, strtod reads alike in every locale.
  double value() {
    if (size_ == 0) return 0;
    if (size_ <= 15 && power <= 0 && power >= -15) {
      int64_t whole = 0;
      for (size_t i = 0; i < size_; ++i) whole = 10 * whole + (text_[i] - '0');
      return double(whole) / kExactPowers[-power];
    }
    text_[size_] = 'e';
    *std::to_chars(text_ + size_ + 1, std::end(text_) - 1, power).ptr = '\0';
    return std::strtod(text_, nullptr);
  }

  int64_t power = 0;

 private:
  static constexpr size_t kMostDigits = 40;
  char text_[kMostDigits + 24];
  size_t size_ = 0;
};

// After `lead`, groups such as ",234,567". Indian ones have two digits, except for the last.
bool take_groups(Scanner& in, std::string_view lead, char mark, Digits& digits) {
  const char other_mark = mark == '.' ? ',' : '.';
  size_t last = 3;
  while (in.take(other_mark) || in.take(' ') || in.take('\'')) {
    const std::string_view group = in.digits();
    last = group.size();
    if (lead.empty() || lead.size() > 3 || lead[0] == '0' || last < 2 || last > 3) return false;
    digits.append(group, false);
  }
  return last == 3;
}

std::optional<double> parse_unsigned(std::string_view text, char mark, bool grouped,
                                     int power = 0) {
  Scanner in{text};
  Digits digits;
  const std::string_view whole = in.digits();
  digits.append(whole, false);
  if (grouped && !take_groups(in, whole, mark, digits)) return {};
  const std::string_view fraction = in.take(mark) ? in.digits() : "";
  digits.append(fraction, true);
  if (whole.empty() && fraction.empty()) {
    if (equals_lowered(text, "inf") || equals_lowered(text, "infinity")) return INFINITY;
    return {};
  }
  if (in.take('e')) {
    const bool negative = !in.take('+') && in.take('-');
    const std::string_view exponent = in.digits();
    if (exponent.empty() || exponent.size() > 6) return {};
    digits.power += negative ? -value_of(exponent) : value_of(exponent);
  }
  digits.power += power;
  return in.done() ? std::optional(digits.value()) : std::nullopt;
}

std::optional<double> parse_signed(std::string_view text, char mark) {
  const bool negative = text.starts_with('-');
  text.remove_prefix(negative || text.starts_with('+'));
  const auto size = parse_unsigned(text, mark, false);
  return size && negative ? -*size : size;
}

// Most cells of a file: up to 15 digits, with perhaps a minus and a mark. One pass reads them.
std::optional<double> parse_short(std::string_view text, char mark) {
  const bool negative = text.starts_with('-');
  text.remove_prefix(negative);
  if (text.empty() || text.size() > 15 || !is_digit(text[0])) return {};
  int64_t whole = 0;
  size_t decimals = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (is_digit(text[i])) {
      whole = 10 * whole + (text[i] - '0');
    } else if (text[i] == mark && decimals == 0) {
      decimals = text.size() - i - 1;
    } else {
      return {};
    }
  }
  const double size = double(whole) / kExactPowers[decimals];
  return negative ? -size : size;
}

std::optional<double> parse_truth(std::string_view text) {
  if (equals_lowered(text, "true")) return 1;
  if (equals_lowered(text, "false")) return 0;
  return {};
}

// What stands around the digits.
class Ornaments {
 public:
  explicit Ornaments(std::string_view text) : body(text) {
    while (peel()) body = trimmed(body);
  }

  std::string_view body;
  int minuses = 0, pluses = 0, opened = 0, closed = 0, per_cents = 0, currencies = 0;

 private:
  bool front(std::string_view ornament, int& count) {
    if (!body.starts_with(ornament)) return false;
    body.remove_prefix(ornament.size());
    return ++count;
  }

  bool back(std::string_view ornament, int& count) {
    if (!body.ends_with(ornament)) return false;
    body.remove_suffix(ornament.size());
    return ++count;
  }

  bool peel() {
    if (front("-", minuses) || back("-", minuses) || front("+", pluses) || front("(", opened) ||
        back(")", closed) || back("%", per_cents) || front("%", per_cents))
      return true;
    if (body.empty() || (is_digit(body.front()) && is_digit(body.back()))) return false;
    for (const std::string_view sign : kCurrencySigns)
      if (front(sign, currencies) || back(sign, currencies)) return true;
    if (body.find_first_of(" .,") == body.npos) return false;
    for (Scanner codes{kCurrencyCodes}; !codes.done(); codes.take(' ')) {
      const std::string_view code = codes.take_while([](char c) { return c != ' '; });
      if (front(code, currencies) || back(code, currencies)) return true;
    }
    return false;
  }
};

void replace_all(std::string& text, std::string_view old, char replacement) {
  for (size_t at; (at = text.find(old)) != text.npos;) {
    text[at] = replacement;
    text.erase(at + 1, old.size() - 1);
  }
}

std::optional<double> parse_ornamented(std::string_view text, char mark) {
  thread_local std::string plain;
  folded(text, plain);
  replace_all(plain, "\u2212", '-');
  replace_all(plain, "\u2019", '\'');
  const Ornaments found(plain);
  const bool is_accounting_zero = found.body.empty() && found.minuses == 1 && found.currencies == 1;
  if (is_accounting_zero) return 0;
  if (found.opened != found.closed || found.minuses + found.pluses + found.opened > 1 ||
      found.per_cents + found.currencies > 1)
    return {};
  const auto size = parse_unsigned(found.body, mark, true, -2 * found.per_cents);
  return size && found.minuses + found.opened ? -*size : size;
}

}  // namespace

std::optional<double> parse_plain_number(std::string_view text) {
  text = trimmed(text);
  if (const auto number = parse_signed(text, '.')) return number;
  return parse_truth(text);
}

std::optional<double> parse_number(std::string_view text, char mark) {
  constexpr size_t kLongestOrnamented = 64;
  if (const auto number = parse_short(text, mark)) return number;
  text = trimmed(text);
  if (const auto truth = parse_truth(text)) return truth;
  if (const auto number = parse_signed(text, mark)) return number;
  if (text.size() > kLongestOrnamented) return {};
  if (text.find(':') != text.npos || text.ends_with(" days")) return parse_duration(text);
  return parse_ornamented(text, mark);
}

}  // namespace pfnrt
