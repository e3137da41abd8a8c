// What reading raw cells takes from Python, and gives back beside the features.
#pragma once

#include "bindings.h"
#include "schema/input.h"

namespace pfnrt::python {

// None, or for each column its decimal mark and its date order.
std::vector<Notation> as_notations(const py::object& notations);

// None, or a list of (column, count, example, its row). It also warns of mismatched zones.
py::object unseen_of(const RawInput& input);

}  // namespace pfnrt::python
