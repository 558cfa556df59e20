#include "platform/process.hpp"

#include <algorithm>
#include <fstream>

namespace vinostream {

std::size_t memory_limit() {
    auto bytes = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    for (const char* file : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"})
        if (std::size_t limit = 0; std::ifstream(file) >> limit) bytes = std::min(bytes, limit);
    return bytes;
}

}  // namespace vinostream
