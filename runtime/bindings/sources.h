// Python's objects and arrays as cells, and what reading them gives back beside the features.
#pragma once

#include "bindings.h"
#include "schema/input.h"

namespace pfnrt::python {

// Text cells point into strings, which this keeps alive. It needs the GIL, also to be destroyed.
class ObjectCells {
 public:
  // `column` names it in an error.
  void append(py::handle object, py::handle column);

  void reserve(size_t count) {
    cells.reserve(count);
    texts_.reserve(count);
  }

  std::vector<Cell> cells;

 private:
  std::vector<py::object> texts_;
};

// A source for each of the schema's columns, or None for one that is not in use.
class SourceTable : public RawTable {
 public:
  SourceTable(const Schema& schema, const py::list& sources, size_t row_count);

  void cells(size_t column, size_t first, size_t count, Cell* out) const override {
    sources_[column]->cells(first, count, out);
  }

 private:
  std::vector<const Source*> sources_;
};

// None, or for each column its decimal mark and its date order.
std::vector<Notation> as_notations(const py::object& notations);

// None, or a list of (column, count, example, its row). It also warns of mismatched zones.
py::object unseen_of(const RawInput& input);

}  // namespace pfnrt::python
