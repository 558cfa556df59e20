// What models take on disk and in memory.

#include <pybind11/stl/filesystem.h>

#include "gil.hpp"
#include "models/registry.hpp"
#include "platform/file.hpp"
#include "platform/limits.hpp"
#include "weights/cache_folder.hpp"

namespace vinostream::bindings {

void bind_storage(py::module_& module) {
    using cache_folder::PackedWeights;

    py::class_<PackedWeights>(module, "PackedWeights")
        .def_readonly("path", &PackedWeights::path)
        .def_readonly("variant", &PackedWeights::variant)
        .def_readonly("size", &PackedWeights::size)
        .def_readonly("last_use", &PackedWeights::last_use)
        .def_readonly("source", &PackedWeights::source)
        .def("remove", &PackedWeights::remove);
    module.def("list_packed_weights", cache_folder::list);
    module.def("packed_weights_budget", cache_folder::budget);
    module.def("prune_packed_weights", [](double oldest) {
        const cache_folder::Pruned pruned = cache_folder::prune(oldest);
        return std::pair(pruned.removed, pruned.bytes);
    });
    module.def("remove_if_abandoned", remove_if_abandoned);

    module.def("weight_bytes", model_weight_bytes, Blocks());
    module.def("memory_limit", [] { return memory_limit(); });
    module.def("resident_memory", resident_memory);
}

}  // namespace vinostream::bindings
