// The promise of exact streaming, for a reply and for a task that makes no tokens alike.

#include <poll.h>

#include <thread>

#include "engine/counting_task.hpp"
#include "fake_model.hpp"
#include "platform/waker.hpp"
#include "stream/replies.hpp"

namespace vinostream::testing {
namespace {

/// Both kinds of request make this, in their own items.
const std::string kWhole = "abcdefghijklmnopqrst";

std::string spelled(int number) {
    return {static_cast<char>('a' + number)};
}
std::string spelled(Token token) {
    return {static_cast<char>(token)};
}
std::string spelled(const std::string& piece) {
    return piece;
}
std::string spelled(const GenerationOutput& output) {
    return output.text;
}
template <class Item>
std::string spelled(const std::vector<Item>& items) {
    std::string text;
    for (const Item& item : items) text += spelled(item);
    return text;
}
std::string spelled(const Settled<int>& result) {
    return spelled(result.items);
}

struct Replying {
    using Base = StreamerBase;
    using Item = Token;

    explicit Replying(const std::function<void()>& on_step) {
        model->on_forward = [&on_step](std::span<const Chunk>) { on_step(); };
    }
    GenerationHandle submit() { return engine.add({{'>'}, {.eos_token_id = {kEos}}}); }
    auto stream() { return stream_text(submit()); }
    auto deliver(const std::shared_ptr<Base>& streamer) {
        return ReplyDelivery(handle.emplace(submit()), streamer).result();
    }

    std::shared_ptr<FakeModel> model = scripted(bytes(kWhole));
    TokenEngine engine{model, fake_tokenizer(), {.num_kv_blocks = 64}};
    std::optional<GenerationHandle> handle;
};

struct Counting {
    using Base = BasicStreamer<int>;
    using Item = int;

    explicit Counting(const std::function<void()>& on_step) {
        counter->on_step = [&on_step](std::span<const Grant>) { on_step(); };
    }
    Handle<int> submit() { return count_to(engine, static_cast<int>(kWhole.size())); }
    auto stream() { return submit().stream(); }
    auto deliver(const std::shared_ptr<Base>& streamer) { return submit().deliver(streamer); }

    Counter* counter = new Counter;
    Engine engine{std::unique_ptr<Executor>(counter), {3, 3}};
};

template <class Kind>
class ExactStreaming : public ::testing::Test {
protected:
    struct Listener : Kind::Base {
        std::string heard;
        int ends = 0;
        std::function<StreamingStatus()> answer;

        using Kind::Base::put;
        StreamingStatus put(typename Kind::Item item) override {
            heard += spelled(item);
            return heard.size() == 5 ? answer() : StreamingStatus::RUNNING;
        }
        void end() override { ++ends; }
    };

    void wait_until_idle() {
        while (kind.engine.metrics().requests > 0) std::this_thread::yield();
    }

