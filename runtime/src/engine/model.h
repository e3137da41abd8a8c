// The files of a model folder.
#pragma once

#include "engine/architecture.h"

namespace pfnrt {

struct Model {
  // The graphs are opaque here, and may be empty: only ONNX Runtime reads them.
  Model(Bytes weights, Bytes context, Bytes query);

  static std::shared_ptr<Model> load(const std::filesystem::path& folder);

  std::string_view recipe_name() const { return sections.at("recipe").view(); }

  const Sections sections;
  const Bytes context_graph, query_graph;
  const Architecture architecture;
};

}  // namespace pfnrt
