#include "io/bytes.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>

namespace pfnrt {
namespace {

namespace fs = std::filesystem;

struct Close {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Close>;

[[noreturn]] void fail_with_errno(const char* action, const fs::path& path) {
  throw fs::filesystem_error(action, path, {errno ? errno : EIO, std::generic_category()});
}

}  // namespace

// A copy rather than a mapping, so that overwriting the file cannot crash a running process.
Bytes read_file(const fs::path& path) {
  std::string content(fs::file_size(path), '\0');
  const File file(std::fopen(path.c_str(), "rb"));
  if (!file || std::fread(content.data(), 1, content.size(), file.get()) != content.size())
    fail_with_errno("cannot read", path);
  return Bytes(std::move(content));
}

void replace_file(const fs::path& path, std::string_view content) {
  const fs::path target = fs::weakly_canonical(path);        // writes through a symbolic link
  if (fs::exists(target) && !fs::is_regular_file(target)) {  // such as a pipe, or /dev/null
    errno = fs::is_directory(target) ? EISDIR : ENOTSUP;
    fail_with_errno("cannot replace", path);
  }
  const fs::path partial =
      fs::path(target).replace_filename(".pfnrt-" + std::to_string(std::random_device{}()));
  const File file(std::fopen(partial.c_str(), "wbx"));
  if (!file) fail_with_errno("cannot write", path);
  try {
    // The file holds training data, so a private one stays private.
    if (fs::is_regular_file(target)) fs::permissions(partial, fs::status(target).permissions());
    if (std::fwrite(content.data(), 1, content.size(), file.get()) != content.size() ||
        std::fflush(file.get()) != 0 || fsync(fileno(file.get())) != 0 ||
        std::rename(partial.c_str(), target.c_str()) != 0)
      fail_with_errno("cannot write", path);
  } catch (...) {
    std::remove(partial.c_str());
    throw;
  }
}

}  // namespace pfnrt
