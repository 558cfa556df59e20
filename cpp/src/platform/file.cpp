#include "platform/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <random>
#include <system_error>
#include <thread>

#include "vinostream/errors.hpp"

namespace vinostream {
namespace {

std::string last_error() {
    return errno == ENOENT ? "the file is missing" : std::generic_category().message(errno);
}

}  // namespace

File::File(std::filesystem::path path)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    if (descriptor_ < 0) throw ModelError(path_, last_error());
    struct stat status {};
    if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
        close(descriptor_);
        throw ModelError(path_, "not a regular file");
    }
    size_ = status.st_size;
    for (const long long part : std::initializer_list<long long>{
             static_cast<long long>(status.st_dev), static_cast<long long>(status.st_ino), status.st_size,
             status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_ctim.tv_sec, status.st_ctim.tv_nsec})
        stamp_ += std::to_string(part) + ' ';
}

File::~File() {
    close(descriptor_);
}

void File::read(std::size_t offset, std::size_t bytes, void* out) const {
    for (std::size_t done = 0; done < bytes;) {
        const ssize_t got = pread(descriptor_, static_cast<char*>(out) + done, bytes - done, offset + done);
        if (got == 0) throw ModelError(path_, "the file is truncated");
        if (got < 0 && errno != EINTR) throw ModelError(path_, last_error());
        if (got > 0) done += got;
    }
}

void File::read_ahead(std::size_t offset, std::size_t bytes) const {
    constexpr std::size_t kStep = 128 << 10;  // Linux cuts a longer hint to the disk's own read-ahead
    const auto hint = [file = weak_from_this(), offset, end = offset + bytes, kStep] {
        for (std::size_t next = offset; next < end; next += kStep) {
            const std::shared_ptr<const File> open = file.lock();
            if (!open) return;
            posix_fadvise(open->descriptor_, static_cast<off_t>(next), static_cast<off_t>(std::min(kStep, end - next)),
                          POSIX_FADV_WILLNEED);
        }
    };
    try {
        std::thread(hint).detach();
    } catch (const std::system_error&) {  // the system has no more threads, and reads work all the same
    }
}

// A huge page at a time, because a file system that can will then cache it, and map it, in huge pages.
void write_atomically(const std::filesystem::path& path, const std::vector<std::span<const std::byte>>& parts) {
    std::error_code error;
    create_directories(path.parent_path(), error);
    const std::filesystem::path temporary = path.string() + "." + std::to_string(std::random_device()()) + ".tmp";
    const int descriptor = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (descriptor < 0) return;
    std::vector<std::byte> page;
    bool complete = true;
    const auto flush = [&] {
        complete = complete && write(descriptor, page.data(), page.size()) == std::ssize(page);
        page.clear();
    };
    for (auto part : parts) {
        while (!part.empty()) {
            const auto piece = part.first(std::min(part.size(), kHugePage - page.size()));
            page.insert(page.end(), piece.begin(), piece.end());
            part = part.subspan(piece.size());
            if (page.size() == kHugePage) flush();
        }
    }
    flush();
    if (close(descriptor) == 0 && complete) rename(temporary, path, error);
    remove(temporary, error);
}

// Linux grants a read lease only on a file that no process has open for writing.
std::size_t remove_if_abandoned(const std::filesystem::path& path) {
    constexpr std::time_t kLongestWrite = 3600;  // for another user's file, or a file system without leases
    struct stat status {};
    if (lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return 0;
    const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const int failure = descriptor < 0 || fcntl(descriptor, F_SETLEASE, F_RDLCK) != 0 ? errno : 0;
    if (descriptor >= 0) close(descriptor);
    const bool is_abandoned = !failure || (failure != EAGAIN && std::time(nullptr) - status.st_mtime > kLongestWrite);
    return is_abandoned && unlink(path.c_str()) == 0 ? status.st_size : 0;
}

std::optional<FileUse> last_use(const std::filesystem::path& path) {
    struct stat status {};
    if (lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
    const auto seconds = [](timespec time) {
        return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
    };
    return FileUse{static_cast<std::size_t>(status.st_size),
                   std::max(seconds(status.st_atim), seconds(status.st_mtim))};
}

void mark_as_used(const std::filesystem::path& path) {
    const timespec times[] = {{0, UTIME_NOW}, {0, UTIME_OMIT}};
    utimensat(AT_FDCWD, path.c_str(), times, 0);
}

}  // namespace vinostream
