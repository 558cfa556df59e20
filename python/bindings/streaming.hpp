#pragma once

#include "gil.hpp"
#include "platform/waker.hpp"
#include "vinostream/stream.hpp"
#include "vinostream/streamer.hpp"

namespace pybind11::detail {

template <>
struct type_caster<std::chrono::duration<double>> {
    PYBIND11_TYPE_CASTER(std::chrono::duration<double>, const_name("float"));
    bool load(handle seconds, bool) {
        value = std::chrono::duration<double>(float_(reinterpret_borrow<object>(seconds)).cast<double>());
        if (!(value.count() >= 0)) throw value_error("timeout must be 0 or more, not " + std::string(str(seconds)));
        return true;
    }
};

template <>
struct type_caster<vinostream::Streamer> {
    PYBIND11_TYPE_CASTER(vinostream::Streamer, const_name("Streamer | None"));
    bool load(handle streamer, bool) {
        value = streamer.cast<std::shared_ptr<vinostream::StreamerBase>>();
        return true;
    }
};

/// An exception as a value.
template <>
struct type_caster<std::exception_ptr> {
    static constexpr auto name = const_name("Exception");
    static handle cast(const std::exception_ptr& error, return_value_policy, handle) {
        try {
            return cpp_function([&error] { std::rethrow_exception(error); })().release();
        } catch (const error_already_set& raised) {
            return raised.value().inc_ref();
        }
    }
};

}  // namespace pybind11::detail

namespace vinostream::bindings {

template <class Readable>
void wake_when_readable(Readable& self, const Waker& waker, std::uint64_t waiter) {
    self.when_readable([waker, waiter] { waker.wake(waiter); });
}

/// What Python's `Stream` needs of a `vinostream::Stream`.
template <class Bound>
void bind_stream(py::module_& module, const char* name) {
    py::class_<Bound, Holder<Bound>>(module, name)
        .def_property_readonly("handle", [](const Bound& self) { return RequestHandle(self.handle()); })
        .def("next", &Bound::next, Blocks())
        .def("poll", &Bound::poll, Blocks())
        .def("is_exhausted", &Bound::is_exhausted, Blocks())
        .def("stop", &Bound::stop, Blocks())
        .def("cancel", &Bound::cancel, Blocks())
        .def("result", &Bound::result, Blocks());
}

/// The members that every pipeline has.
template <class Pipeline>
auto bind_pipeline(py::module_& module, const char* name) {
    py::class_<Pipeline, Holder<Pipeline>> bound(module, name);
    if constexpr (requires { &Pipeline::get_tokenizer; }) bound.def("get_tokenizer", &Pipeline::get_tokenizer);
    return bound.def("generate_batch", &Pipeline::generate_batch, Blocks())
        .def("stream", &Pipeline::stream, Blocks())
        .def("get_metrics", &Pipeline::get_metrics)
        .def("describe", &Pipeline::describe)
        .def("close", &Pipeline::close, Blocks());
}

}  // namespace vinostream::bindings
