// The first two detect accidents, and not forgery.
#pragma once

#include <cstdint>
#include <string_view>

namespace pfnrt {

// The same as zlib's. `before` is that of the bytes that came before these.
uint32_t crc32(std::string_view bytes, uint32_t before = 0);

// The same as `xxhsum -H1`.
uint64_t xxh64(std::string_view bytes);

// The last 16 digits of `sha256sum`.
uint64_t sha256_end(std::string_view bytes);

}  // namespace pfnrt
