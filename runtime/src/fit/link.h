// What a fitted file holds in place of its model's files, if it is saved with linked weights.
#pragma once

#include <span>

#include "engine/model.h"

namespace pfnrt {

struct ModelLink {
  void fields(auto& record) { record(name, hash); }

  // Among the models in use; then at `name`, if it is a path; then by its last part in `folders`
  // and in those of PFNRT_MODELS. The error lists them all.
  std::shared_ptr<const Model> resolve(std::span<const std::filesystem::path> folders) const;

  std::string name;
  uint64_t hash;
};

}  // namespace pfnrt
