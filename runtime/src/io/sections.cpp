#include "io/sections.h"

#include <array>

#include "io/records.h"

namespace pfnrt {
namespace {

constexpr size_t kAlignment = 64;

struct Header {
  char magic[8];
  uint32_t version;
  uint32_t checksum;  // of everything after it
  uint64_t size;
  uint64_t sections;
};
constexpr size_t kChecksumStart = offsetof(Header, size);

struct Entry {
  char name[48];
  uint64_t offset, size;
};

}  // namespace

// Eight bytes a step.
uint32_t crc32(std::string_view bytes) {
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
  uint32_t crc = ~0u;
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    uint64_t word;
    std::memcpy(&word, bytes.data(), 8);
    word ^= crc;
    crc = 0;
    for (int i = 0; i < 8; ++i) crc ^= tables[7 - i][word >> 8 * i & 0xff];
  }
  for (const char byte : bytes) crc = crc >> 8 ^ tables[0][(crc ^ uint8_t(byte)) & 0xff];
  return ~crc;
}

std::string write_sections(FileKind kind, const NamedContent& sections) {
  std::string file(sizeof(Header) + sections.size() * sizeof(Entry), '\0');
  size_t most = file.size();
  for (const auto& section : sections) most += section.second.size() + kAlignment;
  file.reserve(most);

  for (size_t i = 0; i < sections.size(); ++i) {
    const auto& [name, content] = sections[i];
    file.resize((file.size() + kAlignment - 1) / kAlignment * kAlignment);
    Entry entry{{}, file.size(), content.size()};
    if (name.size() >= sizeof entry.name) fail("The section name '", name, "' is too long");
    name.copy(entry.name, name.size());
    std::memcpy(file.data() + sizeof(Header) + i * sizeof entry, &entry, sizeof entry);
    file += content;
  }
  Header header{{}, kind.version, 0, file.size(), sections.size()};
  kind.magic.copy(header.magic, sizeof header.magic);
  std::memcpy(file.data(), &header, sizeof header);
  header.checksum = crc32(std::string_view(file).substr(kChecksumStart));
  std::memcpy(file.data(), &header, sizeof header);
  return file;
}

Sections::Sections(FileKind kind, Bytes file) : file_(std::move(file)) {
  const std::string_view bytes = file_.view();
  const char* what = kind.description;
  if (!kind.magic.starts_with(bytes.substr(0, kind.magic.size())))
    fail<DamagedFile>("This is not a pfnrt ", what);
  if (bytes.size() < sizeof(Header))
    fail<DamagedFile>("The ", what, " is cut short: it has only ", bytes.size(), " bytes");
  RecordReader reader(bytes);
  const auto header = reader.value<Header>();
  if (header.version > kind.version)
    fail<DamagedFile>("The ", what, " has format version ", header.version,
                      ", newer than this release's ", kind.version, ": upgrade pfnrt");
  if (bytes.size() < header.size)
    fail<DamagedFile>("The ", what, " is cut short: it has ", bytes.size(), " of its ", header.size,
                      " bytes");
  if (header.version == 0 || header.checksum != crc32(bytes.substr(kChecksumStart)))
    fail<DamagedFile>("The ", what, " was altered or damaged: its checksum does not match");

  version_ = header.version;
  for (uint64_t i = 0; i < header.sections; ++i) {
    const auto entry = reader.value<Entry>();
    require(entry.offset % kAlignment == 0 && entry.offset <= bytes.size() &&
                entry.size <= bytes.size() - entry.offset,
            "a section lies outside it");
    const std::string name(entry.name, strnlen(entry.name, sizeof entry.name));
    sections_[name] = file_.slice(entry.offset, entry.size);
  }
}

const Bytes& Sections::at(const std::string& name) const {
  const auto found = sections_.find(name);
  if (found == sections_.end()) fail<DamagedFile>("The file is damaged: it has no '", name, "'");
  return found->second;
}

}  // namespace pfnrt
