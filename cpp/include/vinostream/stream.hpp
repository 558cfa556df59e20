#pragma once

#include <exception>
#include <functional>
#include <iterator>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "vinostream/generation_handle.hpp"

namespace vinostream {

/// Cuts what a request makes into the items of a `Stream`. The stream makes one call at a time.
template <class Item, class Result>
class StreamSource {
public:
    virtual ~StreamSource() = default;

    /// The next item, if there is one yet. Before it gives nothing, it reads the handle empty.
    virtual std::optional<Item> take() = 0;
    /// The result of the request, which has ended.
    virtual Result whole_result() = 0;
    /// The result as far as the items taken, for a stream that its consumer ended with this status.
    virtual Result taken_result(GenerationStatus status) = 0;
};

/// A reply to iterate over. The engine runs ahead of it. Another thread may stop it; destroying it cancels it.
template <class Item, class Result, class Handle = GenerationHandle>
class Stream {
public:
    Stream(Handle handle, std::unique_ptr<StreamSource<Item, Result>> source)
        : state_(new State{std::move(handle), std::move(source)}) {}
    Stream(Stream&&) noexcept = default;
    ~Stream() {
        try {
            if (state_) state_->is_watched ? cancel() : state_->handle.cancel();
        } catch (const Error&) {  // in a child of fork there is nothing to settle
        }
    }

    /// Waits for the next item. Gives nothing at the end, or throws if the request failed.
    std::optional<Item> next() {
        while (true) {
            if (std::optional<Item> item = poll()) return item;
            if (is_exhausted()) return std::nullopt;
            state_->handle.wait_readable();
        }
    }

    /// Like `next`, but it never waits.
    std::optional<Item> poll() {
        const std::lock_guard lock(state_->mutex);
        if (state_->exhausted) return std::nullopt;
        const bool ended = state_->handle.is_finished();  // asked first, or the last items could slip in between
        std::optional<Item> item = state_->source->take();
        if (!item && ended) {
            state_->exhausted = true;
            state_->settle_whole();
        }
        return item;
    }

    bool is_exhausted() const {
        const std::lock_guard lock(state_->mutex);
        return state_->exhausted;
    }

    /// Both end the result with the last item that was given out, even if the engine has finished.
    void stop() { state_->cut(GenerationStatus::STOP); }
    void cancel() { state_->cut(GenerationStatus::CANCEL); }

    /// Waits for the end of the request. Items that were not given out yet can still be had.
    Result result() {
        state_->handle.wait();
        const std::lock_guard lock(state_->mutex);
        state_->settle_whole();
        return *state_->result;
    }

    /// Calls `function` once, when the result is settled. It may not use the stream.
    void on_result(std::function<void(const Result&)> function) {
        state_->on_result = std::move(function);
        state_->is_watched = true;
    }
    /// A function that stops the stream, if that still exists.
    std::function<void()> stopper() const {
        return [weak = std::weak_ptr(state_)] {
            if (const auto state = weak.lock()) state->cut(GenerationStatus::STOP);
        };
    }
    const Handle& handle() const { return state_->handle; }

    struct Iterator {
        Stream* stream;
        std::optional<Item> item;

        const Item& operator*() const { return *item; }
        void operator++() { item = stream->next(); }
        bool operator==(std::default_sentinel_t) const { return !item; }
    };
    Iterator begin() { return {this, next()}; }
    std::default_sentinel_t end() { return {}; }

private:
    struct State {
        Handle handle;
        std::unique_ptr<StreamSource<Item, Result>> source;
        std::mutex mutex;
        std::optional<Result> result;
        std::function<void(const Result&)> on_result;
        bool is_watched = false, exhausted = false;

        void cut(GenerationStatus status) {
            const std::lock_guard lock(mutex);
            status == GenerationStatus::STOP ? handle.stop() : handle.cancel();
            const bool was_exhausted = std::exchange(exhausted, true);
            if (!was_exhausted && !result) settle(source->taken_result(status));
        }

        void settle_whole() {
            if (result) return;
            try {
                settle(source->whole_result());
            } catch (...) {
                on_result = nullptr;  // there will be none, so let go of what it holds
                throw;
            }
        }

        void settle(Result settled) {
            result = std::move(settled);
            if (const auto function = std::exchange(on_result, nullptr)) function(*result);
        }
    };

    std::shared_ptr<State> state_;
};

/// Pieces of text, a token's worth at a time.
using TextStream = Stream<std::string, GenerationResult>;

}  // namespace vinostream
