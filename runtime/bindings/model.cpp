#include <pybind11/stl/filesystem.h>

#include "bindings.h"
#include "context/context.h"

namespace pfnrt::python {
namespace {

py::memoryview view_of(const Bytes& bytes) { return py::memoryview::from_memory(bytes.view()); }

std::shared_ptr<Model> load_model(const std::filesystem::path& folder) {
  auto model = Model::load(folder);
  recipe_of(*model);
  return model;
}

py::dict sizes_of(const Model& model) {
  const Sizes& s = model.architecture.sizes;
  return py::dict("inputs"_a = s.inputs, "width"_a = s.width, "layers"_a = s.layers,
                  "heads"_a = s.heads, "hidden"_a = s.hidden, "outputs"_a = s.outputs);
}

// Returns each section's offset.
std::map<std::string, size_t> write_weights(const std::filesystem::path& path,
                                            const NamedContent& sections) {
  const Sections written(kWeightsFile, Bytes(write_sections(kWeightsFile, sections)));
  replace_file(path, written.file().view());
  std::map<std::string, size_t> offsets;
  for (const auto& [name, content] : sections)
    offsets[name] = written.at(name).view().data() - written.file().view().data();
  return offsets;
}

}  // namespace

void bind_model(py::module_& module) {
  py::class_<Capabilities>(module, "Capabilities")
      .def_readonly("is_regression", &Capabilities::is_regression)
      .def_readonly("classes", &Capabilities::classes)
      .def_readonly("takes_weights", &Capabilities::takes_weights)
      .def_readonly("takes_groups", &Capabilities::takes_groups)
      .def_readonly("takes_scores", &Capabilities::takes_scores)
      .def_readonly("with_trees", &Capabilities::with_trees);
  py::class_<Model, std::shared_ptr<Model>>(module, "Model")
      .def(py::init(&load_model), "folder"_a, WithoutGil())
      .def_property_readonly("sizes", sizes_of)
      .def_property_readonly("recipe", &Model::recipe_name)
      .def_property_readonly("capabilities",
                             [](const Model& model) { return recipe_of(model).capabilities; })
      .def("section", [](const Model& model,
                         const std::string& name) { return view_of(model.sections.at(name)); })
      .def("weights_file", [](const Model& model) { return view_of(model.sections.file()); })
      .def("context_graph", [](const Model& model) { return view_of(model.context_graph); })
      .def("query_graph", [](const Model& model) { return view_of(model.query_graph); });
  module.def("write_weights", write_weights);
}

}  // namespace pfnrt::python
