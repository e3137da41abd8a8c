#include "engine/model.h"

#include "io/checksums.h"

namespace pfnrt {
namespace {

std::mutex open_models_mutex;
std::map<uint64_t, std::weak_ptr<const Model>> open_models;

}  // namespace

// Each is detached, or the model would keep alive the whole of the first .pfn file that held it.
Model::Model(uint64_t weights_hash, const Bytes& weights, const Bytes& context, const Bytes& query,
             const std::filesystem::path& source)
    : hash(weights_hash),
      sections(kWeightsFile, weights.detached(), source.empty()),
      context_graph(context.detached()),
      query_graph(query.detached()),
      architecture(Architecture::read(sections)),
      idle_(sections, source) {}

void Model::keep_matrices() const {
  const std::lock_guard lock(packing_);
  kept_ = hold_matrices();
}

bool Model::has_weights(const Bytes& weights) const {
  try {
    const auto matrices = hold_matrices();
    return sections.file().view() == weights.view();
  } catch (const std::invalid_argument&) {  // its file has been overwritten
    return false;
  }
}

std::shared_ptr<const Model> Model::in_use(uint64_t hash) {
  const std::lock_guard lock(open_models_mutex);
  const auto found = open_models.find(hash);
  return found == open_models.end() ? nullptr : found->second.lock();
}

std::shared_ptr<const Model> Model::open(const Bytes& weights, const Bytes& context_graph,
                                         const Bytes& query_graph,
                                         const std::filesystem::path& source) {
  const uint64_t hash = xxh64(weights.view());
  const std::lock_guard lock(open_models_mutex);
  std::erase_if(open_models, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<const Model> model = open_models[hash].lock();
  if (model && model->has_weights(weights) && model->context_graph.view() == context_graph.view() &&
      model->query_graph.view() == query_graph.view())
    return model;
  model.reset(new Model(hash, weights, context_graph, query_graph, source));
  open_models[hash] = model;
  return model;
}

std::shared_ptr<const Model> Model::load(const std::filesystem::path& folder) {
  const auto graph = [&](const char* name) {
    return std::filesystem::exists(folder / name) ? read_file(folder / name) : Bytes();
  };
  const std::filesystem::path source = folder / "weights.bin";
  return open(read_file(source), graph("context.onnx"), graph("query.onnx"), source);
}

std::unique_ptr<Engine> native_engine(std::shared_ptr<const Model> model,
                                      std::string_view precision) {
  return model->architecture->native_engine(model, native::precision_named(precision));
}

}  // namespace pfnrt
