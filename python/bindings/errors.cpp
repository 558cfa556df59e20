#include "vinostream/errors.hpp"

#include "bindings.hpp"

namespace vinostream::bindings {

void bind_errors(py::module_& module) {
    const py::handle error = py::register_exception<Error>(module, "Error");
    const py::handle model_error = py::register_exception<ModelError>(module, "ModelError", error);
    const py::handle audio_error = py::register_exception<AudioError>(module, "AudioError", error);
    for (const py::handle type : {error, model_error, audio_error}) type.attr("__module__") = "vinostream";
}

}  // namespace vinostream::bindings
