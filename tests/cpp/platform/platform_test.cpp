#include <gtest/gtest.h>
#include <unistd.h>

#include <cmath>
#include <fstream>
#include <latch>
#include <thread>

#include "platform/parallel.hpp"
#include "vinostream/wait.hpp"

namespace vinostream::testing {
namespace {

TEST(Limits, ALimitOnAnyControlGroupAboveTheProcessHolds) {
    const auto root = std::filesystem::temp_directory_path() / ("vinostream-cgroup-" + std::to_string(getpid()));
    const auto write = [&](const std::string& file, const std::string& text) {
        std::filesystem::create_directories((root / file).parent_path());
        std::ofstream(root / file) << text;
    };
    write("proc/self/cgroup", "0::/slurm/job/step\n");
    write("sys/fs/cgroup/slurm/memory.max", "9000000\n");
    write("sys/fs/cgroup/slurm/job/memory.max", "5000000\n");
    write("sys/fs/cgroup/slurm/job/step/memory.max", "max\n");
    write("sys/fs/cgroup/slurm/cpu.max", "50000 100000\n");
    write("sys/fs/cgroup/other/memory.max", "1000\n");
    EXPECT_EQ(memory_limit(root), 5000000);
    EXPECT_EQ(usable_cores(root), 1);

    write("proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/user.slice/job\n");
    write("sys/fs/cgroup/memory/user.slice/job/memory.limit_in_bytes", "7000000\n");
    write("sys/fs/cgroup/memory/other/memory.limit_in_bytes", "1000\n");
    EXPECT_EQ(memory_limit(root), 7000000);
    std::filesystem::remove_all(root);
}

TEST(ThreadPool, DoesEachTaskOnceForSeveralLeaders) {
    std::vector<std::jthread> leaders;
    for (std::size_t threads = 2; threads <= 4; ++threads) {
        leaders.emplace_back([threads] {
            for (std::size_t tasks = 0; tasks < 300; ++tasks) {
                std::optional<PoolLeader> leader;
                if (tasks % 50 < 25) leader.emplace();
                std::vector<int> done(tasks);
                parallel_for(threads, tasks, [&](std::size_t task) { ++done[task]; });
                EXPECT_EQ(done, std::vector(tasks, 1));
            }
        });
    }
}

TEST(ThreadPool, WakesAParkedWorkerAndPassesOnItsException) {
    for (std::size_t helped = 0; helped < 3; std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
        std::atomic<bool> joined = false;
        try {
            on_threads(2, [&, caller = std::this_thread::get_id()] {
                if (std::this_thread::get_id() != caller && (joined = true)) throw std::range_error("in a worker");
                for (int i = 0; i < 100 && !joined; ++i) std::this_thread::sleep_for(std::chrono::milliseconds(1));
            });
            EXPECT_FALSE(joined);
        } catch (const std::range_error&) {
            ++helped;
        }
    }
}

TEST(Wait, AnInfiniteTimeoutSleepsAndAnInterruptEndsIt) {
    std::mutex mutex;
    std::condition_variable changed;
    std::unique_lock lock(mutex);
    const Interruptible interruptible([] { throw std::range_error("interrupted"); });
    for (const double seconds : {double{INFINITY}, 1e300}) {
        int looks = 0;
        EXPECT_THROW(wait_until(changed, lock, Timeout(seconds), [&] { return ++looks, false; }), std::range_error);
        EXPECT_LT(looks, 10);
        lock.lock();
    }
}

}  // namespace

}  // namespace vinostream::testing
