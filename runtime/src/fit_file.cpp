// The one serialisation of a fit. docs/formats.md describes each section.
#include <algorithm>
#include <set>

#include "fit.h"
#include "io/records.h"

namespace pfnrt {
namespace {

constexpr size_t kStoredRowLimit = 1 << 14;  // of a view; above any recipe's own limit

template <class Indices>
bool all_below(const Indices& indices, size_t end) {
  return std::ranges::all_of(indices, [end](auto index) { return index < end; });
}

void validate_view(const Fit& fit, const View& view) {
  require(view.rows.size() == fit.views[0].rows.size() && view.rows.size() <= kStoredRowLimit &&
              all_below(view.rows, fit.labels.size()),
          "a view's rows are wrong");
  require(!view.columns.empty() && view.columns.size() <= fit.model->recipe.max_columns &&
              all_below(view.columns, fit.columns.size()),
          "a view's columns are wrong");
  require(view.groups.size() == fit.class_counts.size() && all_below(view.groups, kMaxClasses),
          "a view's label map is wrong");
  std::set<uint32_t> seen;
  for (const uint32_t row : view.rows) seen.insert(view.groups[fit.labels[row]]);
  require(seen.size() == view.group_count(), "a view lacks one of its labels");
  require(!view.members.empty(), "a view has no member");
  for (const Member& member : view.members)
    require(member.class_shift < view.group_count() && member.feature_shift < view.columns.size() &&
                member.alternate <= 1,
            "a member is wrong");
}

// A checksum catches accidents. This makes any file that passes it safe to run.
void validate(const Fit& fit) {
  const size_t classes = fit.schema.classes.size();
  require(classes >= 2 && classes <= kClassLimit && fit.class_counts.size() == classes &&
              std::ranges::min(fit.class_counts) > 0 && all_below(fit.labels, classes),
          "its classes are wrong");
  require(all_below(fit.columns, fit.schema.columns.size()) &&
              fit.cells.size() == fit.columns.size() * fit.labels.size(),
          "its training table is wrong");
  for (const Column& column : fit.schema.columns)
    require(column.kind <= ColumnKind::ignored, "a column's kind is unknown");
  for (const View& view : fit.views) validate_view(fit, view);
  fit.check_memory();
}

}  // namespace

std::string Fit::serialise() const {
  RecordWriter column_record, class_record, table_record, view_record;
  column_record.value<uint64_t>(schema.columns.size());
  for (const Column& column : schema.columns) {
    column_record.array(column.name);
    column_record.value(column.kind);
    column_record.texts(column.categories);
  }
  class_record.texts(schema.classes);
  class_record.array(class_counts);
  table_record.array(columns);
  table_record.array(cells);
  table_record.array(labels);
  view_record.value<uint64_t>(views.size());
  for (const View& view : views) {
    view_record.array(view.rows);
    view_record.array(view.columns);
    view_record.array(view.groups);
    view_record.array(view.members);
  }
  return write_sections(kFittedFile, {{"columns", column_record.bytes()},
                                      {"classes", class_record.bytes()},
                                      {"table", table_record.bytes()},
                                      {"views", view_record.bytes()},
                                      {"notes", notes},
                                      {"weights.bin", model->sections.file().view()},
                                      {"context.onnx", model->context_graph.view()},
                                      {"query.onnx", model->query_graph.view()}});
}

Fit Fit::deserialise(Bytes file) {
  const Sections sections(kFittedFile, std::move(file));
  Fit fit;
  fit.model = std::make_shared<Model>(sections.at("weights.bin"), sections.at("context.onnx"),
                                      sections.at("query.onnx"));
  fit.notes = sections.at("notes").view();

  RecordReader record(sections.at("columns").view());
  for (auto left = record.value<uint64_t>(); left > 0; --left)
    fit.schema.columns.push_back({record.text(), record.value<ColumnKind>(), record.texts()});
  record = RecordReader(sections.at("classes").view());
  fit.schema.classes = record.texts();
  fit.class_counts = record.array<uint64_t>();
  record = RecordReader(sections.at("table").view());
  fit.columns = record.array<uint32_t>();
  fit.cells = record.array<double>();
  fit.labels = record.array<uint32_t>();
  record = RecordReader(sections.at("views").view());
  for (auto left = record.value<uint64_t>(); left > 0; --left)
    fit.views.push_back({record.array<uint32_t>(), record.array<uint32_t>(),
                         record.array<uint32_t>(), record.array<Member>()});
  validate(fit);
  return fit;
}

}  // namespace pfnrt
