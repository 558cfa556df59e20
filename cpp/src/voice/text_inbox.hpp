#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

namespace vinostream {

/// What a `TextFeed` shares with its request.
class TextInbox {
public:
    struct News {
        /// Whole characters. There was a flush between each two pieces.
        std::vector<std::string> pieces{""};
        bool is_closed = false;
        std::exception_ptr error;
    };

    /// Throws `std::invalid_argument` the second time.
    void begin();
    News take();
    /// Calls `function` once, on the writer's thread, when there is news. Gives false instead if there is some already.
    bool when_written(std::function<void()> function);
    void end();

private:
    friend class TextFeed;

    void announce(std::unique_lock<std::mutex> lock);

    std::mutex mutex_;
    std::condition_variable wanted_;
    News news_;
    /// The start of a character whose rest is still to come.
    std::string partial_;
    std::function<void()> on_written_;
    bool has_news_ = false, has_begun_ = false, has_ended_ = false;
};

}  // namespace vinostream
