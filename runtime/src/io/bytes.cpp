#include "io/bytes.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <fstream>
#include <random>

#if defined(_WIN32)
#include <io.h>
#else
#include <unistd.h>
#endif

namespace pfnrt {
namespace {

namespace fs = std::filesystem;

struct Close {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Close>;

#if defined(_WIN32)
File create_new(const fs::path& path) { return File(_wfopen(path.c_str(), L"wbx")); }
bool reaches_disk(std::FILE* file) { return _commit(_fileno(file)) == 0; }
#else
File create_new(const fs::path& path) { return File(std::fopen(path.c_str(), "wbx")); }
bool reaches_disk(std::FILE* file) { return fsync(fileno(file)) == 0; }
#endif

[[noreturn]] void fail_with_errno(const char* action, const fs::path& path) {
  throw fs::filesystem_error(action, path, {errno ? errno : EIO, std::generic_category()});
}

// Such as a folder, a pipe or /dev/null. A path that names nothing passes.
void refuse_unless_file(const char* action, const fs::path& path) {
  const fs::file_status status = fs::status(path);
  if (!fs::exists(status) || fs::is_regular_file(status)) return;
  errno = fs::is_directory(status) ? EISDIR : ENOTSUP;
  fail_with_errno(action, path);
}

}  // namespace

// A copy rather than a mapping, so that overwriting the file cannot crash a running process.
Bytes read_file(const fs::path& path) {
  refuse_unless_file("cannot read", path);
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  const std::streamoff size = file.tellg();  // the path may already name a newer file
  if (size < 0) fail_with_errno("cannot read", path);
  return Bytes(size_t(size), [&](char* data) {
    if (!file.seekg(0).read(data, size)) fail_with_errno("cannot read", path);
  });
}

void replace_file(const fs::path& path, const std::vector<std::string_view>& pieces) {
  const fs::path target = fs::weakly_canonical(path);  // writes through a symbolic link
  refuse_unless_file("cannot replace", path);
  const fs::path partial =
      fs::path(target).replace_filename(".pfnrt-" + std::to_string(std::random_device{}()));
  File file = create_new(partial);
  if (!file) fail_with_errno("cannot write", path);
  try {
    // The file holds training data, so a private one stays private.
    if (fs::is_regular_file(target)) fs::permissions(partial, fs::status(target).permissions());
    const auto is_written = [&](std::string_view piece) {
      return piece.empty() || std::fwrite(piece.data(), piece.size(), 1, file.get()) == 1;
    };
    if (!std::ranges::all_of(pieces, is_written) || std::fflush(file.get()) != 0 ||
        !reaches_disk(file.get()))
      fail_with_errno("cannot write", path);
    file.reset();  // Windows neither renames nor removes an open file
    std::error_code failure;
    fs::rename(partial, target, failure);
    if (failure) throw fs::filesystem_error("cannot write", path, failure);
  } catch (...) {
    file.reset();
    std::error_code ignored;
    fs::remove(partial, ignored);
    throw;
  }
}

}  // namespace pfnrt
