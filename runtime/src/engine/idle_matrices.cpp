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

IdleMatrices::IdleMatrices(const Sections& weights, const std::filesystem::path& path)
    : whole_(weights.file()), path_(path) {
  const auto page = size_t(sysconf(_SC_PAGESIZE));
  for (const auto& [name, section] : weights.all()) {
    const std::string_view bytes = section.view();
    if (bytes.size() < kLargeMatrix || !name.ends_with(".weight")) continue;
    const size_t skipped = -reinterpret_cast<uintptr_t>(bytes.data()) % page;
    char* const start = const_cast<char*>(bytes.data()) + skipped;
    matrices_.push_back({{start, (bytes.size() - skipped) / page * page}});
  }
  if (!matrices_.empty()) file_ = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file_ < 0) matrices_.clear();
}

IdleMatrices::~IdleMatrices() {
  if (file_ >= 0) close(file_);
}

void IdleMatrices::discard_if_unheld(Matrix& matrix) {
  if (matrix.readers > 0 || matrix.discarded_hash) return;
  matrix.discarded_hash = xxh64({matrix.pages.data(), matrix.pages.size()});
  madvise(matrix.pages.data(), matrix.pages.size(), MADV_DONTNEED);
}

void IdleMatrices::read_again(Matrix& matrix) {
  char* const start = matrix.pages.data();
  const size_t size = matrix.pages.size();
  if (pread(file_, start, size, start - whole_.view().data()) != ssize_t(size) ||
      xxh64({start, size}) != matrix.discarded_hash)
    fail(path_.string(), " has been overwritten since it was opened. Its fits still predict. To ",
         "save one, or to change its engine or precision, copy the earlier file back over it");
  matrix.discarded_hash.reset();
}

std::shared_ptr<const void> IdleMatrices::hold(std::string_view part) {
  std::vector<Matrix*> held;
  const std::lock_guard lock(mutex_);
  for (Matrix& matrix : matrices_) {
    if (size_t(matrix.pages.data() - part.data()) >= part.size()) continue;
    if (matrix.discarded_hash) read_again(matrix);
    held.push_back(&matrix);
  }
  for (Matrix* matrix : held) ++matrix->readers;
  return {this, [held](IdleMatrices* self) {
            const std::lock_guard releasing(self->mutex_);
            for (Matrix* matrix : held) {
              --matrix->readers;
              discard_if_unheld(*matrix);
            }
          }};
}

void IdleMatrices::discard_unheld() {
  const std::lock_guard lock(mutex_);
  std::ranges::for_each(matrices_, discard_if_unheld);
}

#else

IdleMatrices::IdleMatrices(const Sections&, const std::filesystem::path&) {}
IdleMatrices::~IdleMatrices() = default;
std::shared_ptr<const void> IdleMatrices::hold(std::string_view) { return nullptr; }
void IdleMatrices::discard_unheld() {}

#endif

}  // namespace pfnrt
