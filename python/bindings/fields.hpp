#pragma once

#include <string>

#include "bindings.hpp"

namespace vinostream::bindings {

/// Copies the fields of one of Python's configs, by name. A value of the wrong type is a `ValueError` that names it.
struct FieldReader {
    py::dict fields;

    template <class Field>
    void operator()(const char* name, Field& field) const {
        const py::object value = fields[name];
        try {
            field = value.cast<Field>();
        } catch (const py::cast_error&) {
            throw py::value_error(std::string(name) + " cannot be " + std::string(py::repr(value)));
        }
    }
};

}  // namespace vinostream::bindings
