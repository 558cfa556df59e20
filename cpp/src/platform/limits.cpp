#include "platform/limits.hpp"

#include <sched.h>
#include <unistd.h>

#include <cmath>
#include <fstream>
#include <set>
#include <thread>
#include <vector>

namespace vinostream {
namespace {

/// The process's control groups of either version, and all above them, whose limits hold too.
std::vector<std::filesystem::path> control_groups(const std::filesystem::path& root, const std::string& controller) {
    std::vector<std::filesystem::path> folders;
    std::ifstream groups(root / "proc/self/cgroup");
    for (std::string line; std::getline(groups, line);) {  // "id:controllers:/path"
        const std::size_t first = line.find(':') + 1, second = line.find(':', first);
        const std::string controllers = line.substr(first, second - first);
        if (!controllers.empty() && ("," + controllers + ",").find("," + controller + ",") == line.npos) continue;
        folders.push_back(root / "sys/fs/cgroup" / (controllers.empty() ? "" : controller));
        for (const auto& name : std::filesystem::path(line.substr(second + 1)).relative_path())
            folders.push_back(folders.back() / name);
    }
    return folders;
}

}  // namespace

std::size_t count_cores(std::span<const int> cpus, const std::filesystem::path& root) {
    std::set<std::string> cores;
    for (const int cpu : cpus) {
        std::string siblings = std::to_string(cpu);
        std::ifstream(root / ("sys/devices/system/cpu/cpu" + siblings) / "topology/thread_siblings_list") >> siblings;
        cores.insert(siblings);
    }
    return std::max(cores.size(), std::min<std::size_t>(cpus.size(), 4));
}

std::size_t usable_cores(const std::filesystem::path& root) {
    std::size_t cores = std::max(1u, std::thread::hardware_concurrency());
    if (cpu_set_t allowed; sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
        std::vector<int> cpus;
        for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu)
            if (CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
        cores = count_cores(cpus, root);
    }
    for (const auto& group : control_groups(root, "cpu")) {
        double quota = 0, period = 0;
        if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
            std::ifstream(group / "cpu.cfs_quota_us") >> quota;
            std::ifstream(group / "cpu.cfs_period_us") >> period;
        }
        if (quota > 0 && period > 0) cores = std::min(cores, static_cast<std::size_t>(std::ceil(quota / period)));
    }
    return cores;
}

std::size_t memory_limit(const std::filesystem::path& root) {
    auto bytes = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    for (const auto& group : control_groups(root, "memory"))
        for (const char* file : {"memory.max", "memory.limit_in_bytes"})
            if (std::size_t limit = 0; std::ifstream(group / file) >> limit) bytes = std::min(bytes, limit);
    return bytes;
}

std::size_t resident_memory() {
    std::size_t reserved = 0, pages = 0;
    std::ifstream("/proc/self/statm") >> reserved >> pages;
    return pages * static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
}

}  // namespace vinostream
