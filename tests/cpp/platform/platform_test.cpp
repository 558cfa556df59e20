#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <fstream>
#include <latch>
#include <thread>

#include "platform/file.hpp"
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

TEST(Limits, HyperthreadsCountOnlyOnASmallMachine) {
    const auto root = std::filesystem::temp_directory_path() / ("vinostream-cpus-" + std::to_string(getpid()));
    std::vector<int> all;
    for (int cpu = 0; cpu < 16; ++cpu) {
        const auto folder = root / "sys/devices/system/cpu" / ("cpu" + std::to_string(cpu)) / "topology";
        std::filesystem::create_directories(folder);
        std::ofstream(folder / "thread_siblings_list") << cpu % 8 << ',' << cpu % 8 + 8 << '\n';
        all.push_back(cpu);
    }
    EXPECT_EQ(count_cores(all, root), 8);
    EXPECT_EQ(count_cores(std::span(all).first(6), root), 6);
    EXPECT_EQ(count_cores(std::vector{0, 1, 8, 9}, root), 4);
    std::filesystem::remove_all(root);
    EXPECT_EQ(count_cores(all, root), 16);
}

TEST(File, ReadingAheadBringsAllOfALongRangeIntoMemory) {
    constexpr std::size_t kBytes = 32 << 20;
    const auto path = std::filesystem::temp_directory_path() / ("vinostream-table-" + std::to_string(getpid()));
    std::ofstream(path) << std::string(kBytes, 'x');
    const int descriptor = open(path.c_str(), O_RDONLY);
    fsync(descriptor);
    posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED);
    close(descriptor);
    const auto file = std::make_shared<File>(path);
    std::filesystem::remove(path);

    const Memory mapping = file->map();
    std::vector<unsigned char> pages(kBytes / sysconf(_SC_PAGESIZE));
    const auto cached = [&] {
        mincore(mapping.data(), kBytes, pages.data());
        return static_cast<std::size_t>(std::ranges::count_if(pages, [](unsigned char page) { return page & 1; }));
    };
    if (cached() > 0) GTEST_SKIP() << "the temporary folder is not on a disk";
    file->read_ahead(kBytes / 4, kBytes / 2);
    for (int tries = 0; tries < 3000 && cached() < pages.size() / 2; ++tries)
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    EXPECT_EQ(cached(), pages.size() / 2);
    EXPECT_TRUE(pages[pages.size() / 4] & 1);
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

TEST(ThreadPool, GivesEachSeatOnceAndTheFirstToTheCaller) {
    for (const bool spare : {false, true}) {
        const std::atomic<bool> yields = spare;
        const PoolLeader leader(&yields);
        std::array<std::atomic<int>, 6> sat{};
        const auto has_company = [&] { return std::count(sat.begin(), sat.end(), 1) >= 2; };
        on_threads(sat.size(), [&, caller = std::this_thread::get_id()](std::size_t seat) {
            EXPECT_EQ(seat == 0, std::this_thread::get_id() == caller);
            EXPECT_TRUE(has_work_for_several_threads());
            ++sat.at(seat);
            for (int i = 0; i < 5000 && !has_company(); ++i) std::this_thread::sleep_for(std::chrono::milliseconds(1));
        });
        for (const auto& times : sat) EXPECT_LE(times, 1);
        EXPECT_GE(std::count(sat.begin(), sat.end(), 1), 2);
    }
}

TEST(ThreadPool, WakesAParkedWorkerAndPassesOnItsException) {
    for (std::size_t helped = 0; helped < 3; std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
        std::atomic<bool> joined = false;
        try {
            on_threads(2, [&, caller = std::this_thread::get_id()](std::size_t) {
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
