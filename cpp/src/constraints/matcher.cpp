#include "constraints/matcher.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <stdexcept>

#include "constraints/llguidance.hpp"
#include "text/markup.hpp"
#include "text/utf8.hpp"
#include "vinostream/errors.hpp"

namespace vinostream {
namespace {

constexpr std::size_t kMostForcedTokens = 4096;
/// Room for the widest object or union that a `Schema` may have. An optional property takes four.
constexpr std::size_t kMostItemsInRow = 16'384;

std::size_t tokenize_for_llguidance(const void* trie, const char* bytes, std::size_t size, std::uint32_t* out,
                                    std::size_t capacity) noexcept {
    const std::vector<Token> tokens = static_cast<const TokenTrie*>(trie)->encode({bytes, size});
    std::copy_n(tokens.begin(), std::min(capacity, tokens.size()), out);
    return tokens.size();
}

/// Its messages may quote a whole grammar.
std::string cause_of_failure(void* matcher) {
    constexpr std::size_t kLongest = 400;
    const char* error = llg::api().matcher_get_error(matcher);
    std::string_view cause = error ? error : "llguidance gave no cause";
    if (cause.starts_with("NoExtensionBias")) return "no text can match it";
    if (cause.starts_with("panic") || cause.starts_with("fuel exhausted") || cause.find("items; max is") != cause.npos)
        return "it is over llguidance's limits for the size of a grammar";
    for (const char* detail : {"\n<state>", "\n<non-verbose/>"}) cause = cause.substr(0, cause.find(detail));
    return utf8::repair(cause.substr(0, std::min(kLongest, cause.find_last_not_of('\n') + 1)));
}

}  // namespace

TokenTrie::TokenTrie(Tokenizer text_tokenizer, std::size_t size)
    : tokenizer(std::move(text_tokenizer)), vocabulary(size) {
    // To llguidance, a token that starts with 0xFF is special. It gets an end token of its own, after the model's
    // tokens, since ours differ by request.
    std::string bytes;
    std::vector<std::uint32_t> sizes;
    const auto add = [&](std::string_view text) {
        bytes += text;
        sizes.push_back(text.size());
    };
    for (Token token = 0; std::cmp_less(token, vocabulary); ++token) {
        const std::string_view text = tokenizer.token_bytes(token);
        if (tokenizer.is_special(token)) {
            add("\xFF" + std::string(text));
        } else {
            add(text.starts_with('\xFF') ? "" : text);
            if (sizes.back() == 1) byte_tokens_[static_cast<unsigned char>(text[0])] = token;
        }
    }
    add("\xFF<end>");

    const llg::TokenizerInit init{.vocabulary = static_cast<std::uint32_t>(sizes.size()),
                                  .end_token = static_cast<std::uint32_t>(vocabulary),
                                  .token_sizes = sizes.data(),
                                  .token_bytes = bytes.data(),
                                  .tokenize = tokenize_for_llguidance,
                                  .user_data = this};
    std::array<char, 400> error{};
    void* trie = llg::api().new_tokenizer(&init, error.data(), error.size());
    if (!trie) throw Error("llguidance cannot use this tokenizer: " + utf8::repair(error.data()));
    trie_.reset(trie, llg::api().free_tokenizer);
}

std::vector<Token> TokenTrie::encode(std::string_view text) const {
    // A tokenizer may put a space before a text, so the second try starts with a character that merges with nothing.
    for (const std::string start : {"", "\x02"}) {
        if (!utf8::is_valid(text)) break;
        std::vector<Token> tokens = tokenizer.encode_escaped(start + tokenizer.escape(text, false));
        const std::size_t skipped = start.empty() ? 0 : tokenizer.encode_escaped(start).size();
        tokens.erase(tokens.begin(), tokens.begin() + static_cast<std::ptrdiff_t>(std::min(skipped, tokens.size())));
        std::string decoded;
        for (const Token token : tokens)
            if (std::cmp_less(token, vocabulary) && !tokenizer.is_special(token))
                decoded += tokenizer.token_bytes(token);
        if (decoded == text) return tokens;
    }
    return spell(text).value_or(std::vector<Token>());  // text that the normaliser would change
}

std::optional<std::vector<Token>> TokenTrie::spell(std::string_view bytes) const {
    std::vector<Token> tokens;
    while (!bytes.empty()) {
        if (bytes[0] == markup::kTokenStart) {
            tokens.push_back(markup::take_token(bytes));
            continue;
        }
        const std::optional<Token> token = byte_tokens_[static_cast<unsigned char>(bytes[0])];
        if (!token) return std::nullopt;
        tokens.push_back(*token);
        bytes.remove_prefix(1);
    }
    return tokens;
}

Matcher::Matcher(std::shared_ptr<const TokenTrie> trie, const std::string& grammar) : trie_(std::move(trie)) {
    const llg::Api& api = llg::api();
    llg::ConstraintInit init{};
    api.constraint_init_set_defaults(&init, trie_->trie_.get());
    init.buffer_log_level = init.stderr_log_level = 0;
    init.verbose_errors = false;
    init.most_items_in_row = kMostItemsInRow;
    void* matcher = api.new_matcher(&init, "lark", grammar.c_str());
    matcher_.reset(matcher, api.free_matcher);
    if (api.matcher_get_error(matcher)) throw std::invalid_argument(cause_of_failure(matcher));
}

void Matcher::check(int status) const {
    if (status < 0)
        throw std::invalid_argument("the constraint cannot be followed: " + cause_of_failure(matcher_.get()));
}

bool Matcher::admits(std::span<const Token> tokens) const {
    const std::vector<std::uint32_t> ids(tokens.begin(), tokens.end());
    const int valid = llg::api().matcher_validate_tokens(matcher_.get(), ids.data(), ids.size());
    check(valid);
    return std::cmp_equal(valid, ids.size());
}

void Matcher::consume(std::span<const Token> tokens) {
    const std::vector<std::uint32_t> ids(tokens.begin(), tokens.end());
    if (!ids.empty()) check(llg::api().matcher_consume_tokens(matcher_.get(), ids.data(), ids.size()));
}

void Matcher::advance(std::span<const Token> tokens) {
    if (!forced_.empty()) {
        forced_.erase(forced_.begin());
        return;
    }
    const llg::Api& api = llg::api();
    if (matcher_.use_count() > 1) matcher_.reset(api.clone_matcher(matcher_.get()), api.free_matcher);
    void* matcher = matcher_.get();
    consume(tokens);
    if (!api.matcher_is_stopped(matcher)) {
        std::vector<std::uint32_t> ids(kMostForcedTokens + 1);
        const int count = api.matcher_compute_ff_tokens(matcher, ids.data(), ids.size());
        check(count);
        if (std::cmp_greater(count, kMostForcedTokens))
            throw std::invalid_argument("the constraint forces more tokens in a row than the limit of " +
                                        std::to_string(kMostForcedTokens));
        forced_.assign(ids.begin(), ids.begin() + count);
        consume(forced_);
    }
    mask_.assign(api.matcher_get_mask_byte_size(matcher) / sizeof mask_[0], 0);
    must_end_ = api.matcher_is_stopped(matcher);
    may_end_ = must_end_ || api.matcher_is_accepting(matcher);
    if (!must_end_) check(api.matcher_compute_mask_into(matcher, mask_.data(), mask_.size() * sizeof mask_[0]));
    mask_[trie_->vocabulary / 32] &= ~(1U << trie_->vocabulary % 32);
    must_end_ = may_end_ && std::ranges::all_of(mask_, std::logical_not());
}

bool Matcher::allows(Token token) const {
    return forced_.empty() ? (mask_[token / 32] >> token % 32 & 1) != 0 : token == forced_[0];
}

void Matcher::add_allowed(std::span<std::uint32_t> mask) const {
    if (forced_.empty())
        for (std::size_t word = 0; word < mask.size(); ++word) mask[word] |= mask_[word];
    else
        mask[forced_[0] / 32] |= 1U << forced_[0] % 32;
}

std::vector<Token> Matcher::draft() const {
    std::vector<Token> tokens = forced_;
    if (must_end_ && !tokens.empty()) tokens.pop_back();  // nothing is picked after the last
    if (const std::optional<Token> next = guess()) tokens.push_back(*next);
    return tokens;
}

/// The last of some forced text is not forced as a token if a longer one could take it in, as ` "$` takes in ` "`. That
/// happens before every string in JSON, and the model rarely wants the longer one.
std::optional<Token> Matcher::guess() const {
    constexpr std::size_t kMostCandidates = 1024;
    const auto bytes_of = [&](Token token) { return trie_->tokenizer.token_bytes(token); };
    std::vector<Token> allowed;
    for (std::size_t word = 0; word < mask_.size() && allowed.size() <= kMostCandidates; ++word)
        for (std::uint32_t bits = mask_[word]; bits; bits &= bits - 1)
            allowed.push_back(static_cast<Token>(word * 32 + std::countr_zero(bits)));
    if (may_end_ || allowed.empty() || allowed.size() > kMostCandidates) return std::nullopt;

    // The forced text ends where two tokens part. If none do, the shortest is the safest.
    std::ranges::stable_sort(allowed, {}, [&](Token token) { return bytes_of(token).size(); });
    const std::string_view longest = bytes_of(allowed.back());
    std::size_t common = SIZE_MAX;
    for (const Token token : allowed)
        if (const std::string_view bytes = bytes_of(token); !longest.starts_with(bytes))
            common = std::min<std::size_t>(common, std::ranges::mismatch(bytes, longest).in1 - bytes.begin());
    if (common == SIZE_MAX) return allowed[0];
    const auto found = std::ranges::find(allowed, longest.substr(0, common), bytes_of);
    return found == allowed.end() ? std::nullopt : std::optional(*found);
}

}  // namespace vinostream
