#pragma once

#include "bindings.hpp"
#include "vinostream/stream.hpp"

namespace vinostream::bindings {

/// Python's `Stream` does the waiting, on `handle`, and calls `result` only after the end.
template <class Item, class Result>
void bind_stream(py::module_& module, const char* name) {
    using Bound = Stream<Item, Result>;
    py::class_<Bound>(module, name)
        .def_property_readonly("handle", [](const Bound& self) { return self.handle(); })
        .def("poll", &Bound::poll)
        .def("is_exhausted", &Bound::is_exhausted)
        .def("stop", &Bound::stop)
        .def("cancel", &Bound::cancel)
        .def("result", &Bound::result);
}

}  // namespace vinostream::bindings
