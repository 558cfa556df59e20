#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "media/tiling.hpp"

namespace vinostream {

/// Each tile is pixels until a request first reaches it, and from then on embeddings. Only the engine's thread
/// looks at either.
class Picture {
public:
    std::uint64_t store;
    std::uint64_t fingerprint;
    Tiles tiles;
    std::vector<std::vector<float>> embeddings;
};

/// Knows a picture again by its pixels, so that a client which sends its whole chat each turn has it encoded once.
class PictureStore {
public:
    explicit PictureStore(const Tiling& tiling);

    std::shared_ptr<Picture> get(const Image& image);
    /// Throws `std::invalid_argument` for a picture that another store made.
    void require_own(const Picture& picture) const;

private:
    std::shared_ptr<Picture> find(std::uint64_t fingerprint);
    std::shared_ptr<Picture> keep(std::shared_ptr<Picture> picture);

    const Tiling tiling_;
    const std::uint64_t key_;
    std::mutex mutex_;
    std::unordered_map<std::uint64_t, std::weak_ptr<Picture>> known_;
    std::deque<std::shared_ptr<Picture>> recent_;
};

}  // namespace vinostream
