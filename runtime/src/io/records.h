// The content of a section: little-endian values, and arrays that follow a 64-bit count.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "error.h"

namespace pfnrt {

static_assert(std::endian::native == std::endian::little);

inline void require(bool holds, const char* otherwise) {
  if (!holds) fail<DamagedFile>("The file is damaged: ", otherwise);
}

template <class Indices>
bool all_below(const Indices& indices, size_t end) {
  return std::ranges::all_of(indices, [end](auto index) { return index < end; });
}

// No struct is stored as it lies in memory: its layout belongs to the compiler.
template <class T>
concept Field = std::is_arithmetic_v<T> || std::is_enum_v<T>;

class RecordWriter {
 public:
  template <Field T>
  void value(T item) {
    bytes_.append(reinterpret_cast<const char*>(&item), sizeof item);
  }

  template <class T>
  void optional(const std::optional<T>& item) {
    value<uint8_t>(item.has_value());
    if (item) value(*item);
  }

  // With no count before them.
  template <class Items>
    requires Field<std::ranges::range_value_t<Items>>
  void values(const Items& items) {
    bytes_.append(reinterpret_cast<const char*>(std::data(items)),
                  std::size(items) * sizeof items[0]);
  }

  void array(const auto& items) {
    value<uint64_t>(items.size());
    values(items);
  }

  void texts(const std::vector<std::string>& items) {
    value<uint64_t>(items.size());
    for (const auto& item : items) array(item);
  }

  std::string_view bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

// Never reads, or allocates, beyond what the bytes can hold.
class RecordReader {
 public:
  explicit RecordReader(std::string_view bytes = {}, uint32_t version = 0)
      : rest_(bytes), version_(version) {}

  uint32_t version() const { return version_; }  // of the file's format

  template <class Items>
  void values(Items& items) {
    for (auto& item : items) item = value<std::ranges::range_value_t<Items>>();
  }

  template <Field T>
  T value() {
    T item;
    std::memcpy(&item, take(1, sizeof item).data(), sizeof item);
    return item;
  }

  template <class T>
  std::optional<T> optional() {
    return value<uint8_t>() ? std::optional(value<T>()) : std::nullopt;
  }

  template <Field T>
  std::vector<T> array() {
    const std::string_view bytes = take(value<uint64_t>(), sizeof(T));
    std::vector<T> items(bytes.size() / sizeof(T));
    bytes.copy(reinterpret_cast<char*>(items.data()), bytes.size());
    return items;
  }

  std::string text() { return std::string(take(value<uint64_t>(), 1)); }

  std::vector<std::string> texts() {
    std::vector<std::string> items;
    for (auto left = value<uint64_t>(); left > 0; --left) items.push_back(text());
    return items;
  }

 private:
  std::string_view take(uint64_t count, size_t item_size) {
    require(count <= rest_.size() / item_size, "a section ends too early");
    const std::string_view taken = rest_.substr(0, count * item_size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view rest_;
  uint32_t version_;
};

}  // namespace pfnrt
