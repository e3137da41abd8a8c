#include "schema/numbers.h"
#include "schema/text.h"
#include "sources.h"

namespace pfnrt::python {
namespace {

// The fields of tables/schema.py's Column and Derived.
using ColumnFields =
    std::tuple<std::string, uint32_t, std::vector<std::string>, std::string, uint32_t, uint8_t,
               bool, std::vector<double>, std::vector<double>, bool, bool>;
using DerivedFields = std::tuple<uint32_t, uint32_t, std::vector<double>, double>;

Schema make_schema(const std::vector<ColumnFields>& column_fields,
                   const std::vector<DerivedFields>& derived_fields,
                   const std::vector<uint32_t>& used) {
  std::vector<Column> columns;
  for (const auto& [name, kind, categories, mark, order, zone, is_ordered, changes, offsets,
                    has_digit_dates, splits_letters] : column_fields)
    columns.push_back({name,
                       ColumnKind(kind),
                       categories,
                       {mark[0], DateOrder(order)},
                       Zone(zone),
                       is_ordered,
                       {changes, offsets},
                       has_digit_dates,
                       splits_letters});
  std::vector<Derived> derived;
  for (const auto& [kind, column, scores, base] : derived_fields)
    derived.push_back({Derived::Kind(kind), column, scores, base});
  Schema schema(std::move(columns), std::move(derived));
  if (!all_below(used, schema.width())) fail("A column in use does not exist");
  schema.use_only(used);
  return schema;
}

std::vector<ColumnFields> columns_of(const Schema& schema) {
  std::vector<ColumnFields> fields;
  for (const auto& [name, kind, categories, notation, zone, is_ordered, clock, has_digit_dates,
                    splits_letters] : schema.columns()) {
    const std::string mark(notation.decimal_mark != 0, notation.decimal_mark);
    fields.emplace_back(name, uint32_t(kind), categories, mark, uint32_t(notation.date_order),
                        uint8_t(zone), is_ordered, clock.changes, clock.offsets, has_digit_dates,
                        splits_letters);
  }
  return fields;
}

std::vector<std::string> names_of(const Schema& schema) {
  std::vector<std::string> names;
  for (const Column& column : schema.columns()) names.push_back(column.name);
  return names;
}

std::vector<DerivedFields> derived_of(const Schema& schema) {
  std::vector<DerivedFields> fields;
  for (const auto& [kind, column, scores, base] : schema.derived())
    fields.emplace_back(uint32_t(kind), column, scores, base);
  return fields;
}

py::array_t<double> features_of(const Schema& schema, const Input& input) {
  return filled<double>({input.rows, schema.width()}, [&](double* out) {
    for (size_t first = 0; first < input.rows; first += 256)
      input.read(first, std::min<size_t>(256, input.rows - first), out + first * schema.width());
  });
}

py::tuple read(const Schema& schema, const py::list& sources, size_t rows,
               const py::object& notations) {
  const SourceTable table(schema, sources, rows);
  const std::vector<Notation> chosen = as_notations(notations);
  const RawInput input(schema, table, chosen);
  const py::array features = features_of(schema, input);
  return py::make_tuple(features, unseen_of(input));
}

py::array_t<double> derive(const Schema& schema, Doubles values) {
  return features_of(schema, CodedInput(schema, as_table(values, schema.columns().size())));
}

void warn_of_zones(const Column& column) {
  const char* advice = column.zone == Zone::none
                           ? "has times in a zone other than UTC, but training's had none and were "
                             "read as UTC. If those were local times, remove the zone"
                           : "has times with no zone, which are read as UTC, but training had "
                             "times in another zone. If they are local times, give them their zone";
  if (PyErr_WarnFormat(PyExc_UserWarning, 1, "Column '%s' %s", column.name.c_str(), advice) != 0)
    throw py::error_already_set();
}

}  // namespace

std::vector<Notation> as_notations(const py::object& notations) {
  std::vector<Notation> converted;
  if (notations.is_none()) return converted;
  for (const auto& [mark, order] : notations.cast<std::vector<std::pair<std::string, uint32_t>>>())
    converted.push_back({mark[0], DateOrder(order)});
  return converted;
}

py::object unseen_of(const RawInput& input) {
  for (const size_t column : input.zone_mismatches())
    warn_of_zones(input.schema().columns()[column]);
  if (input.unseen().empty()) return py::none();
  py::list found;
  for (const auto& [column, unseen] : input.unseen()) {
    const py::object example = py::bytes(unseen.example).attr("decode")("errors"_a = "replace");
    found.append(py::make_tuple(column, unseen.count, example, unseen.first_row));
  }
  return found;
}

void bind_schema(py::module_& module) {
  py::class_<Schema>(module, "Schema")
      .def(py::init(&make_schema))
      .def("columns", columns_of)
      .def("derived", derived_of)
      .def_property_readonly("used", &Schema::used)
      .def_property_readonly("names", names_of)
      .def("read", read)
      .def("derive", derive);
  module.def("is_missing_code", is_missing_code);
  module.def("parse_plain_number", parse_plain_number);
}

}  // namespace pfnrt::python
