#include "core/json.hpp"

#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>
#include <type_traits>

#include "vinostream/errors.hpp"

namespace vinostream {
namespace {

// Printing a value recurses, so a file must not nest without bound.
constexpr int kMaxDepth = 64;

const nlohmann::json& value_of(const void* node) {
    static const nlohmann::json absent;
    return node ? *static_cast<const nlohmann::json*>(node) : absent;
}

bool nests_deeper_than(const nlohmann::json& value, int depth) {
    if (!value.is_structured()) return false;
    if (depth == 0) return true;
    for (const auto& child : value)
        if (nests_deeper_than(child, depth - 1)) return true;
    return false;
}

}  // namespace

struct Json::Document {
    std::filesystem::path file;
    nlohmann::json root;
};

Json::Json(std::shared_ptr<const Document> document, const void* node, std::string name)
    : document_(std::move(document)), node_(node), name_(std::move(name)) {}

Json Json::load(const std::filesystem::path& file) {
    std::error_code ignored;
    if (!std::filesystem::is_regular_file(file, ignored)) throw ModelError(file, "the file is missing");
    std::ifstream stream(file, std::ios::binary);
    if (!stream) throw ModelError(file, "the file cannot be read");
    std::ostringstream text;
    text << stream.rdbuf();
    return parse(text.view(), file);
}

Json Json::load_if_present(const std::filesystem::path& file) {
    std::error_code ignored;
    return std::filesystem::exists(file, ignored) ? load(file) : parse("{}", file);
}

Json Json::parse(std::string_view text, const std::filesystem::path& origin) {
    auto document = std::make_shared<Document>();
    document->file = origin;
    try {
        document->root = nlohmann::json::parse(text);
    } catch (const nlohmann::json::parse_error& error) {
        // The parser's own message quotes the input, which need not be text.
        throw ModelError(origin, "not valid JSON at byte " + std::to_string(error.byte));
    } catch (const nlohmann::json::out_of_range&) {
        throw ModelError(origin, "not valid JSON: a number is out of range");
    }
    if (nests_deeper_than(document->root, kMaxDepth)) throw ModelError(origin, "the JSON is nested too deeply");
    return {document, &document->root, ""};
}

Json Json::with_defaults(std::string_view defaults) const {
    if (present() && !is_object()) fail("must be an object");
    auto document = std::make_shared<Document>(Document{file(), nlohmann::json::parse(defaults)});
    if (present()) document->root.update(value_of(node_));
    return {document, &document->root, name_};
}

Json Json::operator[](std::string_view key) const {
    if (present() && !is_object()) fail("must be an object");
    const auto& object = value_of(node_);
    const auto found = object.find(key);
    return {document_, found == object.end() ? nullptr : &*found,
            (name_.empty() ? name_ : name_ + ".") + std::string(key)};
}

bool Json::present() const {
    return !value_of(node_).is_null();
}

bool Json::is_array() const {
    return value_of(node_).is_array();
}

bool Json::is_object() const {
    return value_of(node_).is_object();
}

bool Json::is_string() const {
    return value_of(node_).is_string();
}

template <class T>
T Json::as() const {
    const auto& value = value_of(node_);
    const auto require = [&](bool holds, const std::string& kind) {
        if (!holds) fail(present() ? "must be " + kind + ", not " + dump() : "is missing");
    };
    if constexpr (std::is_same_v<T, bool>)
        require(value.is_boolean(), "true or false");
    else if constexpr (std::is_same_v<T, std::string>)
        require(value.is_string(), "a string");
    else if constexpr (std::is_floating_point_v<T>)
        require(value.is_number(), "a number");
    else if constexpr (std::is_unsigned_v<T>)
        require(value.is_number_unsigned(), "a whole number of 0 or more");
    else
        require(value.is_number_integer(), "a whole number");
    return value.get<T>();
}

template bool Json::as() const;
template std::int64_t Json::as() const;
template std::size_t Json::as() const;
template float Json::as() const;
template double Json::as() const;
template std::string Json::as() const;

std::size_t Json::dimension(std::size_t limit) const {
    const auto size = as<std::size_t>();
    if (size == 0 || size > limit) fail("must be between 1 and " + std::to_string(limit) + ", not " + dump());
    return size;
}

std::vector<Json> Json::elements() const {
    if (present() && !is_array()) fail("must be a list");
    std::vector<Json> result;
    for (const auto& element : value_of(node_))
        result.push_back({document_, &element, name_ + "[" + std::to_string(result.size()) + "]"});
    return result;
}

std::vector<std::pair<std::string, Json>> Json::fields() const {
    if (present() && !is_object()) fail("must be an object");
    std::vector<std::pair<std::string, Json>> result;
    for (const auto& field : value_of(node_).items()) result.emplace_back(field.key(), (*this)[field.key()]);
    return result;
}

std::string Json::dump() const {
    return value_of(node_).dump();
}

const std::filesystem::path& Json::file() const {
    return document_->file;
}

void Json::fail(const std::string& problem) const {
    throw ModelError(file(), (name_.empty() ? "the content" : name_) + " " + problem);
}

}  // namespace vinostream
