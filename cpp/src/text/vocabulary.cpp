#include "text/vocabulary.hpp"

#include <utility>

namespace vinostream {
namespace {

std::uint32_t hash_of(std::string_view name) {
    return static_cast<std::uint32_t>(std::hash<std::string_view>()(name));
}

}  // namespace

void TokenStrings::set(Token token, std::string_view text) {
    if (std::cmp_greater_equal(token, ranges_.size())) ranges_.resize(token + 1);
    ranges_[token] = {static_cast<std::uint32_t>(characters_.size()), static_cast<std::uint32_t>(text.size())};
    characters_ += text;
}

std::string_view TokenStrings::operator[](Token token) const {
    if (token < 0 || std::cmp_greater_equal(token, ranges_.size())) return {};
    return {characters_.data() + ranges_[token].offset, ranges_[token].size};
}

void Vocabulary::add(Token token, std::string_view name) {
    if (2 * ++used_slots_ > slots_.size()) grow();
    names_.set(token, name);
    const std::uint32_t hash = hash_of(name);
    slots_[locate(name, hash)] = {hash, static_cast<std::int32_t>(token)};
}

std::optional<Token> Vocabulary::find(std::string_view name) const {
    const Token token = slots_[locate(name, hash_of(name))].token;
    return token < 0 ? std::nullopt : std::optional(token);
}

std::size_t Vocabulary::locate(std::string_view name, std::uint32_t hash) const {
    const std::size_t mask = slots_.size() - 1;
    for (std::size_t i = hash & mask;; i = (i + 1) & mask) {
        const Slot slot = slots_[i];
        if (slot.token < 0 || (slot.hash == hash && names_[slot.token] == name)) return i;
    }
}

void Vocabulary::grow() {
    for (const Slot slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size())))
        if (slot.token >= 0) slots_[locate(names_[slot.token], slot.hash)] = slot;
}

}  // namespace vinostream
