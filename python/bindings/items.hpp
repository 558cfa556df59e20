#pragma once

#include "streaming.hpp"

// For pipelines whose items are no tokens.
namespace vinostream::bindings {

template <class Item>
class PythonItemStreamer final : public BasicStreamer<Item> {
public:
    PythonItemStreamer(py::object put, py::object end) : put_(std::move(put)), end_(std::move(end)) {}

    using BasicStreamer<Item>::put;
    StreamingStatus put(Item item) override {
        const WithGil gil;
        return call_python(put_, std::move(item)).template cast<StreamingStatus>();
    }
    void end() override {
        const WithGil gil;
        call_python(end_);
    }
    bool may_outlive_call() const override { return true; }

private:
    PythonRef put_, end_;
};

/// What Python's `GenerationHandle` needs.
template <class Handle>
void bind_item_handle(py::module_& module, const char* name) {
    py::class_<Handle, RequestHandle>(module, name)
        .def("poll", [](const Handle& self) { return self.channel()->read(); })
        .def("read", &Handle::read, Blocks())
        .def("read_all", &Handle::read_all, Blocks())
        .def("result", &Handle::result, Blocks());
}

}  // namespace vinostream::bindings

/// From None, or from the functions `(put, end)`.
template <class Item>
struct pybind11::detail::type_caster<vinostream::ItemStreamer<Item>> {
    PYBIND11_TYPE_CASTER(vinostream::ItemStreamer<Item>, const_name("tuple | None"));
    bool load(handle functions, bool) {
        if (functions.is_none()) return true;
        const auto [put, end] = functions.cast<std::pair<object, object>>();
        value = std::make_shared<vinostream::bindings::PythonItemStreamer<Item>>(put, end);
        return true;
    }
};
