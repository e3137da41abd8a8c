// Shared bytes, and whole files of them.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace pfnrt {

// An immutable view that keeps its memory alive.
class Bytes {
 public:
  Bytes() = default;
  explicit Bytes(std::string content)
      : owner_(std::make_shared<const std::string>(std::move(content))), view_(*owner_) {}

  std::string_view view() const { return view_; }

  Bytes slice(size_t offset, size_t size) const {
    Bytes part = *this;
    part.view_ = view_.substr(offset, size);
    return part;
  }

 private:
  std::shared_ptr<const std::string> owner_;
  std::string_view view_;
};

// Both throw std::filesystem::filesystem_error.
Bytes read_file(const std::filesystem::path& path);
// Whatever happens, `path` holds either its old content or all of the new.
void replace_file(const std::filesystem::path& path, std::string_view content);

}  // namespace pfnrt
