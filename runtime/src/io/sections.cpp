#include "io/sections.h"

#include "io/checksums.h"
#include "io/records.h"

namespace pfnrt {
namespace {

constexpr size_t kAlignment = 64, kNameBytes = 48;
constexpr size_t kHeaderBytes = 32, kEntryBytes = kNameBytes + 16;
constexpr size_t kChecksumStart = 16;  // it covers all after the magic, the version and itself

}  // namespace

void write_sections(FileKind kind, const NamedContent& sections,
                    const std::function<void(const std::vector<std::string_view>&)>& write) {
  static constexpr char kZeros[kAlignment] = {};
  std::vector<std::string_view> body;
  RecordWriter entries, counts, header;
  uint64_t size = kHeaderBytes + sections.size() * kEntryBytes;
  for (const auto& [name, content] : sections) {
    if (name.size() >= kNameBytes) fail("The section name '", name, "' is too long");
    const std::string_view padding(kZeros, -size % kAlignment);
    body.insert(body.end(), {padding, content});
    entries.values(name);
    entries.values(std::string_view(kZeros, kNameBytes - name.size()));
    entries.value<uint64_t>(size + padding.size());
    entries.value<uint64_t>(content.size());
    size += padding.size() + content.size();
  }
  counts.value(size);
  counts.value<uint64_t>(sections.size());
  body.insert(body.begin(), {counts.bytes(), entries.bytes()});
  uint32_t checksum = 0;
  for (const std::string_view piece : body) checksum = crc32(piece, checksum);
  header.values(kind.magic);
  header(kind.version, checksum);
  body.insert(body.begin(), header.bytes());
  write(body);
}

Sections::Sections(FileKind kind, Bytes file, bool is_checked) : file_(std::move(file)) {
  const std::string_view bytes = file_.view();
  const char* what = kind.description;
  if (!kind.magic.starts_with(bytes.substr(0, kind.magic.size())))
    fail<DamagedFile>("This is not a pfnrt ", what);
  if (bytes.size() < kHeaderBytes)
    fail<DamagedFile>("The ", what, " is cut short: it has only ", bytes.size(), " bytes");
  RecordReader reader(bytes.substr(kind.magic.size()));
  version_ = reader.value<uint32_t>();
  const auto checksum = reader.value<uint32_t>();
  const auto file_size = reader.value<uint64_t>();
  if (version_ > kind.version)
    fail<DamagedFile>("The ", what, " has format version ", version_,
                      ", newer than this release's ", kind.version, ": upgrade pfnrt");
  if (bytes.size() < file_size)
    fail<DamagedFile>("The ", what, " is cut short: it has ", bytes.size(), " of its ", file_size,
                      " bytes");
  if (version_ == 0 || (!is_checked && checksum != crc32(bytes.substr(kChecksumStart))))
    fail<DamagedFile>("The ", what, " was altered or damaged: its checksum does not match");

  for (auto left = reader.value<uint64_t>(); left > 0; --left) {
    char name[kNameBytes];
    reader(name);
    const auto offset = reader.value<uint64_t>(), size = reader.value<uint64_t>();
    require(offset % kAlignment == 0 && offset <= bytes.size() && size <= bytes.size() - offset,
            "a section lies outside it");
    sections_[std::string(name, strnlen(name, kNameBytes))] = file_.slice(offset, size);
  }
}

const Bytes& Sections::at(const std::string& name) const {
  const auto found = sections_.find(name);
  if (found == sections_.end()) fail<DamagedFile>("The file is damaged: it has no '", name, "'");
  return found->second;
}

}  // namespace pfnrt
