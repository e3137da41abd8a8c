// Unicode's decomposed forms.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace pfnrt {

enum class Folding { none, case_and_compatibility };

// NFD, or with folding NFKD of the case-folded text. Valid until this thread's next call.
std::u32string_view decompose(std::string_view text, Folding folding);

void append_utf8(char32_t character, std::string& out);

}  // namespace pfnrt
