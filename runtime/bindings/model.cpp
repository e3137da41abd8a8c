#include <pybind11/stl/filesystem.h>

#include "bindings.h"
#include "context/context.h"

namespace pfnrt::python {
namespace {

py::memoryview view_of(const Bytes& bytes) { return py::memoryview::from_memory(bytes.view()); }

std::shared_ptr<Model> load_model(const std::filesystem::path& folder) {
  const auto model = Model::load(folder);
  recipe_of(*model);
  return std::const_pointer_cast<Model>(model);
}

void write_weights(const std::filesystem::path& path, const NamedContent& sections) {
  write_sections(kWeightsFile, sections, [&](const auto& pieces) { replace_file(path, pieces); });
}

size_t offset_of(const Model& model, const std::string& name) {
  return size_t(model.sections.at(name).view().data() - model.sections.file().view().data());
}

// The native engine with no recipe around it, to check a network. Rows are members × rows × inputs.
using Floats = Vector<float>;
Floats network_outputs(std::shared_ptr<Model> model, std::string_view precision,
                       const Floats& training, const Floats& test) {
  const auto size = [](const Floats& rows, int axis) { return size_t(rows.shape(axis)); };
  const ContextShape shape{size(training, 0), size(training, 1), size(training, 2)};
  if (size(test, 0) != shape.members || size(test, 2) != shape.inputs)
    fail("The test rows do not have the training rows' shape");
  Floats outputs({shape.members, size(test, 1), model->architecture->outputs()});
  const auto engine = native_engine(std::move(model), precision);
  engine->encode(training.data(), shape, Workers(), [](double) {});
  engine->query(test.data(), size(test, 1), outputs.mutable_data(), Workers());
  return outputs;
}

}  // namespace

void bind_model(py::module_& module) {
  py::enum_<RecipeKind>(module, "RecipeKind")
      .value("plain", RecipeKind::plain)
      .value("hybrid", RecipeKind::hybrid)
      .value("published", RecipeKind::published);
  py::class_<Capabilities>(module, "Capabilities")
      .def_readonly("is_regression", &Capabilities::is_regression)
      .def_readonly("classes", &Capabilities::classes)
      .def_readonly("kind", &Capabilities::kind)
      .def_readonly("even_quantiles", &Capabilities::even_quantiles);
  py::class_<Model, std::shared_ptr<Model>>(module, "Model")
      .def_static("load", load_model, "folder"_a, WithoutGil())
      .def_readonly("hash", &Model::hash)
      .def_property_readonly("architecture",
                             [](const Model& model) { return model.architecture->name(); })
      .def_property_readonly("sizes",
                             [](const Model& model) { return model.architecture->named_sizes(); })
      .def_property_readonly("recipe", &Model::recipe_name)
      .def_property_readonly("capabilities",
                             [](const Model& model) { return recipe_of(model).capabilities; })
      .def_property_readonly("weights_size",
                             [](const Model& model) { return model.sections.file().view().size(); })
      .def("section",
           [](const Model& model, const std::string& name) {
             if (name.ends_with(".weight")) model.keep_matrices();
             return view_of(model.sections.at(name));
           })
      .def("offset", offset_of)
      .def("weights_file",
           [](const Model& model) {
             model.keep_matrices();
             return view_of(model.sections.file());
           })
      .def("context_graph", [](const Model& model) { return view_of(model.context_graph); })
      .def("query_graph", [](const Model& model) { return view_of(model.query_graph); });
  module.def("write_weights", write_weights);
  module.def("network_outputs", network_outputs);
  module.def("recipe_sizes", [](const std::string& name) {
    const Recipe& recipe = find_recipe(name);
    return std::pair(recipe.inputs, recipe.outputs);
  });
}

}  // namespace pfnrt::python