    std::function<void()> on_step = [] {};
    Kind kind{on_step};
};
using Kinds = ::testing::Types<Replying, Counting>;
TYPED_TEST_SUITE(ExactStreaming, Kinds);

TYPED_TEST(ExactStreaming, ASlowStreamerHoldsNobodyUpAndItsAnswerEndsTheResult) {
    this->kind.engine.start();
    for (const auto& [answer, status] : {std::pair{StreamingStatus::RUNNING, GenerationStatus::FINISHED},
                                         {StreamingStatus::STOP, GenerationStatus::STOP},
                                         {StreamingStatus::CANCEL, GenerationStatus::CANCEL}}) {
        const auto streamer = std::make_shared<typename TestFixture::Listener>();
        streamer->answer = [this, said = answer] { return this->wait_until_idle(), said; };
        const auto result = this->kind.deliver(streamer);
        EXPECT_EQ(streamer->heard, answer == StreamingStatus::RUNNING ? kWhole : "abcde");
        EXPECT_EQ(spelled(result), streamer->heard);
        EXPECT_EQ(result.status, status);
        EXPECT_EQ(result.perf_metrics.num_generated_tokens, kWhole.size());
        EXPECT_EQ(streamer->ends, 1);
    }
}

TYPED_TEST(ExactStreaming, AStreamersExceptionCancelsAndReachesTheCaller) {
    this->kind.engine.start();
    const auto streamer = std::make_shared<typename TestFixture::Listener>();
    streamer->answer = []() -> StreamingStatus { throw std::range_error("in put"); };
    EXPECT_THROW(this->kind.deliver(streamer), std::range_error);
    EXPECT_EQ(streamer->heard, "abcde");
    EXPECT_EQ(streamer->ends, 1);
    EXPECT_EQ(this->kind.engine.metrics().requests, 0);
    EXPECT_EQ(spelled(this->kind.submit().result()), kWhole);
}

TYPED_TEST(ExactStreaming, AStreamKeepsWhatItYieldedWhereverItIsStopped) {
    this->kind.engine.start();
    for (std::size_t count = 0; count <= kWhole.size(); ++count) {
        auto stream = this->kind.stream();
        if (count % 2) this->wait_until_idle();
        std::string yielded;
        while (yielded.size() < count) yielded += spelled(*stream.next());
        stream.stop();
        EXPECT_FALSE(stream.next());
        EXPECT_EQ(yielded, kWhole.substr(0, count));
        EXPECT_EQ(spelled(stream.result()), yielded);
        EXPECT_EQ(stream.result().status, GenerationStatus::STOP);
    }
}

/// As Python's `async for` does it.
TYPED_TEST(ExactStreaming, AnEventLoopIsWokenForEveryItem) {
    auto stream = this->kind.stream();
    const Waker waker;
    std::string yielded;
    for (bool started = false; !stream.is_exhausted();) {
        while (const auto item = stream.poll()) yielded += spelled(*item);
        stream.handle().when_readable([waker] { waker.wake(7); });
        if (!std::exchange(started, true)) this->kind.engine.start();
        pollfd readable{waker.fileno(), POLLIN};
        ASSERT_EQ(poll(&readable, 1, -1), 1);
        EXPECT_EQ(waker.take(), std::vector<std::uint64_t>{7});
    }
    EXPECT_EQ(yielded, kWhole);
    EXPECT_EQ(spelled(stream.result()), kWhole);
}

TYPED_TEST(ExactStreaming, AHandleReadsEverythingOnceAndDroppingItCancels) {
    auto stopped = this->kind.submit();
    EXPECT_EQ(stopped.request_status(), RequestStatus::WAITING);
    EXPECT_THROW(stopped.read(std::chrono::seconds(0)), TimeoutError);
    this->kind.engine.step();
    EXPECT_EQ(stopped.request_status(), RequestStatus::RUNNING);
    stopped.stop();
    this->kind.submit();
    this->kind.stream();
    EXPECT_EQ(this->kind.engine.metrics().requests, 0);
    EXPECT_EQ(stopped.request_status(), RequestStatus::ABORTED);
    EXPECT_TRUE(stopped.can_read());
    EXPECT_EQ(spelled(stopped.read()), spelled(stopped.result()));

    this->kind.engine.start();
    auto handle = this->kind.submit();
    std::string read;
    for (auto news = handle.read(); !news.empty(); news = handle.read()) read += spelled(news);
    EXPECT_EQ(read, kWhole);
    EXPECT_EQ(handle.request_status(), RequestStatus::COMPLETED);
}

TYPED_TEST(ExactStreaming, AFailureReachesEveryConsumer) {
    this->on_step = [] { throw std::range_error("out of luck"); };
    this->kind.engine.start();
    const auto streamer = std::make_shared<typename TestFixture::Listener>();
    EXPECT_THROW(this->kind.deliver(streamer), std::range_error);
    EXPECT_EQ(streamer->ends, 1);
    EXPECT_THROW(this->kind.stream().next(), std::range_error);
    EXPECT_THROW(this->kind.submit().result(), std::range_error);
}

}  // namespace

}  // namespace vinostream::testing
