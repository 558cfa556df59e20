#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <stop_token>
#include <vector>

#include "models/speech/whisper/recognizer.hpp"
#include "vinostream/live_transcriber.hpp"

namespace vinostream {

/// The two queues of a `LiveTranscriber`, audio in and events out, and the thread between them.
class LiveSession {
public:
    static std::shared_ptr<LiveSession> start(const std::shared_ptr<Recognizer>& recognizer,
                                              const WhisperGenerationConfig& config, const LiveOptions& options);
    explicit LiveSession(const Tokenizer& tokenizer);

private:
    friend class LiveTranscriber;

    void run(Recognizer& recognizer, const WhisperGenerationConfig& config, const LiveOptions& options);
    void push(LiveEvent event);
    void end(std::exception_ptr error);
    void announce();
    std::unique_lock<std::mutex> lock();
    bool is_readable() const { return ended_ || !events_.empty(); }
    bool is_writable() const;

    /// It carries no text. It lets the pipeline count this session as a request, and cancel it.
    const std::shared_ptr<Channel> channel_;
    const std::stop_source stop_;
    const HomeProcess home_;

    std::mutex mutex_;
    std::condition_variable_any changed_;
    std::deque<float> backlog_;
    bool finished_ = false;
    std::deque<LiveEvent> events_;
    bool ended_ = false;
    std::exception_ptr error_;
    std::vector<std::function<void()>> waiters_;
};

}  // namespace vinostream
