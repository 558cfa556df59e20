#include "weights/cache_folder.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <stdexcept>

#include "platform/file.hpp"
#include "text/regex.hpp"
#include "text/utf8.hpp"

namespace vinostream::cache_folder {
namespace {

namespace fs = std::filesystem;

constexpr double kDefaultGigabytes = 20;

std::string variable(const char* name) {
    const char* value = std::getenv(name);
    return value ? value : "";
}

fs::path source_note(fs::path file) {
    return file.replace_extension(".source");
}

/// Those whose name is a hash and then matches `rest`.
std::vector<std::pair<fs::path, FileUse>> files_in(const fs::path& folder, const std::string& rest) {
    const Regex pattern(R"(\A[0-9a-f]{12,})" + rest + R"(\z)");
    std::vector<std::pair<fs::path, FileUse>> files;
    std::error_code error;
    for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error))
        if (pattern.finds(utf8::repair(entry->path().filename().string())))
            if (const auto use = last_use(*entry)) files.emplace_back(*entry, *use);
    return files;
}

std::size_t remove_partial_files() {
    std::size_t bytes = 0;
    for (const fs::path& folder : {path(), hashes()})
        for (const auto& [file, _] : files_in(folder, R"((-[\w-]+\.weights)?\.\d+\.tmp)"))
            bytes += remove_if_abandoned(file);
    return bytes;
}

struct Holds {
    std::mutex mutex;
    std::vector<std::weak_ptr<const std::string>> stems;
};

Holds& holds() {
    static Holds instance;
    return instance;
}

bool is_held(const fs::path& file) {
    const std::lock_guard lock(holds().mutex);
    return std::ranges::any_of(holds().stems, [&](const auto& entry) {
        const auto stem = entry.lock();
        return stem && file.string().starts_with(*stem);
    });
}

/// Removes those that are `unwanted`, and then the least recently used until the rest fit.
template <class Unwanted>
Pruned evict(Unwanted unwanted) {
    Pruned pruned{{}, remove_partial_files()};
    std::vector<PackedWeights> files = list();
    std::ranges::reverse(files);
    const auto wanted = std::ranges::stable_partition(files, unwanted).begin();
    double excess = -budget();
    for (const PackedWeights& file : files) excess += static_cast<double>(file.size);
    for (auto file = files.begin(); file != files.end(); ++file) {
        if (file >= wanted && (excess <= 0 || is_held(file->path))) continue;
        file->remove();
        excess -= static_cast<double>(file->size);
        pruned.bytes += file->size;
        pruned.removed.push_back(*file);
    }
    return pruned;
}

}  // namespace

void PackedWeights::remove() const {
    std::error_code ignored;
    fs::remove(path, ignored);
    fs::remove(source_note(path), ignored);
}

fs::path path() {
    if (std::getenv("VINOSTREAM_CACHE")) return variable("VINOSTREAM_CACHE");
    if (const fs::path base = variable("XDG_CACHE_HOME"); !base.empty()) return base / "vinostream";
    return variable("HOME").empty() ? fs::path() : fs::path(variable("HOME")) / ".cache" / "vinostream";
}

fs::path hashes() {
    return path().empty() ? fs::path() : path() / "checkpoints";
}

double budget() {
    const std::string given = variable("VINOSTREAM_CACHE_GB");
    double gigabytes = kDefaultGigabytes;
    const char* end = given.data() + given.size();
    if (std::from_chars(given.data(), end, gigabytes).ptr != end || !(gigabytes >= 0))
        throw std::invalid_argument("VINOSTREAM_CACHE_GB must be a number of gigabytes, not '" + given + "'");
    return gigabytes * 1e9;
}

std::vector<PackedWeights> list() {
    std::vector<PackedWeights> found;
    for (const auto& [file, use] : files_in(path(), R"(-[\w-]+\.weights)")) {
        const std::string stem = file.stem();
        found.push_back({file, stem.substr(stem.find('-') + 1), use.size, use.time, std::nullopt});
        if (std::string source; std::getline(std::ifstream(source_note(file)), source, '\0'))
            found.back().source = source;
    }
    std::ranges::sort(found, std::greater(), &PackedWeights::last_use);
    return found;
}

std::shared_ptr<const void> hold(const fs::path& file) {
    auto stem = std::make_shared<const std::string>(fs::path(file).replace_extension());
    const std::lock_guard lock(holds().mutex);
    std::erase_if(holds().stems, [](const auto& entry) { return entry.expired(); });
    holds().stems.push_back(stem);
    return stem;
}

void note_use(const fs::path& file, const fs::path& source) {
    if (last_use(file)) {
        mark_as_used(file);
        std::error_code ignored;
        std::ofstream(source_note(file)) << weakly_canonical(source, ignored).string();
    }
    evict([](const PackedWeights&) { return false; });
}

Pruned prune(double oldest) {
    std::error_code ignored;
    for (const auto& [file, use] : files_in(hashes(), ""))  // such a checkpoint is read through once more
        if (use.time < oldest) fs::remove(file, ignored);
    return evict([&](const PackedWeights& file) {
        return file.last_use < oldest || (file.source && !is_directory(*file.source, ignored));
    });
}

}  // namespace vinostream::cache_folder
