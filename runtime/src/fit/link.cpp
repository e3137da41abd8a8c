#include "fit/link.h"

#include <cstdlib>
#include <iomanip>

#include "error.h"

namespace pfnrt {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> places_for(const fs::path& name, std::span<const fs::path> folders) {
  constexpr char kSeparator = fs::path::preferred_separator == '/' ? ':' : ';';
  std::vector<fs::path> places;
  if (name.is_absolute()) places.push_back(name);
  for (const fs::path& folder : folders) places.push_back(folder / name.filename());
  const char* const variable = std::getenv("PFNRT_MODELS");
  std::istringstream listed(variable ? variable : "");
  for (std::string folder; std::getline(listed, folder, kSeparator);)
    places.push_back(fs::path(folder) / name.filename());
  return places;
}

}  // namespace

std::shared_ptr<const Model> ModelLink::resolve(std::span<const fs::path> folders) const {
  if (auto model = Model::in_use(hash)) return model;
  std::ostringstream sought;
  for (const fs::path& place : places_for(std::u8string(name.begin(), name.end()), folders)) {
    std::error_code unreadable;
    const bool is_model = fs::is_regular_file(place / "weights.bin", unreadable);
    if (auto model = is_model ? Model::load(place) : nullptr; model && model->hash == hash)
      return model;
    sought << "\n  " << place.string() << (is_model ? " (holds other weights)" : "");
  }
  fail("The fit links to the weights of '", name, "', with the hash ", std::hex, std::setw(16),
       std::setfill('0'), hash, ". Put that model's folder beside the file, or in a folder that ",
       "PFNRT_MODELS lists. They were sought in:", sought.str());
}

}  // namespace pfnrt
