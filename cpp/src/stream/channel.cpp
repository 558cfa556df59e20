#include "stream/channel.hpp"

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <utility>

namespace vinostream {
namespace {

template <class Predicate>
bool wait_on(std::condition_variable& changed, std::unique_lock<std::mutex> lock, Timeout timeout, Predicate done) {
    constexpr std::chrono::hours kForEver(24 * 365 * 100);  // much longer would overflow the clock
    if (timeout && *timeout < kForEver)
        return done() || (timeout->count() > 0 && changed.wait_for(lock, *timeout, done));
    changed.wait(lock, done);
    return true;
}

template <class T>
void append(std::vector<T>& to, const std::vector<T>& from, std::size_t first = 0) {
    if (first < from.size()) to.insert(to.end(), from.data() + first, from.data() + from.size());
}

void append(GenerationOutput& to, const GenerationOutput& from, std::size_t first = 0) {
    append(to.tokens, from.tokens, first);
    append(to.log_probs, from.log_probs, first);
    append(to.top_log_probs, from.top_log_probs, first);
    to.score = from.score;
    to.finish_reason = from.finish_reason;
}

double milliseconds_since(std::chrono::steady_clock::time_point start) {
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

GenerationFinishReason reason_for(GenerationStatus status) {
    return status == GenerationStatus::STOP ? GenerationFinishReason::STOP : GenerationFinishReason::NONE;
}

}  // namespace

Channel::Channel(ReplyFormat format, std::size_t sequences) : format_(std::move(format)) {
    for (std::size_t index = 0; index < sequences; ++index)
        sequences_.push_back({{.index = index}, 0, ReplyText(format_)});
}

std::unique_lock<std::mutex> Channel::lock() {
    home_.require();
    return std::unique_lock(mutex_);
}

void Channel::move_to(RequestStatus status) {
    if (status != request_status_ && !is_legal_transition(request_status_, status))
        throw std::logic_error("an illegal change of a request's status");
    request_status_ = status;
}

void Channel::set_request_status(RequestStatus status) {
    const std::lock_guard guard(mutex_);
    if (!has_ended()) move_to(status);
}

void Channel::publish(const GenerationOutput& news) {
    {
        const std::lock_guard guard(mutex_);
        if (has_ended()) return;
        GenerationOutput& made = sequences_.at(news.index).made;
        append(made, news);

        const double elapsed = milliseconds_since(submitted_);
        if (metrics_.ttft == 0) metrics_.ttft = elapsed;
        metrics_.num_generated_tokens += news.tokens.size();
        if (metrics_.num_generated_tokens > 1 && !news.tokens.empty())
            metrics_.tpot = (elapsed - metrics_.ttft) / static_cast<double>(metrics_.num_generated_tokens - 1);

        if (news.index == 0 && !news.tokens.empty()) steps_.push_back(made.tokens.size());
        const auto tokens = news.index == 0 ? std::span(news.tokens) : std::span<const Token>();
        std::erase_if(listeners_, [&](const Listener& listener) { return !listener(tokens, false); });
    }
    readable_.notify_all();
}

void Channel::update_metrics(const std::function<void(PerfMetrics&)>& update) {
    const std::lock_guard guard(mutex_);
    if (!has_ended()) update(metrics_);
}

void Channel::finish(RequestStatus status) {
    set_request_status(RequestStatus::RUNNING);
    end(GenerationStatus::FINISHED, status);
}

void Channel::refuse(const std::string& reason) {
    end(GenerationStatus::IGNORED, RequestStatus::OVERLENGTH, std::make_exception_ptr(std::invalid_argument(reason)));
}

void Channel::fail(std::exception_ptr error) {
    end(GenerationStatus::FAILED, RequestStatus::ABORTED, std::move(error));
}

void Channel::abort(GenerationStatus status) {
    if (home_.is_here()) end(status, RequestStatus::ABORTED);
}

void Channel::end(GenerationStatus status, RequestStatus request_status, std::exception_ptr error) {
    const std::lock_guard guard(mutex_);
    if (has_ended()) return;
    move_to(request_status);
    error_ = std::move(error);
    metrics_.generate_duration = milliseconds_since(submitted_);
    for (Sequence& sequence : sequences_)
        if (sequence.made.finish_reason == GenerationFinishReason::NONE)
            sequence.made.finish_reason = reason_for(status);
    status_ = status;
    for (const Listener& listener : std::exchange(listeners_, {})) listener({}, true);
    readable_.notify_all();
    ended_.notify_all();
}

void Channel::subscribe(Listener listener, bool replay) {
    const auto guard = lock();
    const std::span<const Token> tokens = sequences_[0].made.tokens;
    for (std::size_t step = 0; replay && step < steps_.size(); ++step)
        if (!listener(tokens.first(steps_[step]).subspan(step ? steps_[step - 1] : 0), false)) return;
    if (has_ended())
        listener({}, true);
    else
        listeners_.push_back(std::move(listener));
}

bool Channel::wait_until_ended(Timeout timeout) {
    return wait_on(ended_, lock(), timeout, [this] { return has_ended(); });
}

bool Channel::wait_until_readable(Timeout timeout) {
    return wait_on(readable_, lock(), timeout, [this] { return has_ended() || has_unread(); });
}

bool Channel::can_read() {
    const auto guard = lock();
    return has_unread();
}

bool Channel::is_complete(const Sequence& sequence) const {
    return has_ended() || sequence.made.finish_reason != GenerationFinishReason::NONE;
}

bool Channel::has_unread() const {
    return std::ranges::any_of(sequences_, [this](const Sequence& sequence) {
        return sequence.read < sequence.made.tokens.size() ||
               (is_complete(sequence) && !ReplyText(sequence.text).flush().empty());
    });
}

std::vector<GenerationOutput> Channel::read() {
    const auto guard = lock();
    std::vector<GenerationOutput> outputs;
    for (Sequence& sequence : sequences_) {
        GenerationOutput output{.index = sequence.made.index};
        append(output, sequence.made, std::exchange(sequence.read, sequence.made.tokens.size()));
        for (const Token token : output.tokens) output.text += sequence.text.push(token);
        if (is_complete(sequence)) output.text += sequence.text.flush();
        if (!output.tokens.empty() || !output.text.empty()) outputs.push_back(std::move(output));
    }
    return outputs;
}

GenerationResult Channel::result() {
    const auto guard = lock();
    if (error_) std::rethrow_exception(error_);
    std::vector<GenerationOutput> outputs;
    for (const Sequence& sequence : sequences_) {
        outputs.push_back(sequence.made);
        outputs.back().text = text_of(format_, sequence.made.tokens);
    }
    return assemble(std::move(outputs), status_);
}

GenerationResult Channel::result_up_to(std::size_t tokens, GenerationStatus status) {
    const auto guard = lock();
    GenerationOutput output = first_tokens(tokens, status);
    output.text = text_of(format_, output.tokens);
    return assemble({std::move(output)}, status);
}

GenerationResult Channel::result_up_to(const std::string& text, GenerationStatus status) {
    const auto guard = lock();
    GenerationOutput output = first_tokens(tokens_covering(format_.tokenizer, sequences_[0].made.tokens, text), status);
    output.text = text;
    return assemble({std::move(output)}, status);
}

GenerationOutput Channel::first_tokens(std::size_t count, GenerationStatus status) const {
    GenerationOutput output = sequences_[0].made;
    const auto cut = [count](auto& values) { values.resize(std::min(values.size(), count)); };
    cut(output.tokens);
    cut(output.log_probs);
    cut(output.top_log_probs);
    output.score = std::accumulate(output.log_probs.begin(), output.log_probs.end(), 0.0F);
    output.finish_reason = reason_for(status);
    return output;
}

GenerationResult Channel::assemble(std::vector<GenerationOutput> sequences, GenerationStatus status) const {
    GenerationResult result{sequences[0], std::move(sequences), {}, {}, status, metrics_};
    for (const GenerationOutput& sequence : result.sequences) {
        result.texts.push_back(sequence.text);
        result.scores.push_back(sequence.score);
    }
    return result;
}

}  // namespace vinostream
