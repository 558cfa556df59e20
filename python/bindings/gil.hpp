#pragma once

#include <memory>
#include <optional>
#include <stdexcept>
#include <thread>
#include <utility>

#include "bindings.hpp"
#include "vinostream/wait.hpp"

// Once the interpreter is exiting, CPython ends any other thread that asks for the GIL by unwinding its stack. Through
// C++ destructors, that aborts the process. So these helpers catch the unwinding where it starts, and leave the thread
// asleep until the process is gone, as CPython 3.14 does itself.
namespace vinostream::bindings {

[[noreturn]] inline void sleep_for_ever() {
    while (true) std::this_thread::sleep_for(std::chrono::hours(1));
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

/// Releases the GIL for a scope.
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
    operator std::shared_ptr<const void>() const { return object_; }
    /// The way back from that.
    static py::object unwrap(const std::shared_ptr<const void>& data) {
        return data ? py::reinterpret_borrow<py::object>(static_cast<PyObject*>(const_cast<void*>(data.get())))
                    : py::none();
    }

private:
    static void drop(PyObject* object) {
        if (!Py_IsInitialized()) return;
        const WithGil gil;
        or_sleep_for_ever([object] { Py_XDECREF(object); });
    }

    std::shared_ptr<PyObject> object_;
};

/// A Python exception on its way through C++ and perhaps to another thread. It arrives as the same object, any number
/// of times. It is a `std::exception` only if it is an `Exception`, so that no batch takes Ctrl-C for an input's
/// failure.
struct PythonRaised {
    PythonRef exception;

    void raise() const { PyErr_SetObject(py::type::handle_of(exception.get()).ptr(), exception.get().ptr()); }
};
struct PythonError : PythonRaised, std::exception {
    explicit PythonError(py::object raised) : PythonRaised{std::move(raised)} {}
};

/// Throws the exception that is set.
[[noreturn]] inline void throw_python_error() {
    const py::error_already_set error;
    if (error.trace()) PyException_SetTraceback(error.value().ptr(), error.trace().ptr());
    if (error.matches(PyExc_Exception)) throw PythonError(error.value());
    throw PythonRaised{error.value()};
}

/// For a call that may wait or lock: it runs without the GIL, and on the main thread it sees Ctrl-C.
class Blocking {
    static void check_signals() {
        const WithGil gil;
        if (PyErr_CheckSignals() != 0) throw_python_error();
    }

    std::optional<Interruptible> on_main_thread_ =
        gettid() == getpid() ? std::make_optional<Interruptible>(check_signals) : std::nullopt;
    WithoutGil released_;
};
using Blocks = py::call_guard<Blocking>;

/// For an object whose destructor may wait for a thread that needs the GIL.
template <class T>
struct DeleteWithoutGil {
    void operator()(T* object) const {
        const WithoutGil released;
        delete object;
    }
};
template <class T>
using Holder = std::unique_ptr<T, DeleteWithoutGil<T>>;

template <class T, class... Arguments>
T* new_without_gil(const Arguments&... arguments) {
    const WithoutGil released;
    return new T(arguments...);
}

/// Needs the GIL.
template <class... Arguments>
py::object call_python(py::handle callable, Arguments&&... arguments) {
    const py::tuple packed = py::make_tuple(std::forward<Arguments>(arguments)...);
    PyObject* result = or_sleep_for_ever([&] { return PyObject_CallObject(callable.ptr(), packed.ptr()); });
    if (!result) throw_python_error();
    return py::reinterpret_steal<py::object>(result);
}

}  // namespace vinostream::bindings
