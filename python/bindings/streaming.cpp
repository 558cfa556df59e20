// What every pipeline shares: statuses, results, handles and streamers.

#include <pybind11/native_enum.h>

#include "engine/engine.hpp"
#include "stream/reply_channel.hpp"
#include "streaming.hpp"
#include "vinostream/threaded_streamer_wrapper.hpp"

namespace vinostream::bindings {
namespace {

/// Its functions answer with a `StreamingStatus`.
class PythonStreamer : public StreamerBase {
public:
    PythonStreamer(py::object put, py::object end, std::shared_ptr<TextStreamer> text)
        : put_(std::move(put)), end_(std::move(end)), text_(std::move(text)) {}

    StreamingStatus put(Token token) override { return call_put(token); }
    StreamingStatus put(const std::vector<Token>& tokens) override { return call_put(tokens); }
    void end() override {
        const WithGil gil;
        if (kept_state_) PyGILState_Release(*std::exchange(kept_state_, std::nullopt));
        call_python(end_);
    }
    TextStreamer* text_streamer() override { return text_.get(); }
    bool may_outlive_call() const override { return true; }

private:
    template <class Tokens>
    StreamingStatus call_put(const Tokens& tokens) {
        const WithGil gil;
        if (!kept_state_) kept_state_ = PyGILState_Ensure();
        return call_python(put_, tokens).template cast<StreamingStatus>();
    }

