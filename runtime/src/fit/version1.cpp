// Fitted files of format version 1, which hold training rows and no fitted state.
#include <algorithm>
#include <set>

#include "fit/fit.h"
#include "size_limits.h"

namespace pfnrt {
namespace {

// The command line kept the training file's spelling among its notes, which Python wrote as JSON.
Notation noted_spelling(std::string_view notes) {
  const auto has = [&](std::string_view entry) { return notes.find(entry) != notes.npos; };
  Notation notation;
  if (has(R"("decimal": ".")")) notation.decimal_mark = '.';
  if (has(R"("decimal": ",")")) notation.decimal_mark = ',';
  if (has(R"("date_order": "dmy")")) notation.date_order = DateOrder::dmy;
  if (has(R"("date_order": "mdy")")) notation.date_order = DateOrder::mdy;
  if (has(R"("date_order": "ymd")")) notation.date_order = DateOrder::ymd;
  return notation;
}

Schema read_schema(RecordReader record, Notation notation) {
  std::vector<Column> columns;
  for (auto left = record.value<uint64_t>(); left > 0; --left)
    columns.push_back(
        {record.text(), record.value<ColumnKind>(), record.array<std::string>(), notation});
  return Schema(std::move(columns));
}

// Only the rows and columns that some view uses are stored, and the views index those.
struct StoredTable {
  std::vector<uint32_t> columns;
  std::vector<double> cells;  // columns × rows
  std::vector<uint32_t> labels;

  void fields(auto& record) { record(columns, cells, labels); }

  std::vector<double> whole_rows(size_t width) const {
    const size_t rows = labels.size();
    require(all_below(columns, width) && cells.size() == columns.size() * rows,
            "its training table is wrong");
    check_limits(rows, width, 0);
    std::vector<double> whole(rows * width, NAN);
    for (size_t j = 0; j < columns.size(); ++j)
      for (size_t i = 0; i < rows; ++i) whole[i * width + columns[j]] = cells[j * rows + i];
    return whole;
  }
};

void validate(const View& view, const StoredTable& table, const Recipe& recipe, size_t classes) {
  require(all_below(view.rows, table.labels.size()), "a view's rows are wrong");
  require(!view.columns.empty() && view.columns.size() <= recipe.max_columns &&
              all_below(view.columns, table.columns.size()),
          "a view's columns are wrong");
  require(view.label_map.size() == classes && all_below(view.label_map, kMaxClasses),
          "a view's label map is wrong");
  std::set<uint32_t> seen;
  for (const uint32_t row : view.rows) seen.insert(view.label_map[table.labels[row]]);
  require(seen.size() == view.label_count(), "a view lacks one of its labels");
  require(!view.members.empty(), "a view has no member");
  for (const Member& member : view.members)
    require(member.class_shift < view.label_count() && member.feature_shift < view.columns.size() &&
                member.alternate <= 1,
            "a member is wrong");
}

std::vector<View> read_views(RecordReader record, const StoredTable& table, const Recipe& recipe,
                             size_t classes) {
  std::vector<View> views;
  for (auto left = record.value<uint64_t>(); left > 0; --left) {
    View& view = views.emplace_back(View{record.array<uint32_t>(), record.array<uint32_t>(),
                                         record.array<uint32_t>(), record.array<Member>()});
    require(view.rows.size() == views[0].rows.size(), "its views differ in length");
    validate(view, table, recipe, classes);
    for (uint32_t& column : view.columns) column = table.columns[column];
  }
  return views;
}

}  // namespace

Fit refit_version1(const Sections& sections, std::shared_ptr<const Model> model,
                   const Workers& workers) {
  const auto open = [&](const char* name) { return RecordReader(sections.at(name).view()); };
  const std::string_view notes = sections.at("notes").view();
  RecordReader class_record = open("classes");
  Fit fit{read_schema(open("columns"), noted_spelling(notes)),
          {.classes = class_record.array<std::string>()}};
  fit.notes = notes;
  const auto counts = class_record.array<uint64_t>();
  const std::vector<double> totals(counts.begin(), counts.end());
  const auto stored = open("table").value<StoredTable>();
  const size_t classes = fit.task.classes.size(), width = fit.schema.width();
  require(classes >= 2 && classes <= kClassLimit && totals.size() == classes &&
              std::ranges::min(totals) > 0 && all_below(stored.labels, classes),
          "its classes are wrong");
  const Recipe& recipe = recipe_of(*model);
  require(recipe.name == "paper" || recipe.name == "head-start", "its recipe is wrong");

  fit.background = stored.whole_rows(width);
  const auto views = read_views(open("views"), stored, recipe, classes);
  fit.mix.offsets = views.empty() ? constant_logits(totals) : std::vector<float>(classes);
  if (!views.empty()) {
    const Table table{fit.background.data(), stored.labels.size(), width};
    const TrainingData data{fit.schema, table, stored.labels, classes};
    fit.context =
        std::make_shared<Context>(std::move(model), data, views, totals, Options(), workers);
  }
  fit.decision = Decision::plain(fit.task.classes.size());
  fit.settle();
  return fit;
}

}  // namespace pfnrt
