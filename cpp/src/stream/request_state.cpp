#include "stream/request_state.hpp"

#include <stdexcept>
#include <utility>

namespace vinostream {

std::unique_lock<std::mutex> RequestState::lock() {
    home_.require();
    return std::unique_lock(mutex_);
}

double RequestState::elapsed_milliseconds() const {
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - submitted_).count();
}

void RequestState::move_to(RequestStatus status) {
    if (status != request_status_ && !is_legal_transition(request_status_, status))
        throw std::logic_error("an illegal change of a request's status");
    request_status_ = status;
}

void RequestState::set_request_status(RequestStatus status) {
    const std::lock_guard guard(mutex_);
    if (!has_ended()) move_to(status);
}

void RequestState::update_metrics(const std::function<void(PerfMetrics&)>& update) {
    const std::lock_guard guard(mutex_);
    if (!has_ended()) update(metrics_);
}

void RequestState::announce(std::unique_lock<std::mutex> guard, std::size_t count) {
    const double elapsed = elapsed_milliseconds();
    if (metrics_.ttft == 0) metrics_.ttft = elapsed;
    metrics_.num_generated_tokens += count;
    if (metrics_.num_generated_tokens > 1 && count > 0)
        metrics_.tpot = (elapsed - metrics_.ttft) / static_cast<double>(metrics_.num_generated_tokens - 1);
    std::erase_if(listeners_, [](const auto& listener) { return !listener(false); });
    guard.unlock();
    readable_.notify_all();
}

void RequestState::finish(RequestStatus status) {
    set_request_status(RequestStatus::RUNNING);
    end(GenerationStatus::FINISHED, status);
}

void RequestState::refuse(const std::string& reason) {
    end(GenerationStatus::IGNORED, RequestStatus::OVERLENGTH, std::make_exception_ptr(std::invalid_argument(reason)));
}

void RequestState::fail(std::exception_ptr error) {
    end(GenerationStatus::FAILED, RequestStatus::ABORTED, std::move(error));
}

void RequestState::abort(GenerationStatus status) {
    if (home_.is_here()) end(status, RequestStatus::ABORTED);
}

void RequestState::end(GenerationStatus status, RequestStatus request_status, std::exception_ptr error) {
    const std::lock_guard guard(mutex_);
    if (has_ended()) return;
    move_to(request_status);
    error_ = std::move(error);
    metrics_.generate_duration = elapsed_milliseconds();
    status_ = status;
    stop_.request_stop();
    for (const auto& listener : std::exchange(listeners_, {})) listener(true);
    readable_.notify_all();
    ended_.notify_all();
}

void RequestState::listen(std::function<bool(bool)> listener) {
    const auto guard = lock();
    if (listener(has_ended()) && !has_ended()) listeners_.push_back(std::move(listener));
}

void RequestGroup::add(const std::shared_ptr<RequestState>& request) {
    {
        const std::lock_guard lock(mutex_);
        if (requests_.size() == requests_.capacity()) {
            std::erase_if(requests_, [](const auto& entry) { return entry.expired(); });
            requests_.reserve(2 * requests_.size());
        }
        requests_.push_back(request);
    }
    if (cancelled_) request->abort(GenerationStatus::CANCEL);
}

void RequestGroup::cancel() {
    if (!home_.is_here()) return;
    cancelled_ = true;
    for (const auto& request : open()) request->abort(GenerationStatus::CANCEL);
}

std::vector<std::shared_ptr<RequestState>> RequestGroup::open() const {
    std::vector<std::shared_ptr<RequestState>> requests;
    {
        const std::lock_guard lock(mutex_);  // left before any is dropped, which may run a caller's destructor
        for (const auto& entry : requests_) requests.push_back(entry.lock());
    }
    std::erase_if(requests, [](const auto& request) { return !request || request->has_ended(); });
    return requests;
}

}  // namespace vinostream
