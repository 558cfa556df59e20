#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "platform/memory.hpp"
#include "weights/checkpoint.hpp"

namespace vinostream {

/// Holds a model's packed weights, and keeps them in a file that later loads map and share. Whatever is wrong with
/// that file or its folder only costs the time to pack them again.
class WeightCache {
public:
    /// Keeps nothing on disk.
    explicit WeightCache(std::size_t threads) : threads_(threads) {}
    /// `variant` tells apart the packings of one checkpoint.
    WeightCache(std::size_t threads, const Checkpoint& checkpoint, const std::string& variant);
    /// A cache with a file of its own, for a part of the model that comes and goes.
    WeightCache part(const std::string& name) const;
    /// Whether it should have a file, and has none yet.
    bool lacks_file() const { return !path_.empty() && file_.size() == 0; }

    /// The bytes under `name`: from the file if it has them intact, and otherwise as `pack` writes them.
    const std::byte* get(const std::string& name, std::size_t bytes, const std::function<void(std::byte*)>& pack);
    /// Replaces the file, if anything had to be packed, and keeps its folder in order.
    void save();

private:
    struct Entry {
        std::span<const std::byte> data;
        std::uint64_t checksum;
    };

    void open();
    void write();
    std::byte* allocate(std::size_t bytes);

    std::size_t threads_;
    std::filesystem::path path_, source_;
    std::shared_ptr<const void> hold_;
    Memory file_;
    std::map<std::uint64_t, Entry> stored_;
    std::map<std::uint64_t, Entry> used_;
    std::vector<std::uint64_t> order_;
    bool changed_ = false;
    std::vector<Memory> arenas_;
    std::size_t arena_used_ = 0;
};

}  // namespace vinostream
