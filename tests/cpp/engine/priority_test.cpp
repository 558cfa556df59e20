#include <gtest/gtest.h>

#include "engine/counting_task.hpp"
#include "platform/limits.hpp"

namespace vinostream::testing {
namespace {

struct Scheduling {
    explicit Scheduling(std::size_t sequences) : scheduler(std::make_unique<Counter>(), {8, sequences}) {}

    void add(Priority priority, int units) {
        scheduler.add(std::make_unique<Count>(std::make_shared<Channel<int>>(), units, priority));
    }
    /// A letter for each task in the step.
    std::string step(bool hold_bulk) {
        const std::vector<Grant> grants = scheduler.schedule(hold_bulk);
        scheduler.executor->run(grants);
        std::string letters;
        for (const auto& [task, units] : grants) {
            task->advance(units);
            letters += task->priority == Priority::bulk ? 'b' : 'i';
        }
        scheduler.retire();
        return letters;
    }

    Scheduler scheduler;
};

TEST(Priority, InteractiveTasksOvertakeBulkOnesWithoutStarvingThem) {
    Scheduling rig(1);
    for (int i = 0; i < 3; ++i) rig.add(Priority::bulk, 1);
    for (int i = 0; i < 7; ++i) rig.add(Priority::interactive, 1);
    std::string order;
    while (!rig.scheduler.empty()) order += rig.step(false);
    EXPECT_EQ(order, "iiibiiibib");
}

TEST(Priority, BulkWorkIsHeldBackUnlessInteractiveWorkWaitsForItsPlace) {
    Scheduling rig(2);
    rig.add(Priority::bulk, 100);
    EXPECT_EQ(rig.step(true), "");
    rig.add(Priority::interactive, 100);
    EXPECT_EQ(rig.step(true), "i");
    EXPECT_EQ(rig.step(false).size(), 2);
    rig.add(Priority::interactive, 1);
    EXPECT_EQ(rig.step(true).size(), 2);
}

TEST(Priority, BulkWorkEndsUnderAClaimThatNeverDoes) {
    Engine engine(std::make_unique<Counter>(), {10, 1});
    engine.start();
    const Claim claim;
    EXPECT_EQ(count_to(engine, 100, Priority::bulk).result().items.size(), 100);
}

TEST(Priority, BulkWorkKeepsTheCoreThatInteractiveWorkLeavesIdle) {
    if (usable_cores() == 1) GTEST_SKIP() << "there is only one core";
    const Claim narrow(1);
    EXPECT_TRUE(Claim::leave_a_core());
    const Claim wide;
    EXPECT_EQ(Claim::leave_a_core(), usable_cores() > kInteractiveTurns);
}

TEST(Priority, AnEngineClaimsTheCoresOnlyForInteractiveWork) {
    auto counter = std::make_unique<Counter>();
    std::vector<bool> claimed;
    counter->on_step = [&](std::span<const Grant>) { claimed.push_back(Claim::any()); };
    Engine engine(std::move(counter), {10, 1});
    engine.start();
    count_to(engine, 1).wait();
    count_to(engine, 1, Priority::bulk).wait();
    EXPECT_EQ(claimed, (std::vector{true, false}));
}

}  // namespace

}  // namespace vinostream::testing
