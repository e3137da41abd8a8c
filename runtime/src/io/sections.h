// The container of both the weights file and the fitted file: see docs/maintainers/formats.md.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "io/bytes.h"

namespace pfnrt {

struct FileKind {
  std::string_view magic;  // eight bytes
  const char* description;
  uint32_t version;  // the newest, which is the one written
};
constexpr FileKind kWeightsFile{"PFNRT-W\n", "weights file", 2};
constexpr FileKind kFittedFile{"PFNRT-F\n", "fitted file", 4};

using NamedContent = std::vector<std::pair<std::string, std::string_view>>;

// Calls `write` with the file's pieces in order, so that no section is copied.
void write_sections(FileKind kind, const NamedContent& sections,
                    const std::function<void(const std::vector<std::string_view>&)>& write);

class Sections {
 public:
  // Checks the kind, version, size and checksum; a DamagedFile says which is wrong. A file that lay
  // inside another `is_checked` by that one's checksum.
  Sections(FileKind kind, Bytes file, bool is_checked = false);

  const Bytes& file() const { return file_; }
  uint32_t version() const { return version_; }
  bool has(const std::string& name) const { return sections_.contains(name); }
  const std::map<std::string, Bytes>& all() const { return sections_; }
  const Bytes& at(const std::string& name) const;

 private:
  Bytes file_;
  uint32_t version_;
  std::map<std::string, Bytes> sections_;
};

}  // namespace pfnrt
