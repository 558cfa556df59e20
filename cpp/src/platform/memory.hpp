#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <utility>

namespace vinostream {

constexpr std::size_t kHugePage = 2 << 20;

/// For short rows that lie far apart, which the processor doesn't foresee.
inline void prefetch(const float* values, std::size_t count) {
    for (std::size_t i = 0; i < count; i += 16) __builtin_prefetch(values + i);
}

/// Address space from the system. It reads as zeros, and takes memory only where it is written.
class Memory {
public:
    /// Huge pages spare a stream of weights its page walks, but are touched 2 MB at a time.
    enum class Pages { Small, Huge };

    Memory() = default;
    explicit Memory(std::size_t bytes, Pages pages = Pages::Small);
    /// A file's bytes, read-only and shared with other processes. Empty if that fails.
    static Memory of_file(int descriptor, std::size_t bytes);

    template <class T = std::byte>
    T* data() const {
        return reinterpret_cast<T*>(data_);
    }
    std::size_t size() const { return size_; }

    /// Gives the whole pages of a range back to the system. They then read as zeros.
    void discard(std::size_t offset, std::size_t bytes) const;

    /// Room for `count` values. What it held is lost if it has to grow.
    template <class T>
    T* at_least(std::size_t count) {
        if (count * sizeof(T) > size_) *this = Memory(count * sizeof(T));
        return data<T>();
    }

private:
    struct Unmap {
        std::size_t bytes;
        void operator()(void* start) const;
    };

    std::unique_ptr<void, Unmap> mapping_;
    std::byte* data_ = nullptr;
    std::size_t size_ = 0;
};

/// After so long without work, a thread or an engine gives back the memory of its busiest moment.
constexpr std::chrono::milliseconds kTimeToRest{500};

/// A thread's working memory, always `thread_local`. It grows with the largest job, until the thread rests.
class Scratch {
public:
    Scratch() : next_(std::exchange(first_, this)) {}

    template <class T>
    T* at_least(std::size_t count) {
        return memory_.at_least<T>(count);
    }

    /// Frees all that the calling thread has.
    static void release_all() {
        for (Scratch* scratch = first_; scratch; scratch = scratch->next_) scratch->memory_ = {};
    }

private:
    static inline thread_local Scratch* first_ = nullptr;
    Scratch* next_;
    Memory memory_;
};

}  // namespace vinostream
