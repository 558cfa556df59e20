#include <future>
#include <numeric>

#include "fake_model.hpp"
#include "vinostream/threaded_streamer_wrapper.hpp"

namespace vinostream::testing {
namespace {

TEST(ThreadedStreamerWrapper, AHeavyStreamerMissesNoValueAndHoldsNobodyUp) {
    std::promise<void> all_queued;
    const auto streamer = std::make_shared<Recorder>();
    streamer->answer = [queued = all_queued.get_future().share()](std::size_t) {
        queued.wait();
        return StreamingStatus::RUNNING;
    };
    ThreadedStreamerWrapper wrapper(streamer);
    wrapper.start();
    Tokens expected(3000);
    std::iota(expected.begin(), expected.end(), 0);
    for (Token token = 0; token < 3000; token += 3) {
        wrapper.put(token);
        wrapper.put({token + 1, token + 2});
    }
    all_queued.set_value();
    wrapper.end();
    EXPECT_EQ(streamer->tokens, expected);
}

TEST(ThreadedStreamerWrapper, EndsOnceOnAnIdleQueue) {
    const auto streamer = std::make_shared<Recorder>();
    {
        ThreadedStreamerWrapper wrapper(streamer);
        wrapper.start();
        wrapper.end();
        wrapper.end();
        EXPECT_THROW(wrapper.put(1), Error);
    }
    EXPECT_EQ(streamer->ends, 1);
    ThreadedStreamerWrapper(streamer).start();
    EXPECT_EQ(streamer->ends, 2);
}

TEST(SynchronizedQueue, DrainsAfterClosing) {
    SynchronizedQueue<int> queue;
    auto sum = std::async(std::launch::async, [&] {
        int total = 0;
        while (const auto value = queue.pull()) total += *value;
        return total;
    });
    for (int value = 1; value <= 100; ++value) queue.push(value);
    queue.close();
    EXPECT_FALSE(queue.push(1000));
    EXPECT_EQ(sum.get(), 5050);
}

}  // namespace
}  // namespace vinostream::testing
