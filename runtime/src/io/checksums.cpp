#include "io/checksums.h"

#include <array>
#include <bit>
#include <cstring>
#include <utility>

namespace pfnrt {
namespace {

template <class Word>
uint64_t take(std::string_view& bytes) {
  Word word;
  std::memcpy(&word, bytes.data(), sizeof word);
  bytes.remove_prefix(sizeof word);
  return word;
}

// A remainder is a polynomial whose constant term is its highest bit.
constexpr uint32_t kOne = 0x80000000;
constexpr uint32_t times_x(uint32_t value) { return value >> 1 ^ (value & 1 ? 0xedb88320 : 0); }

uint32_t product(uint32_t a, uint32_t b) {
  uint32_t sum = 0;
  for (; a != 0; a <<= 1, b = times_x(b)) sum ^= a & kOne ? b : 0;
  return sum;
}

// What `count` more bytes of zeros make of a remainder.
uint32_t shifted(uint32_t remainder, size_t count) {
  for (uint32_t power = kOne >> 8; count > 0; count /= 2, power = product(power, power))
    if (count % 2) remainder = product(remainder, power);
  return remainder;
}

// kTables[n][byte] is the remainder of the byte with n zero bytes after it.
constexpr auto kTables = [] {
  std::array<std::array<uint32_t, 256>, 8> tables{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t remainder = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) remainder = times_x(remainder);
      table[byte] = remainder;
    }
  }
  return tables;
}();

}  // namespace

// Each step of eight bytes waits for the one before it, so four parts go side by side.
uint32_t crc32(std::string_view bytes, uint32_t before) {
  constexpr size_t kParts = 4;
  const size_t part_size = bytes.size() / (8 * kParts) * 8;
  uint32_t parts[kParts] = {~before};
  for (size_t at = 0; at < part_size; at += 8) {
    for (size_t p = 0; p < kParts; ++p) {
      uint64_t word;
      std::memcpy(&word, bytes.data() + p * part_size + at, sizeof word);
      word ^= std::exchange(parts[p], 0);
      for (int i = 0; i < 8; ++i) parts[p] ^= kTables[7 - i][word >> 8 * i & 0xff];
    }
  }
  uint32_t crc = 0;
  for (const uint32_t part : parts) crc = shifted(crc, part_size) ^ part;
  for (const char byte : bytes.substr(kParts * part_size))
    crc = crc >> 8 ^ kTables[0][(crc ^ uint8_t(byte)) & 0xff];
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
