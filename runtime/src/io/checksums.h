// Both detect accidents, and neither forgery.
#pragma once

#include <cstdint>
#include <string_view>

namespace pfnrt {

// The same as zlib's. `before` is that of the bytes that came before these.
uint32_t crc32(std::string_view bytes, uint32_t before = 0);

// The same as `xxhsum -H1`.
uint64_t xxh64(std::string_view bytes);

}  // namespace pfnrt
