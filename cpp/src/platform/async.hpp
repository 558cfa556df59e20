#pragma once

#include <coroutine>
#include <exception>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

namespace vinostream {

template <class T>
struct AsyncValue {
    std::optional<T> value;
    void return_value(T result) { value = std::move(result); }
};
template <>
struct AsyncValue<void> {
    void return_void() {}
};

/// A coroutine of one `EventLoop`. It starts when it is called, so several can run beside each other, and it must be
/// awaited before it is dropped. GCC 12 destroys braced and lambda temporaries in a `co_await` twice: name them first.
template <class T = void>
class [[nodiscard]] Async {
public:
    struct promise_type : AsyncValue<T> {
        std::coroutine_handle<> awaiter = std::noop_coroutine();
        std::exception_ptr error;

        struct ResumeAwaiter : std::suspend_always {
            auto await_suspend(std::coroutine_handle<promise_type> self) noexcept { return self.promise().awaiter; }
        };
        Async get_return_object() { return Async(std::coroutine_handle<promise_type>::from_promise(*this)); }
        std::suspend_never initial_suspend() { return {}; }
        ResumeAwaiter final_suspend() noexcept { return {}; }
        void unhandled_exception() { error = std::current_exception(); }
    };

    Async(Async&& other) noexcept : coroutine_(std::exchange(other.coroutine_, nullptr)) {}
    ~Async() {
        if (coroutine_) coroutine_.destroy();
    }

    bool await_ready() const { return coroutine_.done(); }
    void await_suspend(std::coroutine_handle<> awaiter) { coroutine_.promise().awaiter = awaiter; }
    T await_resume() {
        if (coroutine_.promise().error) std::rethrow_exception(coroutine_.promise().error);
        if constexpr (!std::is_void_v<T>) return std::move(*coroutine_.promise().value);
    }

private:
    explicit Async(std::coroutine_handle<promise_type> coroutine) : coroutine_(coroutine) {}

    std::coroutine_handle<promise_type> coroutine_;
};

/// Awaits every one, even after one has thrown, and then throws what the first did.
template <class T>
Async<std::vector<T>> all_of(std::vector<Async<T>> running) {
    std::vector<T> results;
    std::exception_ptr error;
    for (Async<T>& each : running) {
        try {
            results.push_back(co_await each);
        } catch (...) {
            if (!error) error = std::current_exception();
        }
    }
    if (error) std::rethrow_exception(error);
    co_return results;
}

}  // namespace vinostream
