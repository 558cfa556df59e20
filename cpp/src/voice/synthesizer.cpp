#include "voice/synthesizer.hpp"

#include "voice/english.hpp"

namespace vinostream {
namespace {

/// With more at once, two cores would keep none of them ahead of its listener.
constexpr std::size_t kSpeakingAtOnce = 16;

/// Speaks for as long as there is text. A request that waits for more has no task, and so costs the engine nothing.
class SpeechTask final : public Task {
public:
    SpeechTask(std::shared_ptr<Synthesis> synthesis, std::weak_ptr<Engine> engine, Priority priority)
        : Task(synthesis->channel, priority), synthesis_(std::move(synthesis)), engine_(std::move(engine)) {}

    void compute(Voice& voice) {
        try {
            if (!request->has_ended()) state_ = synthesis_->step(voice);
        } catch (...) {  // no two requests share any arithmetic, so the others are sound
            request->fail(std::current_exception());
        }
    }

    std::size_t demand() const override { return 1; }
    void advance(std::size_t) override {
        if (state_ != Synthesis::State::starved) return;
        is_suspended_ = synthesis_->inbox->when_written([synthesis = synthesis_, weak = engine_, priority = priority] {
            try {
                if (const auto engine = weak.lock())
                    engine->add(std::make_unique<SpeechTask>(synthesis, weak, priority));
            } catch (const Error&) {  // it is closed, and has cancelled the request
            }
        });
    }
    bool is_suspended() const override { return is_suspended_; }
    std::optional<RequestStatus> outcome() const override {
        return state_ == Synthesis::State::done ? std::optional(RequestStatus::COMPLETED) : std::nullopt;
    }

private:
    std::shared_ptr<Synthesis> synthesis_;
    std::weak_ptr<Engine> engine_;
    Synthesis::State state_ = Synthesis::State::speaking;
    bool is_suspended_ = false;
};

class SpeechExecutor final : public Executor {
public:
    explicit SpeechExecutor(std::shared_ptr<Voice> voice) : voice_(std::move(voice)) {}

    void run(std::span<const Grant> grants) override {
        for (const Grant& grant : grants) static_cast<SpeechTask*>(grant.task)->compute(*voice_);
    }

private:
    std::shared_ptr<Voice> voice_;
};

}  // namespace

Synthesizer::Synthesizer(const std::shared_ptr<Voice>& voice)
    : info(voice->info),
      engine(std::make_shared<Engine>(std::make_unique<SpeechExecutor>(voice),
                                      StepLimits{kSpeakingAtOnce, kSpeakingAtOnce, 0, threads_of(info.description)})),
      voice_(voice) {
    if (info.language.starts_with("en")) english::prepare();
}

std::shared_ptr<const Voice> Synthesizer::voice() const {
    std::shared_ptr<const Voice> voice = voice_.lock();
    engine->require_open();
    if (!voice) throw Error("the pipeline is closed");
    return voice;
}

std::shared_ptr<Channel<Speech>> Synthesizer::speak(const TextFeed& text, SpeechSettings settings, Priority priority) {
    engine->require_open();
    const auto synthesis = std::make_shared<Synthesis>(text.inbox(), info, std::move(settings));
    synthesis->inbox->begin();
    synthesis->channel->listen([inbox = synthesis->inbox](bool ended) {
        if (ended) inbox->end();
        return true;
    });
    engine->add(std::make_unique<SpeechTask>(synthesis, engine, priority));
    return synthesis->channel;
}

}  // namespace vinostream
