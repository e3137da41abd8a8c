// Shared bytes, and whole files of them.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cpu/buffer.h"

namespace pfnrt {

// An immutable view that keeps its memory alive.
class Bytes {
 public:
  Bytes() = default;
  explicit Bytes(std::string_view content)
      : Bytes(content.size(), [&](char* data) { content.copy(data, content.size()); }) {}

  // `fill` is given `size` bytes to write, which start on a cache line.
  Bytes(size_t size, const auto& fill) : whole_size_(size) {
    const auto memory = std::make_shared<cpu::Buffer<char>>(size);
    fill(memory->data());
    view_ = {memory->data(), size};
    owner_ = memory;
  }

  std::string_view view() const { return view_; }

  Bytes slice(size_t offset, size_t size) const {
    Bytes part = *this;
    part.view_ = view_.substr(offset, size);
    return part;
  }

  // The same content, which keeps less other memory alive than a copy would take.
  Bytes detached() const { return 2 * view_.size() >= whole_size_ ? *this : Bytes(view_); }

 private:
  std::shared_ptr<const void> owner_;
  std::string_view view_;
  size_t whole_size_ = 0;
};

// Both throw std::filesystem::filesystem_error.
Bytes read_file(const std::filesystem::path& path);
// Whatever happens, `path` holds either its old content or all of the pieces.
void replace_file(const std::filesystem::path& path, const std::vector<std::string_view>& pieces);

}  // namespace pfnrt
