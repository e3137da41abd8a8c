#include "schema/text.h"

#include <algorithm>
#include <initializer_list>

#include "schema/unicode.h"

namespace pfnrt {
namespace {

bool is_space(char32_t c) {
  if (c < 0x80) return c == ' ' || (c >= 9 && c <= 13) || (c >= 28 && c <= 31);
  return c == 0x85 || c == 0xa0 || c == 0x1680 || (c >= 0x2000 && c <= 0x200a) || c == 0x2028 ||
         c == 0x2029 || c == 0x202f || c == 0x205f || c == 0x3000;
}

bool is_ideograph(char32_t c) { return c >= 0x3040 && c <= 0x9fff; }  // with the kana

// Thai, Lao, Tibetan and Burmese, and then Khmer.
bool is_unspaced_letter(char32_t c) {
  return (c >= 0xe00 && c <= 0x109f) || (c >= 0x1780 && c <= 0x17ff);
}

bool ends_word(char32_t c) {
  if (c < 0x80) return !is_letter(char(c)) && !is_digit(char(c));
  return c < 0xc0 || (c >= 0x2000 && c <= 0x206f) || (c >= 0x3000 && c <= 0x303f);
}

// Writes the characters, with one space for each run of those that `separates` them.
void join(std::u32string_view characters, bool (*separates)(char32_t),
          bool (*stands_alone)(char32_t), std::string& out) {
  out.clear();
  bool pending = false;
  for (const char32_t c : characters) {
    if (separates(c)) {
      pending = true;
      continue;
    }
    const bool alone = c >= 0x80 && stands_alone && stands_alone(c);
    if ((pending || alone) && !out.empty()) out += ' ';
    append_utf8(c, out);
    pending = alone;
  }
}

// Spaces and punctuation part no pair, so a text with spaces between its letters reads the same.
void append_pairs(std::u32string_view characters, std::string& out) {
  char32_t before = 0;
  for (const char32_t c : characters) {
    if (ends_word(c)) continue;
    if (is_unspaced_letter(before) && is_unspaced_letter(c))
      for (const char32_t part : {before, U'_', c, U' '}) append_utf8(part, out);
    before = c;
  }
}

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](auto word) { return equals_lowered(text, word); });
}

}  // namespace

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return uint8_t(c) < 0x80; });
}

std::string_view trimmed(std::string_view text) {
  const auto is_blank = [](char c) { return c == ' ' || (c >= 9 && c <= 13); };
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

bool equals_lowered(std::string_view text, std::string_view lower_case) {
  return std::ranges::equal(text, lower_case, {}, to_lower);
}

std::string_view canonical(std::string_view text, std::string& out) {
  join(decompose(text, Folding::none), is_space, nullptr, out);
  return out;
}

std::string_view folded(std::string_view text, std::string& out) {
  join(decompose(text, Folding::case_and_compatibility), is_space, nullptr, out);
  return out;
}

std::string_view words_of(std::string_view text, bool splits_letters, std::string& out) {
  const std::u32string_view characters = decompose(text, Folding::case_and_compatibility);
  splits_letters = splits_letters && std::ranges::any_of(characters, is_unspaced_letter);
  const auto is_either = [](char32_t c) { return is_ideograph(c) || is_unspaced_letter(c); };
  join(characters, ends_word, splits_letters ? +is_either : is_ideograph, out);
  if (!out.empty()) out += ' ';
  if (splits_letters) append_pairs(characters, out);
  return out;
}

bool is_missing_code(std::string_view text) {
  constexpr size_t kLongest = 12;
  text = trimmed(text);
  if (text.size() > kLongest) return false;
  // In any language, a spreadsheet's errors are capitals between # and a mark.
  const bool is_error = text.size() > 3 && text.starts_with('#') &&
                        (text.ends_with('!') || text.ends_with('?')) &&
                        std::ranges::none_of(text, [](char c) { return c >= 'a' && c <= 'z'; });
  return is_error || is_one_of(text, {"", "?", "\\n", "#n/a", "#nv", "#n/d", "<na>", "n/a", "na",
                                      "nan", "nat", "null", "(null)"});
}

bool is_missing_word(std::string_view text) {
  return is_missing_code(text) ||
         is_one_of(trimmed(text), {"-", "--", ".", "missing", "n.a.", "nil", "none", "\u2013",
                                   "\u2014", "\u00a0"});
}

}  // namespace pfnrt
