#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

namespace vinostream::bindings {

namespace py = pybind11;

void bind_errors(py::module_& module);
void bind_tokenizer(py::module_& module);
void bind_streaming(py::module_& module);
void bind_text_generation(py::module_& module);
void bind_speech(py::module_& module);
void bind_voice(py::module_& module);
void bind_image(py::module_& module);
void bind_retrieval(py::module_& module);
void bind_storage(py::module_& module);

}  // namespace vinostream::bindings