    PythonRef put_, end_;
    std::shared_ptr<TextStreamer> text_;
    /// Keeps Python's state of the thread until `end`. A new one for each token would map memory and lose
    /// thread-locals.
    std::optional<PyGILState_STATE> kept_state_;
};

/// Python drops objects while it holds the GIL, which a streamer that is still busy needs in order to end.
struct Abandon {
    void operator()(ThreadedStreamerWrapper* wrapper) const {
        wrapper->abandon();
        delete wrapper;
    }
};

void bind_statuses(py::module_& module) {
    py::native_enum<StreamingStatus>(
        module, "StreamingStatus", "enum.IntEnum",
        "A streamer's answer. STOP keeps the turn as far as it was delivered; CANCEL drops it.")
        .value("RUNNING", StreamingStatus::RUNNING)
        .value("STOP", StreamingStatus::STOP)
        .value("CANCEL", StreamingStatus::CANCEL)
        .finalize();
    py::native_enum<GenerationStatus>(module, "GenerationStatus", "enum.IntEnum", "How a request ended for its caller.")
        .value("RUNNING", GenerationStatus::RUNNING)
        .value("FINISHED", GenerationStatus::FINISHED)
        .value("IGNORED", GenerationStatus::IGNORED)
        .value("CANCEL", GenerationStatus::CANCEL)
        .value("STOP", GenerationStatus::STOP)
        .value("FAILED", GenerationStatus::FAILED)
        .finalize();
    py::native_enum<RequestStatus>(module, "RequestStatus", "enum.Enum", "Where a request is in the scheduler.")
        .value("WAITING", RequestStatus::WAITING)
        .value("RUNNING", RequestStatus::RUNNING)
        .value("RECYCLED", RequestStatus::RECYCLED)
        .value("ABORTED", RequestStatus::ABORTED)
        .value("OVERLENGTH", RequestStatus::OVERLENGTH)
        .value("LENGTH_CAPPED", RequestStatus::LENGTH_CAPPED)
        .value("COMPLETED", RequestStatus::COMPLETED)
        .finalize();
    py::native_enum<GenerationFinishReason>(module, "GenerationFinishReason", "enum.Enum", "Why a sequence ended.")
        .value("NONE", GenerationFinishReason::NONE)
        .value("STOP", GenerationFinishReason::STOP)
        .value("LENGTH", GenerationFinishReason::LENGTH)
        .finalize();

    const py::object property = py::module_::import("builtins").attr("property");
    const py::object request_status = module.attr("RequestStatus");
    request_status.attr("is_waiting") = property(py::cpp_function(is_waiting));
    request_status.attr("is_running") = property(py::cpp_function(is_running));
    request_status.attr("is_finished") = property(py::cpp_function(is_finished));
}

void bind_results(py::module_& module) {
    py::class_<PerfMetrics>(module, "PerfMetrics")
        .def_readonly("num_input_tokens", &PerfMetrics::num_input_tokens)
        .def_readonly("num_cached_tokens", &PerfMetrics::num_cached_tokens)
        .def_readonly("num_generated_tokens", &PerfMetrics::num_generated_tokens)
        .def_readonly("num_draft_tokens", &PerfMetrics::num_draft_tokens)
        .def_readonly("num_accepted_tokens", &PerfMetrics::num_accepted_tokens)
        .def_readonly("ttft", &PerfMetrics::ttft)
        .def_readonly("tpot", &PerfMetrics::tpot)
        .def_readonly("generate_duration", &PerfMetrics::generate_duration)
        .def_property_readonly("throughput", &PerfMetrics::throughput)
        .def_property_readonly("acceptance_rate", &PerfMetrics::acceptance_rate);
    py::class_<PipelineMetrics>(module, "PipelineMetrics")
        .def_readonly("requests", &PipelineMetrics::requests)
        .def_readonly("scheduled_requests", &PipelineMetrics::scheduled_requests)
        .def_readonly("cache_usage", &PipelineMetrics::cache_usage)
        .def_readonly("max_cache_usage", &PipelineMetrics::max_cache_usage)
        .def_readonly("used_blocks", &PipelineMetrics::used_blocks)
        .def_readonly("steps", &PipelineMetrics::steps)
        .def_readonly("computed_tokens", &PipelineMetrics::computed_tokens)
        .def_readonly("recycled_requests", &PipelineMetrics::recycled_requests)
        .def_readonly("live_lag", &PipelineMetrics::live_lag);
    py::class_<ToolCall>(module, "ToolCall")
        .def(py::init<std::string, std::string, std::string>())
        .def_readonly("id", &ToolCall::id)
        .def_readonly("name", &ToolCall::name)
        .def_readonly("arguments", &ToolCall::arguments);
    py::class_<GenerationOutput>(module, "GenerationOutput")
        .def_readonly("index", &GenerationOutput::index)
        .def_readonly("tokens", &GenerationOutput::tokens)
        .def_readonly("text", &GenerationOutput::text)
        .def_readonly("log_probs", &GenerationOutput::log_probs)
        .def_readonly("top_log_probs", &GenerationOutput::top_log_probs)
        .def_readonly("score", &GenerationOutput::score)
        .def_readonly("finish_reason", &GenerationOutput::finish_reason)
        .def_readonly("reasoning", &GenerationOutput::reasoning)
        .def_readonly("num_reasoning_tokens", &GenerationOutput::num_reasoning_tokens)
        .def_readonly("tool_calls", &GenerationOutput::tool_calls)
        .def_readonly("parsed", &GenerationOutput::parsed);
    py::class_<GenerationResult, GenerationOutput>(module, "GenerationResult")
        .def_readonly("sequences", &GenerationResult::sequences)
        .def_readonly("status", &GenerationResult::status)
        .def_readonly("perf_metrics", &GenerationResult::perf_metrics);
}

void bind_handles(py::module_& module) {
    py::class_<Waker>(module, "Waker").def(py::init()).def("fileno", &Waker::fileno).def("take", &Waker::take);

    py::class_<RequestHandle>(module, "RequestHandle")
        .def("get_status", &RequestHandle::get_status)
        .def("request_status", &RequestHandle::request_status)
        .def("can_read", &RequestHandle::can_read)
        .def("stop", &RequestHandle::stop)
        .def("cancel", &RequestHandle::cancel)
        .def("wake_when_readable", wake_when_readable<RequestHandle>)
        .def("wake_at_end", [](const RequestHandle& self, const Waker& waker, std::uint64_t waiter) {
            self.when_finished([waker, waiter] { waker.wake(waiter); });
        });
    py::class_<GenerationHandle, RequestHandle>(module, "GenerationHandle")
        .def("poll", [](const GenerationHandle& self) { return self.channel()->read(); })
        .def("read", &GenerationHandle::read, Blocks())
        .def("read_all", &GenerationHandle::read_all, Blocks())
        .def("result", &GenerationHandle::result, Blocks());
}

void bind_streamers(py::module_& module) {
    using Tokens = std::vector<Token>;

    py::class_<TextStreamer, std::shared_ptr<TextStreamer>>(module, "TextStreamer")
        .def(py::init([](const Tokenizer& tokenizer, py::object callback) {
            return std::make_shared<TextStreamer>(
                tokenizer, [function = PythonRef(std::move(callback))](const std::string& piece) {
                    return call_python(function, piece).cast<StreamingStatus>();
                });
        }))
        .def("put", [](TextStreamer& self, const Tokens& tokens) { return self.put(tokens); })
        .def("end", &TextStreamer::end);

    py::class_<StreamerBase, std::shared_ptr<StreamerBase>>(module, "Streamer")
        .def(py::init([](py::object put, py::object end, std::shared_ptr<TextStreamer> text) {
            return std::shared_ptr<StreamerBase>(new PythonStreamer(std::move(put), std::move(end), std::move(text)));
        }));

    using Wrapper = ThreadedStreamerWrapper;
    py::class_<Wrapper, std::unique_ptr<Wrapper, Abandon>>(module, "ThreadedStreamerWrapper")
        .def(py::init<std::shared_ptr<StreamerBase>>())
        .def("start", &Wrapper::start)
        .def("put", [](Wrapper& self, Token token) { return self.put(token); })
        .def("put", [](Wrapper& self, const Tokens& tokens) { return self.put(tokens); })
        .def("close", [](Wrapper& self) { self.queue()->close(); })
        .def("cancel", &Wrapper::cancel)
        .def("wait", &Wrapper::wait, Blocks())
        .def("end", &Wrapper::end)
        .def("get_status", &Wrapper::get_status);
}

}  // namespace

void bind_streaming(py::module_& module) {
    bind_statuses(module);
    bind_results(module);
    bind_handles(module);
    bind_streamers(module);

    py::register_exception_translator([](std::exception_ptr thrown) {
        try {
            if (thrown) std::rethrow_exception(std::move(thrown));
        } catch (const PythonRaised& error) {
            error.raise();
        } catch (const TimeoutError& error) {
            py::set_error(PyExc_TimeoutError, error.what());
        }
    });
    // A daemon thread can keep a pipeline alive past the interpreter's end.
    Py_AtExit(Engine::close_all);
}

}  // namespace vinostream::bindings
