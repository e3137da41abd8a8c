// Comparing UTF-8 text as people do. Bytes that are not UTF-8 pass through unchanged.
#pragma once

#include <string>
#include <string_view>

namespace pfnrt {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr char to_lower(char c) { return c >= 'A' && c <= 'Z' ? char(c + 'a' - 'A') : c; }
constexpr bool is_letter(char c) { return to_lower(c) >= 'a' && to_lower(c) <= 'z'; }

bool is_ascii(std::string_view text);
std::string_view trimmed(std::string_view text);  // of ASCII spaces
bool equals_lowered(std::string_view text, std::string_view lower_case);

// Each of these three fills `out`, and returns a view of it.
// Without what nobody can see: accents are decomposed, and spaces are single and inner.
std::string_view canonical(std::string_view text, std::string& out);
// Canonical, and without case or compatibility forms such as full-width letters.
std::string_view folded(std::string_view text, std::string& out);
// The folded words, each followed by one space. An ideograph is a word of its own. With
// `splits_letters`, so is each letter of an alphabet that is written without spaces, such as Thai.
// One letter says little, so each two in a row then follow the words, joined by an underscore.
std::string_view words_of(std::string_view text, bool splits_letters, std::string& out);

// Such as "", NA, null or a spreadsheet's #DIV/0!, which mean a gap in any column.
bool is_missing_code(std::string_view text);
// Those, and words such as "none" or "-", which may also be categories.
bool is_missing_word(std::string_view text);

}  // namespace pfnrt
