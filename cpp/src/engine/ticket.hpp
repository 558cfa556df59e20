#pragma once

#include <memory>
#include <vector>

#include "decoding/limits.hpp"
#include "decoding/request_spec.hpp"
#include "stream/channel.hpp"

namespace vinostream {

/// A request that was found sound, on its way from its caller's thread to the engine's.
struct Ticket {
    RequestSpec spec;
    std::shared_ptr<Channel> channel;
    /// How many tokens each sequence has room to generate.
    std::size_t room = 0;
    std::vector<std::size_t> early_layers;
    /// As in `ModelInfo`, but never 0.
    std::size_t long_above = SIZE_MAX;
};

/// Throws `std::invalid_argument` for a request that makes no sense on this model.
void validate_request(const RequestSpec& spec, const ModelInfo& model, const Limits& limits);

/// Validates a request. If it can never fit, its channel has ended as IGNORED.
Ticket make_ticket(RequestSpec spec, const ModelInfo& model, const Limits& limits, const Tokenizer& tokenizer);

}  // namespace vinostream
