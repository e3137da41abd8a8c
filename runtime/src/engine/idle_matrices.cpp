#include "engine/idle_matrices.h"

#include <algorithm>

#include "error.h"
#include "io/checksums.h"

#if defined(__linux__)
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace pfnrt {

#if defined(__linux__)

// No norm is this large, and engines pack or copy every other weight.
constexpr size_t kLargeMatrix = 1 << 20;

IdleMatrices::IdleMatrices(const Sections& weights, uint64_t hash,
                           const std::filesystem::path& path)
    : whole_(weights.file()), hash_(hash), path_(path) {
  const auto page = size_t(sysconf(_SC_PAGESIZE));
  for (const auto& [name, section] : weights.all()) {
    const std::string_view bytes = section.view();
    if (bytes.size() < kLargeMatrix || !name.ends_with(".weight")) continue;
    const size_t skipped = -reinterpret_cast<uintptr_t>(bytes.data()) % page;
    pages_.emplace_back(const_cast<char*>(bytes.data()) + skipped,
                        (bytes.size() - skipped) / page * page);
  }
  if (!pages_.empty()) file_ = open(path.c_str(), O_RDONLY | O_CLOEXEC);
}

std::unique_ptr<IdleMatrices> IdleMatrices::of(const Sections& weights, uint64_t hash,
                                               const std::filesystem::path& path) {
  std::unique_ptr<IdleMatrices> matrices(new IdleMatrices(weights, hash, path));
  return matrices->file_ < 0 ? nullptr : std::move(matrices);
}

IdleMatrices::~IdleMatrices() {
  if (file_ >= 0) close(file_);
}

void IdleMatrices::discard() {
  for (const std::span<char> pages : pages_) madvise(pages.data(), pages.size(), MADV_DONTNEED);
  is_discarded_ = true;
}

void IdleMatrices::acquire() {
  const std::lock_guard lock(mutex_);
  const auto is_read = [&](std::span<char> pages) {
    const off_t offset = pages.data() - whole_.view().data();
    return pread(file_, pages.data(), pages.size(), offset) == ssize_t(pages.size());
  };
  if (is_discarded_ && !(std::ranges::all_of(pages_, is_read) && xxh64(whole_.view()) == hash_)) {
    discard();
    fail(path_.string(), " has been overwritten since it was opened. Its fits still predict. To ",
         "save one, or to change its engine or precision, copy the earlier file back over it");
  }
  is_discarded_ = false;
  ++readers_;
}

void IdleMatrices::release() {
  const std::lock_guard lock(mutex_);
  if (--readers_ == 0) discard();
}

#else

std::unique_ptr<IdleMatrices> IdleMatrices::of(const Sections&, uint64_t,
                                               const std::filesystem::path&) {
  return nullptr;
}
IdleMatrices::~IdleMatrices() = default;
void IdleMatrices::acquire() {}
void IdleMatrices::release() {}

#endif

}  // namespace pfnrt
