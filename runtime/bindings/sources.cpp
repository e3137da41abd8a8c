#include "sources.h"

#include <cstring>
#include <unordered_map>

#include "schema/arrow.h"
#include "schema/text.h"

namespace pfnrt::python {
namespace {

using SharedSource = std::shared_ptr<Source>;

// `fill(first, count, out)` writes the cells. What it holds is destroyed with the source.
template <class Fill>
SharedSource make_source(size_t size, Fill fill) {
  struct Filled : Source {
    Filled(size_t size, Fill fill) : size_(size), fill_(std::move(fill)) {}

    size_t size() const override { return size_; }
    void cells(size_t first, size_t count, Cell* out) const override { fill_(first, count, out); }

    size_t size_;
    Fill fill_;
  };
  return std::make_shared<Filled>(size, std::move(fill));
}

SharedSource of_objects(const py::iterable& objects, const py::object& column) {
  ObjectCells held;
  held.cells.reserve(py::len_hint(objects));
  if (py::isinstance<py::array_t<PyObject*>>(objects)) {  // NumPy's own iterator is slow
    const auto items = py::reinterpret_borrow<py::array>(objects).unchecked<PyObject*, 1>();
    for (py::ssize_t i = 0; i < items.shape(0); ++i) held.append(items(i), column);
  } else {
    for (const py::handle object : objects) held.append(object, column);
  }
  const size_t size = held.cells.size();
  return make_source(size, [held = std::move(held)](size_t first, size_t count, Cell* out) {
    std::copy_n(held.cells.data() + first, count, out);
  });
}

// A NumPy vector of T, read in place. `to_cell` gives each item's meaning.
template <class T>
SharedSource array_source(const py::array_t<T, py::array::forcecast>& array, auto to_cell) {
  const auto* const data = reinterpret_cast<const char*>(array.data());
  const ptrdiff_t stride = array.strides(0);
  const auto fill = [owner = array, data, stride, to_cell](size_t first, size_t count, Cell* out) {
    for (size_t i = 0; i < count; ++i) {
      T value;  // it may not be aligned
      std::memcpy(&value, data + ptrdiff_t(first + i) * stride, sizeof value);
      out[i] = to_cell(value);
    }
  };
  return make_source(size_t(array.shape(0)), fill);
}

SharedSource of_numbers(const py::array& array) {
  const char kind = array.dtype().kind();
  if (kind == 'b') return array_source<bool>(array, [](bool v) { return Cell::of_truth(v); });
  if (kind == 'i') return array_source<int64_t>(array, [](auto v) { return Cell::of_integer(v); });
  if (kind == 'u')
    return array_source<uint64_t>(array, [](auto v) { return Cell::of_unsigned(v); });
  return array_source<double>(array, [](double v) { return Cell::of_number(v); });
}

// NumPy's datetime64 or timedelta64, whose gap is the lowest integer.
SharedSource of_ticks(const py::array& ticks, int64_t per_second, bool are_moments) {
  return array_source<int64_t>(ticks, [=](int64_t value) {
    if (value == INT64_MIN) return Cell{};
    const double seconds = ticks_to_seconds(value, per_second);
    return are_moments ? Cell::of_moment(seconds) : Cell::of_number(seconds);
  });
}

// Another source's cells in the order of `places`, where a negative one is a gap.
SharedSource pick(const SharedSource& source, const Vector<int64_t>& places) {
  const auto end = int64_t(source->size());
  if (std::ranges::any_of(as_span(places), [end](int64_t place) { return place >= end; }))
    fail("A row is past the column's end");
  auto fill = [source, places = copied(places)](size_t first, size_t count, Cell* out) {
    for (size_t i = 0; i < count; ++i) {
      out[i] = {};
      if (places[first + i] >= 0) source->cells(size_t(places[first + i]), 1, out + i);
    }
  };
  return make_source(size_t(places.size()), std::move(fill));
}

// Another source's cells, whose moments were given in the zone of that name.
SharedSource in_zone(const SharedSource& source, const std::string& name) {
  const Zone zone = zone_named(name);
  return make_source(source->size(), [source, name, zone](size_t first, size_t count, Cell* out) {
    source->cells(first, count, out);
    for (size_t i = 0; i < count; ++i)
      if (out[i].type == Cell::Type::moment) out[i] = Cell::of_moment(out[i].number, zone, name);
  });
}

// Zeros, but for `values` in the ascending `rows`.
SharedSource of_sparse(size_t size, const Vector<int64_t>& rows, const SharedSource& values) {
  if (size_t(rows.size()) != values->size() || !std::ranges::is_sorted(as_span(rows)))
    fail("Expected a value for each row, in order");
  return make_source(size, [values, rows = copied(rows)](size_t first, size_t count, Cell* out) {
    std::fill_n(out, count, Cell::of_integer(0));
    auto row = std::ranges::lower_bound(rows, int64_t(first));
    for (; row != rows.end() && size_t(*row) < first + count; ++row)
      values->cells(size_t(row - rows.begin()), 1, out + (size_t(*row) - first));
  });
}

void for_each_cell(const Source& source, const auto& visit) {
  constexpr size_t kBlock = 256;
  std::vector<Cell> cells(std::min(kBlock, source.size()));
  for (size_t first = 0; first < source.size(); first += kBlock) {
    const size_t count = std::min(kBlock, source.size() - first);
    source.cells(first, count, cells.data());
    for (size_t i = 0; i < count; ++i) visit(first + i, cells[i]);
  }
}

py::object as_text(std::string_view text) {
  return py::reinterpret_steal<py::object>(
      PyUnicode_DecodeUTF8(text.data(), py::ssize_t(text.size()), "backslashreplace"));
}

// A moment becomes a tuple of its seconds.
py::object as_object(const Cell& cell) {
  switch (cell.type) {
    case Cell::Type::number:
      return py::float_(cell.number);
    case Cell::Type::integer:
      return py::int_(cell.integer);
    case Cell::Type::truth:
      return py::bool_(cell.integer);
    case Cell::Type::moment:
      return py::make_tuple(cell.number);
    case Cell::Type::text:
      return as_text(cell.text);
    case Cell::Type::missing:
      break;
  }
  return py::none();
}

// The distinct cells in the order of their first rows, and each row's place among them.
py::tuple factorise(const Source& source) {
  py::list distinct;
  py::array_t<int64_t> places(py::ssize_t(source.size()));
  int64_t* const out = places.mutable_data();
  std::unordered_map<std::string, int64_t> seen;
  std::string key;
  for_each_cell(source, [&](size_t row, const Cell& cell) {
    const bool exact = cell.type == Cell::Type::integer;
    const int64_t bits = exact ? cell.integer : std::bit_cast<int64_t>(cell.number);
    key.assign(1, char(cell.type));
    if (cell.type == Cell::Type::text)
      key.append(cell.text);
    else if (cell.type != Cell::Type::missing)
      key.append(reinterpret_cast<const char*>(&bits), sizeof bits);
    const auto [entry, is_new] = seen.try_emplace(key, int64_t(seen.size()));
    if (is_new) distinct.append(as_object(cell));
    out[row] = entry->second;
  });
  return py::make_tuple(distinct, places);
}

// How a cell took to being read. python/pfnrt/tables/spelling.py has the same values.
enum class Outcome : uint8_t { gap, typed, spelled, zero_padded, stray };

Outcome outcome_of(const Cell& cell, std::optional<double> value) {
  if (!value) return Outcome::stray;
  if (std::isnan(*value)) return Outcome::gap;
  if (cell.type != Cell::Type::text) return Outcome::typed;
  const std::string_view text = trimmed(cell.text);
  const bool padded = text.size() > 1 && text[0] == '0' && std::ranges::all_of(text, is_digit);
  return padded ? Outcome::zero_padded : Outcome::spelled;
}

// Each row's value and outcome, and the highest of the dates' zones.
py::tuple parse(const Source& source, bool as_dates, const std::string& mark, uint32_t order) {
  py::array_t<double> values(py::ssize_t(source.size()));
  py::array_t<uint8_t> outcomes(py::ssize_t(source.size()));
  double* const value_at = values.mutable_data();
  uint8_t* const outcome_at = outcomes.mutable_data();
  const Notation notation{mark[0], DateOrder(order)};
  Zone zone = Zone::unknown;
  const auto read_seconds = [&](const Cell& cell) -> std::optional<double> {
    const auto moment = read_date(cell, notation);
    if (!moment) return {};
    zone = std::max(zone, moment->zone);
    return moment->seconds;
  };
  {
    const py::gil_scoped_release released;
    for_each_cell(source, [&](size_t row, const Cell& cell) {
      const auto value = as_dates ? read_seconds(cell) : read_number(cell, notation);
      value_at[row] = value.value_or(NAN);
      outcome_at[row] = uint8_t(outcome_of(cell, value));
    });
  }
  return py::make_tuple(values, outcomes, uint8_t(zone));
}

// Whether no text has a point or a comma, in any script. Both decimal marks then read it alike.
bool is_unmarked(const Source& source) {
  const py::gil_scoped_release released;
  bool has_mark = false;
  for_each_cell(source, [&](size_t, const Cell& cell) {
    for (const char c : cell.text) has_mark |= c == '.' || c == ',' || uint8_t(c) >= 0x80;
  });
  return !has_mark;
}

// For each date: its seconds, its zone's name, and its offset unless the name is that of a rule.
py::list zones(const Source& source, uint32_t order) {
  py::list found;
  for_each_cell(source, [&](size_t, const Cell& cell) {
    const auto moment = read_date(cell, {0, DateOrder(order)});
    if (!moment || std::isnan(moment->seconds)) return;
    const std::string_view name = trimmed(moment->zone_name);
    const bool is_stated =
        cell.type == Cell::Type::text || name == "UTC" || std::ranges::any_of(name, is_digit);
    found.append(py::make_tuple(moment->seconds, as_text(name),
                                is_stated ? zone_offset(name) : std::nullopt));
  });
  return found;
}

// The vocabulary, and as a sparse matrix's offsets and indices, each row's distinct words.
py::tuple tokenise(const Source& source) {
  py::list vocabulary;
  std::unordered_map<std::string, int32_t> codes;
  std::vector<int64_t> offsets = {0};
  std::vector<int32_t> indices;
  std::string words;
  for_each_cell(source, [&](size_t, const Cell& cell) {
    std::string_view rest = read_words(cell, true, words).value_or("");
    for (size_t end; (end = rest.find(' ')) != rest.npos; rest.remove_prefix(end + 1)) {
      const auto [entry, is_new] = codes.emplace(rest.substr(0, end), int32_t(codes.size()));
      if (is_new) vocabulary.append(as_text(entry->first));
      indices.push_back(entry->second);
    }
    const auto row = indices.begin() + offsets.back();
    std::sort(row, indices.end());
    indices.erase(std::unique(row, indices.end()), indices.end());
    offsets.push_back(int64_t(indices.size()));
  });
  return py::make_tuple(vocabulary,
                        py::array_t<int64_t>(py::ssize_t(offsets.size()), offsets.data()),
                        py::array_t<int32_t>(py::ssize_t(indices.size()), indices.data()));
}

Cell cell_at(const Source& source, size_t row) {
  if (row >= source.size()) throw py::index_error();
  Cell cell;
  source.cells(row, 1, &cell);
  return cell;
}

arrow::Reader open_arrow(const py::object& exporter, const std::optional<std::string>& column) {
  const py::capsule capsule = exporter.attr("__arrow_c_stream__")();
  arrow::Stream& stream = *capsule.get_pointer<arrow::Stream>();
  const py::gil_scoped_release released;
  return arrow::Reader(stream, column);
}

std::vector<arrow::ChunkedColumn> read_arrow(const py::object& exporter,
                                             const std::optional<std::string>& column) {
  arrow::Reader reader = open_arrow(exporter, column);
  const py::gil_scoped_release released;
  return reader.read();
}

}  // namespace

void ObjectCells::append(py::handle object, py::handle column) {
  PyObject* const raw = object.ptr();
  if (PyUnicode_CheckExact(raw)) {
    py::ssize_t size;
    const char* text = PyUnicode_AsUTF8AndSize(raw, &size);
    if (!text) throw py::error_already_set();
    texts_.push_back(py::reinterpret_borrow<py::object>(object));
    return cells.push_back(Cell::of_text({text, size_t(size)}));
  }
  if (PyFloat_Check(raw)) return cells.push_back(Cell::of_number(PyFloat_AS_DOUBLE(raw)));
  if (raw == Py_None) return cells.push_back({});
  if (PyBool_Check(raw)) return cells.push_back(Cell::of_truth(raw == Py_True));
  if (PyLong_CheckExact(raw)) {
    int overflow;
    const int64_t value = PyLong_AsLongLongAndOverflow(raw, &overflow);
    if (!overflow) return cells.push_back(Cell::of_integer(value));
  }
  PYBIND11_CONSTINIT static py::gil_safe_call_once_and_store<py::object> stored;
  const auto find = [] { return py::module_::import("pfnrt.tables.cells").attr("simplify"); };
  const py::object& simplify = stored.call_once_and_store_result(find).get_stored();
  const py::object simple = simplify(object, column);
  if (!PyTuple_Check(simple.ptr())) return append(simple, column);
  texts_.push_back(simple);
  const auto [seconds, zone] = simple.cast<std::pair<double, std::string_view>>();
  cells.push_back(Cell::of_moment(seconds, zone_named(zone), zone));
}

SourceTable::SourceTable(const Schema& schema, const py::list& sources, size_t row_count)
    : RawTable(row_count), sources_(schema.columns().size()) {
  if (sources.size() != sources_.size())
    fail("The table has ", sources.size(), " columns, but the fit had ", sources_.size());
  for (const uint32_t column : schema.used()) {
    sources_[column] = sources[column].cast<const Source*>();
    if (!sources_[column] || sources_[column]->size() != rows)
      fail("Column '", schema.columns()[column].name, "' does not have ", rows, " rows");
  }
}

void bind_sources(py::module_& module) {
  py::class_<Source, SharedSource>(module, "Source")
      .def_static("of_objects", of_objects)
      .def_static("of_numbers", of_numbers)
      .def_static("of_ticks", of_ticks)
      .def_static("of_sparse", of_sparse)
      .def("in_zone", in_zone)
      .def("pick", pick)
      .def("__len__", &Source::size)
      .def("describe",
           [](const Source& self, size_t row) { return as_text(describe(cell_at(self, row))); })
      .def("factorise", factorise)
      .def("parse", parse)
      .def("is_unmarked", is_unmarked)
      .def("zones", zones)
      .def("tokenise", tokenise);

  using arrow::ChunkedColumn;
  py::class_<ChunkedColumn, Source, std::shared_ptr<ChunkedColumn>>(module, "ArrowColumn")
      .def_property_readonly("name", [](const ChunkedColumn& self) { return self.field.name; })
      .def_property_readonly("is_dictionary",
                             [](const ChunkedColumn& self) { return self.field.is_dictionary; })
      .def_property_readonly("is_ordered",
                             [](const ChunkedColumn& self) { return self.field.is_ordered; })
      .def("metadata",
           [](const ChunkedColumn& self, const std::string& key) {
             const auto found = self.field.metadata.find(key);
             return as_text(found == self.field.metadata.end() ? "" : found->second);
           })
      .def("dictionary", &ChunkedColumn::dictionary);
  py::class_<arrow::Reader>(module, "ArrowReader")
      .def(py::init(&open_arrow), "exporter"_a, "column"_a = py::none())
      .def("read", &arrow::Reader::read, "most"_a, WithoutGil());
  module.def("read_arrow", read_arrow, "exporter"_a, "column"_a = py::none());
}

}  // namespace pfnrt::python
