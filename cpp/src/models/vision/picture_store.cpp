#include "models/vision/picture_store.hpp"

#include <algorithm>
#include <cstring>
#include <random>
#include <stdexcept>

namespace vinostream {
namespace {

constexpr std::size_t kRecentPictures = 16;
constexpr std::uint64_t kPrime = (std::uint64_t{1} << 61) - 1;

std::uint64_t random_key() {
    std::random_device device;
    return std::uniform_int_distribution<std::uint64_t>(2, kPrime - 1)(device);
}

/// The pixels as a polynomial, evaluated at a secret point. Unlike a fixed hash, it lets no client of a server make
/// a picture that passes for someone else's.
std::uint64_t fingerprint_of(const Image& image, std::uint64_t key) {
    constexpr std::size_t kWordBytes = 7;
    std::uint64_t sum = image.height << 32 | image.width;
    for (std::size_t i = 0; i < image.rgb.size(); i += kWordBytes) {
        std::uint64_t word = 0;
        std::memcpy(&word, &image.rgb[i], std::min(kWordBytes, image.rgb.size() - i));
        const __uint128_t product = static_cast<__uint128_t>(sum) * key + word;
        sum = (static_cast<std::uint64_t>(product) & kPrime) + static_cast<std::uint64_t>(product >> 61);
        sum = (sum & kPrime) + (sum >> 61);
    }
    return sum;
}

}  // namespace

PictureStore::PictureStore(const Tiling& tiling) : tiling_(tiling), key_(random_key()) {}

std::shared_ptr<Picture> PictureStore::get(const Image& image) {
    check_image(image);
    const std::uint64_t fingerprint = fingerprint_of(image, key_);
    std::shared_ptr<Picture> picture = find(fingerprint);
    if (!picture) {
        picture = std::make_shared<Picture>(Picture{key_, fingerprint, tiling_.cut(image), {}});
        picture->embeddings.resize(picture->tiles.images.size());
    }
    return keep(std::move(picture));
}

void PictureStore::require_own(const Picture& picture) const {
    if (picture.store != key_)
        throw std::invalid_argument("a picture was prepared by another pipeline: give its pixels again");
}

std::shared_ptr<Picture> PictureStore::find(std::uint64_t fingerprint) {
    const std::lock_guard lock(mutex_);
    const auto found = known_.find(fingerprint);
    return found == known_.end() ? nullptr : found->second.lock();
}

std::shared_ptr<Picture> PictureStore::keep(std::shared_ptr<Picture> picture) {
    const std::lock_guard lock(mutex_);
    std::weak_ptr<Picture>& entry = known_[picture->fingerprint];
    if (auto earlier = entry.lock()) picture = std::move(earlier);  // another thread may have cut it meanwhile
    entry = picture;

    std::erase(recent_, picture);
    recent_.push_front(picture);
    if (recent_.size() > kRecentPictures) recent_.pop_back();
    std::erase_if(known_, [](const auto& known) { return known.second.expired(); });
    return picture;
}

}  // namespace vinostream
