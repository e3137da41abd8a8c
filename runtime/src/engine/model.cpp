#include "engine/model.h"

namespace pfnrt {

Model::Model(Bytes weights, Bytes context, Bytes query)
    : sections(kWeightsFile, std::move(weights)),
      context_graph(std::move(context)),
      query_graph(std::move(query)),
      architecture(sections) {}

std::shared_ptr<Model> Model::load(const std::filesystem::path& folder) {
  const auto graph = [&](const char* name) {
    return std::filesystem::exists(folder / name) ? read_file(folder / name) : Bytes();
  };
  return std::make_shared<Model>(read_file(folder / "weights.bin"), graph("context.onnx"),
                                 graph("query.onnx"));
}

}  // namespace pfnrt
