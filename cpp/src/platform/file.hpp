#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "platform/memory.hpp"

namespace vinostream {

/// A model's file, open for reading from any thread. Every failure is a `ModelError`.
class File : public std::enable_shared_from_this<File> {
public:
    explicit File(std::filesystem::path path);
    File(const File&) = delete;
    File& operator=(const File&) = delete;
    ~File();

    const std::filesystem::path& path() const { return path_; }
    std::size_t size() const { return size_; }
    /// Changes whenever the content may have.
    const std::string& stamp() const { return stamp_; }

    /// Reading, unlike a mapping, leaves nothing of a large checkpoint in the process's memory.
    void read(std::size_t offset, std::size_t bytes, void* out) const;
    /// Has the system cache these bytes, in the background and for as long as a `shared_ptr` keeps the file open.
    void read_ahead(std::size_t offset, std::size_t bytes) const;
    Memory map() const { return Memory::of_file(descriptor_, size_); }

private:
    std::filesystem::path path_;
    int descriptor_;
    std::size_t size_;
    std::string stamp_;
};

/// For a cache: readers see the old file or the whole new one, and a failure leaves the old one.
void write_atomically(const std::filesystem::path& path, const std::vector<std::span<const std::byte>>& parts);
/// Removes a partial file unless a process is writing it. Gives the bytes that were freed.
std::size_t remove_if_abandoned(const std::filesystem::path& path);

struct FileUse {
    std::size_t size;
    /// When it was last read or written, in seconds since 1970.
    double time;
};
/// Nothing for what is not a regular file, such as a link.
std::optional<FileUse> last_use(const std::filesystem::path& path);
/// Sets the time of the last read, which mounts seldom keep exact.
void mark_as_used(const std::filesystem::path& path);

}  // namespace vinostream
