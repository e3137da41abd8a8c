#include "io/checksums.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <string>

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
constexpr uint32_t times_x(uint32_t value) { return value >> 1 ^ (value & 1 ? 0xedb88320 : 0); }

// kTables[n][byte] is the remainder of the byte with n zero bytes after it.
constexpr auto kTables = [] {
  std::array<std::array<uint32_t, 256>, 16> tables{};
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

// Of a step's 16 bytes, only the first four wait for the step before it.
uint32_t crc32(std::string_view bytes, uint32_t before) {
  uint32_t crc = ~before;
  for (; bytes.size() >= 16; bytes.remove_prefix(16)) {
    uint32_t next = 0;
#pragma GCC unroll 16
    for (int i = 15; i >= 0; --i)
      next ^= kTables[15 - i][uint8_t(bytes[i] ^ (i < 4 ? crc >> 8 * i : 0))];
    crc = next;
  }
  for (const char byte : bytes) crc = crc >> 8 ^ kTables[0][(crc ^ uint8_t(byte)) & 0xff];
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

// As in FIPS 180-4, whose constants are the fractions of the primes' square and cube roots.
uint64_t sha256_end(std::string_view bytes) {
  static const auto kRoots = [] {
    std::array<std::array<uint32_t, 64>, 2> roots{};
    for (uint32_t n = 2, found = 0; found < 64; ++n) {
      uint32_t factor = 2;
      while (n % factor) ++factor;
      if (factor < n) continue;
      roots[0][found] = uint32_t(uint64_t(std::sqrt(double(n)) * 0x1p32));
      roots[1][found++] = uint32_t(uint64_t(std::cbrt(double(n)) * 0x1p32));
    }
    return roots;
  }();
  std::string padded = std::string(bytes) + '\x80';
  padded.resize((padded.size() + 8 + 63) / 64 * 64 - 8);
  for (int shift = 56; shift >= 0; shift -= 8) padded += char(uint64_t(bytes.size()) * 8 >> shift);

  using std::rotr;
  std::array<uint32_t, 8> state;
  std::copy_n(kRoots[0].begin(), 8, state.begin());
  for (size_t start = 0; start < padded.size(); start += 64) {
    uint32_t words[64] = {};
    for (size_t i = 0; i < 64; ++i) words[i / 4] = words[i / 4] << 8 | uint8_t(padded[start + i]);
    for (size_t i = 16; i < 64; ++i) {
      const uint32_t x = words[i - 15], y = words[i - 2];
      words[i] = words[i - 16] + (rotr(x, 7) ^ rotr(x, 18) ^ x >> 3) + words[i - 7] +
                 (rotr(y, 17) ^ rotr(y, 19) ^ y >> 10);
    }
    auto mixed = state;
    for (size_t i = 0; i < 64; ++i) {
      const auto [a, b, c, d, e, f, g, h] = mixed;
      const uint32_t first = h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) + ((e & f) ^ (~e & g)) +
                             kRoots[1][i] + words[i];
      const uint32_t second = (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + ((a & b) | (c & (a | b)));
      mixed = {first + second, a, b, c, d + first, e, f, g};
    }
    for (size_t i = 0; i < 8; ++i) state[i] += mixed[i];
  }
  return uint64_t(state[6]) << 32 | state[7];
}

}  // namespace pfnrt
