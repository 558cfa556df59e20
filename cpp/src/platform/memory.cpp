#include "platform/memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <string>

#include "vinostream/errors.hpp"

namespace vinostream {

Memory::Memory(std::size_t bytes, Pages pages) : size_(bytes) {
    const std::size_t alignment = pages == Pages::Huge && bytes >= kHugePage ? kHugePage : 1;
    const std::size_t reserved = std::max(bytes, bytes + alignment);  // the sum may overflow
    void* start = mmap(nullptr, reserved, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) throw Error("cannot reserve " + std::to_string(bytes >> 20) + " MB of memory");
    mapping_ = {start, Unmap{reserved}};
    data_ = static_cast<std::byte*>(start) + -reinterpret_cast<std::uintptr_t>(start) % alignment;
#ifdef MADV_HUGEPAGE
    if (alignment > 1) madvise(data_, bytes, MADV_HUGEPAGE);
#endif
}

Memory Memory::of_file(int descriptor, std::size_t bytes) {
    Memory memory;
    void* start = mmap(nullptr, bytes, PROT_READ, MAP_SHARED, descriptor, 0);
    if (start == MAP_FAILED) return memory;
#ifdef MADV_HUGEPAGE
    madvise(start, bytes, MADV_HUGEPAGE);
#endif
    memory.mapping_ = {start, Unmap{bytes}};
    memory.data_ = static_cast<std::byte*>(start);
    memory.size_ = bytes;
    return memory;
}

void Memory::discard(std::size_t offset, std::size_t bytes) const {
    const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    const std::size_t begin = (offset + page - 1) / page * page, end = (offset + bytes) / page * page;
    if (begin < end) madvise(data_ + begin, end - begin, MADV_DONTNEED);
}

void Memory::Unmap::operator()(void* start) const {
    munmap(start, bytes);
}

}  // namespace vinostream
