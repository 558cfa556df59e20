#pragma once

#include <unistd.h>

#include <memory>
#include <stdexcept>
#include <utility>

#include "bindings.hpp"

// Once the interpreter is exiting, CPython ends any other thread that asks for the GIL by unwinding its stack. Through
// C++ destructors, that aborts the process. So these helpers catch the unwinding where it starts, and leave the thread
// asleep until the process is gone, as CPython 3.14 does itself.
namespace vinostream::bindings {

[[noreturn]] inline void sleep_for_ever() {
    while (true) pause();
}

/// For a call of CPython's C API, which throws nothing of its own.
template <class Call>
auto or_sleep_for_ever(Call call) {
    try {
        return call();
    } catch (...) {
        sleep_for_ever();
    }
}

/// Releases the GIL for a scope. It also serves as a `py::call_guard`.
class WithoutGil {
public:
    WithoutGil() = default;
    WithoutGil(const WithoutGil&) = delete;
    ~WithoutGil() {
        or_sleep_for_ever([this] { PyEval_RestoreThread(state_); });
    }

private:
    PyThreadState* state_ = PyEval_SaveThread();
};

template <class Function>
auto without_gil(Function function) {
    const WithoutGil released;
    return function();
}

/// Holds the GIL for a scope, on any thread.
class WithGil {
public:
    WithGil() {
        if (!Py_IsInitialized() && !holds_gil_at_exit()) sleep_for_ever();
        state_ = or_sleep_for_ever(PyGILState_Ensure);
    }
    WithGil(const WithGil&) = delete;
    ~WithGil() {
        or_sleep_for_ever([this] { PyGILState_Release(state_); });
    }

private:
    /// The thread that tears the interpreter down still runs destructors.
    static bool holds_gil_at_exit() { return PyGILState_GetThisThreadState() && PyGILState_Check(); }

    PyGILState_STATE state_;
};

/// A reference that any thread may copy and drop.
class PythonRef {
public:
    PythonRef(py::object object) : object_(object.release().ptr(), drop) {}

    py::handle get() const { return object_.get(); }
    operator py::handle() const { return get(); }

private:
    static void drop(PyObject* object) {
        if (!Py_IsInitialized()) return;
        const WithGil gil;
        or_sleep_for_ever([object] { Py_XDECREF(object); });
    }

    std::shared_ptr<PyObject> object_;
};

/// A Python exception on its way through C++ and perhaps to another thread. It arrives as the same object, any number
/// of times.
class PythonError : public std::runtime_error {
public:
    /// Takes the exception that is set.
    PythonError() : std::runtime_error("a Python callback raised an exception"), exception_(fetch()) {}

    void raise() const { PyErr_SetObject(py::type::handle_of(exception_.get()).ptr(), exception_.get().ptr()); }

private:
    static py::object fetch() {
        const py::error_already_set error;
        if (error.trace()) PyException_SetTraceback(error.value().ptr(), error.trace().ptr());
        return error.value();
    }

    PythonRef exception_;
};

/// Needs the GIL. Throws a `PythonError`.
template <class... Arguments>
py::object call_python(py::handle callable, Arguments&&... arguments) {
    const py::tuple packed = py::make_tuple(std::forward<Arguments>(arguments)...);
    PyObject* result = or_sleep_for_ever([&] { return PyObject_CallObject(callable.ptr(), packed.ptr()); });
    if (!result) throw PythonError();
    return py::reinterpret_steal<py::object>(result);
}

}  // namespace vinostream::bindings
