#include "weights/weight_cache.hpp"

#include <string_view>
#include <utility>

#include "kernels/kernels.hpp"
#include "platform/parallel.hpp"
#include "vinostream/errors.hpp"
#include "weights/cache_folder.hpp"

namespace vinostream {
namespace {

namespace fs = std::filesystem;
using Bytes = std::span<const std::byte>;

constexpr std::uint64_t kWeightCacheVersion = 6;
/// A smaller checkpoint is packed in less time than it takes to look it up.
constexpr std::size_t kSmallestCached = 4 << 20;
constexpr std::size_t kHashedPiece = 256 << 10;
constexpr std::size_t kArenaBytes = 256 << 20;

/// The file is a run of records: this, then the data, padded so that all of it stays aligned.
struct alignas(64) Record {
    std::uint64_t version;
    std::uint64_t name;
    std::uint64_t bytes;
    std::uint64_t checksum;
    std::uint64_t unused[4];
};

// Another standard library may hash differently. That, too, only costs time. XXH3 would take 18 ms for 135 MB where
// this takes 30 (one core of a 2.6 GHz Xeon), but it has no wheel with its header, so `pip install` could not build it.
std::uint64_t hash(Bytes bytes) {
    return std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

std::uint64_t hash(const std::string& text) {
    return hash(std::as_bytes(std::span(text)));
}

template <class HashPiece>
std::uint64_t hash_in_pieces(std::size_t threads, std::size_t bytes, const HashPiece& hash_piece) {
    std::vector<std::uint64_t> hashes(kernels::divide_up(bytes, kHashedPiece));
    parallel_for(threads, hashes.size(), [&](std::size_t i) {
        hashes[i] = hash_piece(i * kHashedPiece, std::min(kHashedPiece, bytes - i * kHashedPiece));
    });
    return hash(std::as_bytes(std::span(hashes)));
}

std::uint64_t checksum(std::size_t threads, Bytes data) {
    return hash_in_pieces(threads, data.size(), [&](auto first, auto size) { return hash(data.subspan(first, size)); });
}

/// A checkpoint is read through only once: the hash is remembered for as long as the file stays untouched.
std::uint64_t content_hash(std::size_t threads, const File& file) {
    const fs::path note = cache_folder::hashes() / std::to_string(hash(file.stamp()));
    std::uint64_t noted[2];  // the hash, and its complement as a check
    try {
        File(note).read(0, sizeof noted, noted);
        if (noted[0] == ~noted[1]) return noted[0];
    } catch (const ModelError&) {  // not seen before
    }
    noted[0] = hash_in_pieces(threads, file.size(), [&](std::size_t first, std::size_t size) {
        std::vector<std::byte> piece(size);
        file.read(first, size, piece.data());
        return hash(piece);
    });
    noted[1] = ~noted[0];
    write_atomically(note, {std::as_bytes(std::span(noted))});
    return noted[0];
}

}  // namespace

WeightCache::WeightCache(std::size_t threads, const Checkpoint& checkpoint, const std::string& variant)
    : threads_(threads) {
    const fs::path folder = cache_folder::path();
    std::size_t bytes = 0;
    for (const auto& file : checkpoint.files()) bytes += file->size();
    if (folder.empty() || bytes < kSmallestCached) return;
    std::string contents;
    for (const auto& file : checkpoint.files()) contents += std::to_string(content_hash(threads, *file)) + ' ';
    path_ = folder / (std::to_string(hash(contents)) + "-" + variant + ".weights");
    source_ = checkpoint.files().front()->path().parent_path();
    hold_ = cache_folder::hold(path_);
    open();
}

WeightCache WeightCache::part(const std::string& name) const {
    WeightCache part(threads_);
    if (path_.empty()) return part;
    part.path_ = path_.parent_path() / (path_.stem().string() + "-" + name + ".weights");
    part.source_ = source_;
    part.open();
    return part;
}

void WeightCache::open() {
    try {
        file_ = File(path_).map();
    } catch (const ModelError&) {
        return;
    }
    for (Bytes rest(file_.data(), file_.size()); rest.size() >= sizeof(Record);) {
        const auto& record = *reinterpret_cast<const Record*>(rest.data());
        rest = rest.subspan(sizeof record);
        if (record.version != kWeightCacheVersion || record.bytes > rest.size() || record.bytes % sizeof record) break;
        stored_[record.name] = {rest.first(record.bytes), record.checksum};
        rest = rest.subspan(record.bytes);
    }
}

const std::byte* WeightCache::get(const std::string& name, std::size_t bytes,
                                  const std::function<void(std::byte*)>& pack) {
    const std::uint64_t key = hash(name);
    if (used_.contains(key)) return used_[key].data.data();
    bytes = kernels::round_up(bytes, sizeof(Record));
    Entry entry = stored_[key];
    if (entry.data.size() != bytes || entry.checksum != checksum(threads_, entry.data)) {
        std::byte* data = allocate(bytes);
        pack(data);
        entry = {{data, bytes}, path_.empty() ? 0 : checksum(threads_, {data, bytes})};
        changed_ = true;
    }
    used_[key] = entry;
    order_.push_back(key);
    return entry.data.data();
}

std::byte* WeightCache::allocate(std::size_t bytes) {
    if (arenas_.empty() || arena_used_ + bytes > arenas_.back().size()) {
        arenas_.emplace_back(std::max(bytes, kArenaBytes), Memory::Pages::Huge);
        arena_used_ = 0;
    }
    return arenas_.back().data() + std::exchange(arena_used_, arena_used_ + bytes);
}

void WeightCache::save() {
    if (path_.empty()) return;
    if (std::exchange(changed_, false)) write();
    cache_folder::note_use(path_, source_);
}

void WeightCache::write() {
    std::vector<Record> records(order_.size());
    std::vector<Bytes> parts;
    for (std::size_t i = 0; i < order_.size(); ++i) {
        const Entry& entry = used_[order_[i]];
        records[i] = {kWeightCacheVersion, order_[i], entry.data.size(), entry.checksum};
        parts.insert(parts.end(), {std::as_bytes(std::span(&records[i], 1)), entry.data});
    }
    write_atomically(path_, parts);
}

}  // namespace vinostream
