// The content of a section: little-endian values, and arrays that follow a 64-bit count.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

#include "error.h"

namespace pfnrt {

static_assert(std::endian::native == std::endian::little && sizeof(bool) == 1);

inline void require(bool holds, const char* otherwise) {
  if (!holds) fail<DamagedFile>("The file is damaged: ", otherwise);
}

template <class Indices>
bool all_below(const Indices& indices, size_t end) {
  return std::ranges::all_of(indices, [end](auto index) { return index < end; });
}

// No struct is stored as it lies in memory: its layout belongs to the compiler. It lists what is
// stored once, for both reading and writing, as `void fields(auto& record) { record(a, b); }`.
template <class T>
concept Field = std::is_arithmetic_v<T> || std::is_enum_v<T>;

// Stored after a byte that says whether it is there.
template <class T>
concept MayBeAbsent = requires(T item) { item.has_value(); };

// Stored with no count.
template <class T>
concept FixedSize = std::is_array_v<T> || requires { std::tuple_size<T>::value; };

class RecordWriter {
 public:
  uint32_t version() const { return UINT32_MAX; }  // so that the fields of all versions are written

  void operator()(const auto&... items) { (value(items), ...); }

  template <class T>
  void value(const T& item) {
    if constexpr (Field<T>) {
      bytes_.append(reinterpret_cast<const char*>(&item), sizeof item);
    } else if constexpr (MayBeAbsent<T>) {
      value(item.has_value());
      if (item) value(*item);
    } else if constexpr (FixedSize<T>) {
      values(item);
    } else if constexpr (std::ranges::range<T>) {
      array(item);
    } else if constexpr (requires { item.write(*this); }) {
      item.write(*this);
    } else {
      const_cast<T&>(item).fields(*this);  // which changes nothing, given a writer
    }
  }

  // With no count before them.
  template <class Items>
  void values(const Items& items) {
    if constexpr (Field<std::ranges::range_value_t<Items>>) {
      bytes_.append(reinterpret_cast<const char*>(std::data(items)),
                    std::size(items) * sizeof items[0]);
    } else {
      for (const auto& item : items) value(item);
    }
  }

  void array(const auto& items) {
    value<uint64_t>(items.size());
    values(items);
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

  void operator()(auto&... items) { (read(items), ...); }

  template <class T>
  T value() {
    T item = {};
    read(item);
    return item;
  }

  template <class T>
  std::vector<T> array() {
    return value<std::vector<T>>();
  }

  std::string text() { return value<std::string>(); }

 private:
  template <class T>
  void read(T& item) {
    if constexpr (std::is_same_v<T, bool>) {
      item = value<uint8_t>() != 0;
    } else if constexpr (Field<T>) {
      std::memcpy(&item, take(1, sizeof item).data(), sizeof item);
    } else if constexpr (MayBeAbsent<T>) {
      item = value<bool>() ? T(value<typename T::value_type>()) : T();
    } else if constexpr (FixedSize<T>) {
      for (auto& part : item) read(part);
    } else if constexpr (!std::ranges::range<T>) {
      item.fields(*this);
    } else if constexpr (Field<typename T::value_type>) {
      const std::string_view bytes = take(value<uint64_t>(), sizeof item[0]);
      item.resize(bytes.size() / sizeof item[0]);
      bytes.copy(reinterpret_cast<char*>(item.data()), bytes.size());
    } else {
      item.clear();
      for (auto left = value<uint64_t>(); left > 0; --left) read(item.emplace_back());
    }
  }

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
