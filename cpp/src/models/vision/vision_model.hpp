#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "decoding/model.hpp"
#include "vinostream/image.hpp"

namespace vinostream {

/// A language model that also sees. Any thread may call these members; none of them runs a network.
class VisionModel : public Model {
public:
    /// The same pixels give the same picture, if that is still held or was used of late.
    virtual std::shared_ptr<Picture> prepare(const Image& image) const = 0;
    /// What takes the place of the picture's mark in a prompt.
    virtual std::string spell(const Picture& picture) const = 0;
    /// For a prompt that spells these pictures, in this order.
    virtual std::shared_ptr<Conditioning> condition(std::span<const Token> prompt, const Pictures& pictures) const = 0;
    /// How many tiles have gone through the vision tower so far.
    virtual std::size_t encoded_tiles() const = 0;
};

}  // namespace vinostream
