// The one serialisation of a fit. docs/formats.md describes each section.
#include "fit/fit.h"
#include "fit/version1.h"

namespace pfnrt {
namespace {

std::shared_ptr<const Model> read_model(const Sections& sections) {
  return std::make_shared<Model>(sections.at("weights.bin"), sections.at("context.onnx"),
                                 sections.at("query.onnx"));
}

}  // namespace

std::string Fit::serialise() const {
  RecordWriter schema_record, task_record, mix_record, background_record;
  schema.write(schema_record);
  task.write(task_record);
  mix.write(mix_record);
  background_record.array(background);
  NamedContent sections = {{"schema", schema_record.bytes()},
                           {"task", task_record.bytes()},
                           {"mix", mix_record.bytes()},
                           {"background", background_record.bytes()},
                           {"notes", notes}};
  RecordWriter context_record, part_record;
  if (context) {
    context->write(context_record);
    const Model& model = *context->model();
    sections.emplace_back("context", context_record.bytes());
    sections.emplace_back("weights.bin", model.sections.file().view());
    sections.emplace_back("context.onnx", model.context_graph.view());
    sections.emplace_back("query.onnx", model.query_graph.view());
  }
  if (part) {
    part_record.array(part->name());
    part->write(part_record);
    sections.emplace_back("part", part_record.bytes());
  }
  return write_sections(kFittedFile, sections);
}

Fit Fit::deserialise(Bytes file, const Workers& workers) {
  const Sections sections(kFittedFile, std::move(file));
  if (sections.version() == 1) return refit_version1(sections, read_model(sections), workers);
  RecordReader record;
  const auto open = [&](const char* name) -> RecordReader& {
    return record = RecordReader(sections.at(name).view());
  };
  Fit fit{Schema(open("schema")), Task::read(open("task"))};
  fit.mix = Mix::read(open("mix"));
  fit.background = open("background").array<double>();
  fit.notes = sections.at("notes").view();
  if (sections.has("context"))
    fit.context = std::make_shared<Context>(read_model(sections), open("context"),
                                            fit.schema.width(), fit.task.width());
  if (sections.has("part")) {
    const std::string name = open("part").text();
    fit.part = read_part(name, record);
  }
  fit.settle();
  return fit;
}

}  // namespace pfnrt
