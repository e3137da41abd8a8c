#include "schema/unicode.h"

#include <charconv>
#include <unordered_map>

#include "schema/text.h"

namespace pfnrt {
namespace {

#include "unicode_table.inc"  // which the build writes, with tools/unicode_table.py

constexpr char32_t kRawByte = 0x110000;  // plus a byte that is not UTF-8

using Mapping = std::unordered_map<char32_t, std::u32string>;

// Entries are "key=value.value ", in hexadecimal.
Mapping parse_table(std::string_view table) {
  Mapping mapping;
  const char* at = table.data();
  const auto take = [&] {
    uint32_t value = 0;
    at = std::from_chars(at, table.data() + table.size(), value, 16).ptr + 1;
    return char32_t(value);
  };
  while (at < table.data() + table.size()) {
    std::u32string& values = mapping[take()];
    while (at[-1] != ' ') values += take();
  }
  return mapping;
}

// Parsed when the first character beyond ASCII is met.
struct Tables {
  Mapping decompositions = parse_table(kDecompositions);
  Mapping folds = parse_table(kFolds);
  Mapping combining_classes = parse_table(kCombiningClasses);
};

const Tables& tables() {
  static const Tables parsed;
  return parsed;
}

char32_t take_character(std::string_view& text) {
  const auto lead = uint8_t(text[0]);
  const size_t size = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  char32_t character = lead & (0x7f >> size);
  bool valid = lead >= 0xc2 && lead <= 0xf4 && size <= text.size();
  for (size_t i = 1; valid && i < size; ++i) {
    valid = (text[i] & 0xc0) == 0x80;
    character = character << 6 | (text[i] & 0x3f);
  }
  valid = valid && character < kRawByte;
  text.remove_prefix(valid ? size : 1);
  return valid ? character : kRawByte + lead;
}

char32_t combining_class(char32_t character) {
  const auto found = tables().combining_classes.find(character);
  return found == tables().combining_classes.end() ? 0 : found->second[0];
}

// Marks on one letter go in the order of their classes. No language stacks more than 30.
void append_in_order(char32_t character, std::u32string& out) {
  constexpr size_t kMostMarks = 30;
  size_t place = out.size();
  if (const char32_t own = combining_class(character))
    while (place > 0 && out.size() - place < kMostMarks && combining_class(out[place - 1]) > own)
      --place;
  out.insert(place, 1, character);
}

void append_hangul(char32_t syllable, std::u32string& out) {
  constexpr char32_t kVowels = 21, kFinals = 28;
  const char32_t index = syllable - 0xac00;
  out += char32_t(0x1100 + index / (kVowels * kFinals));
  out += char32_t(0x1161 + index / kFinals % kVowels);
  if (index % kFinals) out += char32_t(0x11a7 + index % kFinals);
}

std::u32string_view mapped(const Mapping& mapping, const char32_t& character) {
  const auto found = mapping.find(character);
  return found == mapping.end() ? std::u32string_view(&character, 1) : found->second;
}

void append_decomposed(char32_t character, Folding folding, std::u32string& out) {
  if (character >= 0xac00 && character <= 0xd7a3) return append_hangul(character, out);
  for (const char32_t& part : mapped(tables().decompositions, character)) {
    if (folding == Folding::none) {
      append_in_order(part, out);
    } else if (part < 0x80) {
      out += char32_t(to_lower(char(part)));
    } else {
      for (const char32_t piece : mapped(tables().folds, part)) append_in_order(piece, out);
    }
  }
}

}  // namespace

std::u32string_view decompose(std::string_view text, Folding folding) {
  thread_local std::u32string memory;
  std::u32string& out = memory;
  out.clear();
  while (!text.empty()) {
    if (uint8_t(text[0]) >= 0x80) {
      append_decomposed(take_character(text), folding, out);
      continue;
    }
    out += char32_t(folding == Folding::none ? text[0] : to_lower(text[0]));
    text.remove_prefix(1);
  }
  return out;
}

void append_utf8(char32_t character, std::string& out) {
  if (character < 0x80 || character >= kRawByte) {
    out += char(character & 0xff);
    return;
  }
  const int following = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
  out += char(0xff80 >> following | character >> 6 * following);
  for (int i = following - 1; i >= 0; --i) out += char(0x80 | (character >> 6 * i & 0x3f));
}

}  // namespace pfnrt
