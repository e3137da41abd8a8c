// The one serialisation of a fit. docs/maintainers/formats.md describes each section.
#include <cstdlib>
#include <iomanip>

#include "fit/fit.h"
#include "parts/forest/forest.h"
#include "parts/student/student.h"

namespace pfnrt {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> places_for(const fs::path& name, const Folders& folders) {
  constexpr char kSeparator = fs::path::preferred_separator == '/' ? ':' : ';';
  std::vector<fs::path> places;
  if (name.is_absolute()) places.push_back(name);
  if (folders)
    for (const fs::path& folder : folders()) places.push_back(folder / name.filename());
  const char* const variable = std::getenv("PFNRT_MODELS");
  std::istringstream listed(variable ? variable : "");
  for (std::string folder; std::getline(listed, folder, kSeparator);)
    places.push_back(fs::path(folder) / name.filename());
  return places;
}

// A link is the model's name and hash, in place of its files. The models in use come first.
std::shared_ptr<const Model> linked_model(RecordReader link, const Folders& folders) {
  const std::string name = link.text();
  const auto hash = link.value<uint64_t>();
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

std::shared_ptr<const Model> read_model(const Sections& sections, const Folders& folders) {
  if (sections.has("link")) return linked_model(RecordReader(sections.at("link").view()), folders);
  return Model::open(sections.at("weights.bin"), sections.at("context.onnx"),
                     sections.at("query.onnx"));
}

// Fit checks the slots and the outputs, and each reader everything else.
std::shared_ptr<const Part> read_part(RecordReader& record) {
  const std::string name = record.text();
  if (name == Student::kName) return std::make_shared<Student>(student::Weights::read(record));
  if (name == Forest::kName || name == Forest::kNameWithPairs)
    return Forest::read(record, name == Forest::kNameWithPairs);
  fail<DamagedFile>("The fit's part, '", name, "', is newer than this release: upgrade pfnrt");
}

void write_fit(const Fit& fit, const std::optional<std::string>& link, const Encoding& encoded,
               const auto& write) {
  std::map<std::string, RecordWriter> records;
  std::shared_ptr<const void> matrices;
  NamedContent sections = {{"notes", fit.notes}};
  records["schema"].value(fit.schema);
  records["task"].value(fit.task);
  records["mix"].value(fit.mix);
  records["decision"].value(fit.decision);
  if (fit.summary) records["summary"].value(*fit.summary);
  records["background"].array(fit.background);
  if (!fit.background_weights.empty()) records["background.weights"].array(fit.background_weights);
  if (!fit.training_notes.empty()) records["background.notes"].array(fit.training_notes);
  if (fit.context) {
    records["context"].value(*fit.context);
    const Model& model = *fit.context->model();
    if (link) {
      records["link"](*link, model.hash);
    } else {
      matrices = model.hold_matrices();
      sections.emplace_back("weights.bin", model.sections.file().view());
      sections.emplace_back("context.onnx", model.context_graph.view());
      sections.emplace_back("query.onnx", model.query_graph.view());
    }
  }
  if (!encoded.layout.empty()) {
    records["encoding.layout"](encoded.layout, encoded.precision);
    sections.emplace_back("encoding", encoded.bytes.view());
  }
  if (fit.part) records["part"](fit.part->name(), *fit.part);
  for (const auto& [name, record] : records) sections.emplace_back(name, record.bytes());
  write_sections(kFittedFile, sections, write);
}

}  // namespace

void Fit::save(const fs::path& path, const std::optional<std::string>& link,
               const Encoding& encoded) const {
  write_fit(*this, link, encoded, [&](const auto& pieces) { replace_file(path, pieces); });
}

std::string Fit::serialise() const {
  std::string file;
  write_fit(*this, {}, {}, [&](const auto& pieces) {
    for (const std::string_view piece : pieces) file += piece;
  });
  return file;
}

Fit Fit::load(const fs::path& path, const Workers& workers, const Folders& folders) {
  return deserialise(read_file(path), workers, [&] {
    auto all = folders ? folders() : std::vector<fs::path>();
    all.insert(all.begin(), fs::absolute(path).parent_path());
    return all;
  });
}

Fit Fit::deserialise(Bytes file, const Workers& workers, const Folders& folders) {
  const Sections sections(kFittedFile, std::move(file));
  if (sections.version() == 1) return refit_version1(sections, read_model(sections, {}), workers);
  RecordReader record;
  const auto open = [&](const char* name) -> RecordReader& {
    return record = RecordReader(sections.at(name).view(), sections.version());
  };
  Fit fit{Schema(open("schema")), open("task").value<Task>()};
  fit.task.validate();
  fit.mix = open("mix").value<Mix>();
  fit.background = open("background").array<double>();
  if (sections.has("background.weights"))
    fit.background_weights = open("background.weights").array<double>();
  if (sections.has("background.notes"))
    fit.training_notes = open("background.notes").array<float>();
  fit.notes = sections.at("notes").view();
  fit.decision = sections.has("decision") ? open("decision").value<Decision>()
                                          : Decision::plain(fit.task.classes.size());
  if (sections.has("summary"))
    fit.summary = std::make_shared<Summary>(open("summary").value<Summary>());
  if (sections.has("context"))
    fit.context = std::make_shared<Context>(read_model(sections, folders), open("context"),
                                            fit.schema.width(), fit.task.width());
  if (sections.has("encoding"))
    fit.encoding = {open("encoding.layout").text(), record.text(), sections.at("encoding")};
  if (sections.has("part")) fit.part = read_part(open("part"));
  fit.settle();
  return fit;
}

}  // namespace pfnrt
