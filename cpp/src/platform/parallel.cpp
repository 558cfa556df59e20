#include "platform/parallel.hpp"

#include <sched.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <openvino/core/parallel.hpp>
#include <string>
#include <thread>

#include "platform/thread_pool.hpp"

namespace vinostream {
namespace {

/// The cores' worth of time that one control group grants, in either version's files, or 0 for no limit.
double quota_of(const std::filesystem::path& group) {
    double quota = 0, period = 0;
    if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
        std::ifstream(group / "cpu.cfs_quota_us") >> quota;
        std::ifstream(group / "cpu.cfs_period_us") >> period;
    }
    return quota > 0 && period > 0 ? quota / period : 0;
}

std::size_t cores_by_affinity() {
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
    return std::max(1u, std::thread::hardware_concurrency());
}

}  // namespace

std::size_t usable_cores() {
    std::size_t cores = cores_by_affinity();
    std::ifstream groups("/proc/self/cgroup");
    for (std::string line; std::getline(groups, line);) {  // "id:controllers:/path"
        const std::size_t first = line.find(':') + 1, second = line.find(':', first);
        const std::string controllers = line.substr(first, second - first);
        if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
        const std::filesystem::path root = controllers.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu";
        // A limit on any group above this one holds too.
        for (auto group = std::filesystem::path(line.substr(second + 1)).relative_path();;
             group = group.parent_path()) {
            if (const double quota = quota_of(root / group); quota > 0)
                cores = std::min(cores, static_cast<std::size_t>(std::ceil(quota)));
            if (group.empty()) break;
        }
    }
    return cores;
}

void on_threads(std::size_t threads, const std::function<void()>& work) {
    if (threads <= 1) return threads ? work() : void();
    if (ThreadPool* crew = ThreadPool::current()) return crew->run(threads, work);
    ov::parallel_nt_static(static_cast<int>(threads), [&](int, int) { work(); });
}

}  // namespace vinostream
