#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace vinostream {

/// A read-only value in one of a model's JSON files. Whatever is missing or of the wrong type becomes a `ModelError`
/// that names the file and the field. It also keeps the parser's large header out of every other file.
class Json {
public:
    static Json load(const std::filesystem::path& file);
    /// An empty object if there is no such file.
    static Json load_if_present(const std::filesystem::path& file);
    static Json parse(std::string_view text, const std::filesystem::path& origin);

    /// This object, with those fields of the JSON text `defaults` that it lacks. A field that is null stays so.
    Json with_defaults(std::string_view defaults) const;

    /// Absent and null are the same here. Fields of an absent object are absent.
    Json operator[](std::string_view key) const;
    bool present() const;
    bool is_array() const;
    bool is_object() const;
    bool is_string() const;

    /// For bool, std::int64_t, std::size_t, float, double and std::string.
    template <class T>
    T as() const;
    template <class T>
    T value_or(T fallback) const {
        return present() ? as<T>() : std::move(fallback);
    }
    /// The elements of an array. A single value counts as a list of one, an absent one as empty.
    template <class T>
    std::vector<T> as_list() const {
        if (present() && !is_array()) return {as<T>()};
        std::vector<T> values;
        for (const Json& element : elements()) values.push_back(element.as<T>());
        return values;
    }
    /// A size between 1 and `limit`, which keeps a damaged file from overflowing the arithmetic on it.
    std::size_t dimension(std::size_t limit = std::size_t{1} << 24) const;

    /// Both are empty for an absent value.
    std::vector<Json> elements() const;
    std::vector<std::pair<std::string, Json>> fields() const;

    std::string dump() const;
    const std::filesystem::path& file() const;
    /// Throws a `ModelError` of the form "file: field <problem>".
    [[noreturn]] void fail(const std::string& problem) const;

private:
    struct Document;
    Json(std::shared_ptr<const Document> document, const void* node, std::string name);

    std::shared_ptr<const Document> document_;
    const void* node_;
    std::string name_;
};

}  // namespace vinostream
