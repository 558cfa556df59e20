// Binds the task that makes no tokens, as a pipeline would.

#include "engine/counting_task.hpp"
#include "streaming.hpp"

PYBIND11_MODULE(counting, module) {
    using namespace vinostream;
    using namespace vinostream::bindings;
    py::class_<Settled<int>>(module, "Result")
        .def_readonly("items", &Settled<int>::items)
        .def_readonly("status", &Settled<int>::status);
    bind_stream<Stream<int, Settled<int>, Handle<int>>>(module, "Stream");
    py::class_<Engine>(module, "Engine")
        .def(py::init([] {
            return new Engine(std::make_unique<testing::Counter>(), {3, 3});
        }))
        .def("start", &Engine::start)
        .def("stream", [](Engine& self, int end) { return testing::count_to(self, end).stream(); });
}
