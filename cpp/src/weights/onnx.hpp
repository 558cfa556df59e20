#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "platform/memory.hpp"

namespace vinostream {

/// The nodes and the weights of an ONNX file. Every failure is a `ModelError`.
///
/// OpenVINO's reader needs seconds for the 6,400 nodes of a voice, and this one milliseconds.
class OnnxFile {
public:
    struct Node {
        std::string_view name, type;
        std::vector<std::string_view> inputs, outputs;
        /// The attributes that are lists of integers.
        std::map<std::string_view, std::vector<std::uint64_t>> lists;

        /// The first element of such a list.
        std::size_t attribute(std::string_view name, std::size_t fallback) const;
    };
    struct Array {
        std::vector<std::size_t> shape;
        std::vector<float> values;
    };

    explicit OnnxFile(std::filesystem::path path);

    const std::filesystem::path& path() const { return path_; }
    const std::vector<Node>& nodes() const { return nodes_; }
    /// The first node of this type to take that value, and the node that makes it. Null if there is none.
    const Node* consumer(std::string_view value, std::string_view type) const;
    const Node* producer(std::string_view value) const;
    /// The node of this name, which must have at least so many inputs.
    const Node& node(std::string_view name, std::size_t inputs) const;

    /// These three are about initializers of f32. A 0 in `shape` stands for any size.
    bool has(std::string_view name) const { return initializers_.contains(name); }
    Array read(std::string_view name, const std::vector<std::size_t>& shape);
    /// One that nobody has read, or nothing.
    std::string_view unread() const;

    [[noreturn]] void fail(const std::string& cause) const;

private:
    struct Initializer {
        std::vector<std::uint64_t> shape;
        std::string_view bytes;
        bool was_read = false;
    };

    void add_node(std::string_view message);
    void add_initializer(std::string_view message);

    std::filesystem::path path_;
    Memory mapping_;
    std::vector<Node> nodes_;
    std::map<std::string_view, Initializer> initializers_;
};

}  // namespace vinostream
