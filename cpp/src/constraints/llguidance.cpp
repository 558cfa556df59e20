#include "constraints/llguidance.hpp"

#include <string>

#include "platform/library.hpp"
#include "vinostream/errors.hpp"

namespace vinostream::llg {
namespace {

Api load() {
    Library library;
    if (!library.find<void()>("llg_new_matcher") && !library.load("libllguidance.so"))
        throw Error("constraints and tools need the library of llguidance: " + Library::last_error());
    const auto find = [&]<class Function>(Function*& function, const std::string& name) {
        function = library.find<Function>("llg_" + name);
        if (!function) throw Error("llguidance is too old: it has no llg_" + name);
    };
    Api api{};
    find(api.new_tokenizer, "new_tokenizer");
    find(api.free_tokenizer, "free_tokenizer");
    find(api.constraint_init_set_defaults, "constraint_init_set_defaults");
    find(api.new_matcher, "new_matcher");
    find(api.clone_matcher, "clone_matcher");
    find(api.free_matcher, "free_matcher");
    find(api.matcher_get_error, "matcher_get_error");
    find(api.matcher_consume_tokens, "matcher_consume_tokens");
    find(api.matcher_validate_tokens, "matcher_validate_tokens");
    find(api.matcher_compute_ff_tokens, "matcher_compute_ff_tokens");
    find(api.matcher_compute_mask_into, "matcher_compute_mask_into");
    find(api.matcher_get_mask_byte_size, "matcher_get_mask_byte_size");
    find(api.matcher_is_accepting, "matcher_is_accepting");
    find(api.matcher_is_stopped, "matcher_is_stopped");
    return api;
}

}  // namespace

const Api& api() {
    static const Api loaded = load();
    return loaded;
}

}  // namespace vinostream::llg
