#include "io/checksums.h"

#include <array>
#include <bit>
#include <cstring>

namespace pfnrt {
namespace {

template <class Word>
uint64_t take(std::string_view& bytes) {
  Word word;
  std::memcpy(&word, bytes.data(), sizeof word);
  bytes.remove_prefix(sizeof word);
  return word;
}

}  // namespace

// Eight bytes a step.
uint32_t crc32(std::string_view bytes, uint32_t before) {
  static const auto tables = [] {
    std::array<std::array<uint32_t, 256>, 8> made{};
    for (uint32_t byte = 0; byte < 256; ++byte) {
      uint32_t crc = byte;
      for (auto& table : made) {
        for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
        table[byte] = crc;
      }
    }
    return made;
  }();
  uint32_t crc = ~before;
  while (bytes.size() >= 8) {
    const uint64_t word = take<uint64_t>(bytes) ^ crc;
    crc = 0;
    for (int i = 0; i < 8; ++i) crc ^= tables[7 - i][word >> 8 * i & 0xff];
  }
  for (const char byte : bytes) crc = crc >> 8 ^ tables[0][(crc ^ uint8_t(byte)) & 0xff];
  return ~crc;
}

uint64_t xxh64(std::string_view bytes) {
  constexpr uint64_t p1 = 0x9e3779b185ebca87, p2 = 0xc2b2ae3d27d4eb4f, p3 = 0x165667b19e3779f9;
  constexpr uint64_t p4 = 0x85ebca77c2b2ae63, p5 = 0x27d4eb2f165667c5;
  const auto step = [](uint64_t sum, uint64_t word) { return std::rotl(sum + word * p2, 31) * p1; };
  const size_t size = bytes.size();
  uint64_t hash = p5;
  if (size >= 32) {
    uint64_t lanes[] = {p1 + p2, p2, 0, -p1};
    while (bytes.size() >= 32)
      for (uint64_t& lane : lanes) lane = step(lane, take<uint64_t>(bytes));
    const auto [a, b, c, d] = lanes;
    hash = std::rotl(a, 1) + std::rotl(b, 7) + std::rotl(c, 12) + std::rotl(d, 18);
    for (const uint64_t lane : lanes) hash = (hash ^ step(0, lane)) * p1 + p4;
  }
  hash += size;
  while (bytes.size() >= 8) hash = std::rotl(hash ^ step(0, take<uint64_t>(bytes)), 27) * p1 + p4;
  if (bytes.size() >= 4) hash = std::rotl(hash ^ take<uint32_t>(bytes) * p1, 23) * p2 + p3;
  while (!bytes.empty()) hash = std::rotl(hash ^ take<uint8_t>(bytes) * p5, 11) * p1;
  hash = (hash ^ hash >> 33) * p2;
  hash = (hash ^ hash >> 29) * p3;
  return hash ^ hash >> 32;
}

}  // namespace pfnrt
