#include "weights/onnx.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "core/protobuf.hpp"
#include "kernels/kernels.hpp"
#include "platform/file.hpp"
#include "vinostream/errors.hpp"

namespace vinostream {

using protobuf::append_integers, protobuf::for_each_field, protobuf::WireField;

// The fields' numbers are those of onnx.proto.

OnnxFile::OnnxFile(std::filesystem::path path) : path_(std::move(path)), mapping_(File(path_).map()) {
    enum { kGraph = 7, kNode = 1, kInitializer = 5 };
    try {
        for_each_field({mapping_.data<char>(), mapping_.size()}, [&](const WireField& of_model) {
            if (of_model.number != kGraph) return;
            for_each_field(of_model.bytes, [&](const WireField& field) {
                if (field.number == kNode) add_node(field.bytes);
                if (field.number == kInitializer) add_initializer(field.bytes);
            });
        });
    } catch (const std::out_of_range&) {
        nodes_.clear();
    }
    if (nodes_.empty()) fail("is not an ONNX model, or is cut short");
}

void OnnxFile::add_node(std::string_view message) {
    enum { kInput = 1, kOutput = 2, kNodeName = 3, kType = 4, kAttribute = 5, kName = 1, kIntegers = 8 };
    Node& node = nodes_.emplace_back();
    for_each_field(message, [&](const WireField& field) {
        if (field.number == kInput) node.inputs.push_back(field.bytes);
        if (field.number == kOutput) node.outputs.push_back(field.bytes);
        if (field.number == kNodeName) node.name = field.bytes;
        if (field.number == kType) node.type = field.bytes;
        if (field.number != kAttribute) return;
        std::string_view name;
        std::vector<std::uint64_t> list;
        for_each_field(field.bytes, [&](const WireField& part) {
            if (part.number == kName) name = part.bytes;
            if (part.number == kIntegers) append_integers(part, list);
        });
        if (!list.empty()) node.lists[name] = std::move(list);
    });
    if (node.outputs.empty()) throw std::out_of_range("outputs");
}

void OnnxFile::add_initializer(std::string_view message) {
    enum { kShape = 1, kType = 2, kFloats = 4, kName = 8, kRawData = 9, kF32 = 1 };
    Initializer initializer;
    std::string_view name;
    bool is_f32 = false;
    for_each_field(message, [&](const WireField& field) {
        if (field.number == kShape) append_integers(field, initializer.shape);
        if (field.number == kType) is_f32 = field.integer == kF32;
        if (field.number == kName) name = field.bytes;
        if (field.number == kFloats || field.number == kRawData) initializer.bytes = field.bytes;
    });
    if (is_f32) initializers_[name] = std::move(initializer);
}

std::size_t OnnxFile::Node::attribute(std::string_view name, std::size_t fallback) const {
    const auto list = lists.find(name);
    return list == lists.end() ? fallback : list->second[0];
}

const OnnxFile::Node* OnnxFile::consumer(std::string_view value, std::string_view type) const {
    const auto found = std::ranges::find_if(
        nodes_, [&](const Node& node) { return node.type == type && std::ranges::count(node.inputs, value) > 0; });
    return found == nodes_.end() ? nullptr : &*found;
}

const OnnxFile::Node* OnnxFile::producer(std::string_view value) const {
    const auto found = std::ranges::find(nodes_, value, [](const Node& node) { return node.outputs[0]; });
    return found == nodes_.end() ? nullptr : &*found;
}

const OnnxFile::Node& OnnxFile::node(std::string_view name, std::size_t inputs) const {
    const auto found = std::ranges::find(nodes_, name, &Node::name);
    if (found == nodes_.end() || found->inputs.size() < inputs) fail("it lacks the node " + std::string(name));
    return *found;
}

OnnxFile::Array OnnxFile::read(std::string_view name, const std::vector<std::size_t>& shape) {
    const std::string tensor = "the tensor " + std::string(name);
    const auto found = initializers_.find(name);
    if (found == initializers_.end()) fail(tensor + " is missing, or is not f32");
    Initializer& stored = found->second;
    double bytes = sizeof(float);
    for (const std::uint64_t size : stored.shape) bytes *= static_cast<double>(size);
    if (!std::ranges::equal(shape, stored.shape, [](auto wanted, auto size) { return !wanted || wanted == size; }))
        fail(tensor + " has an unexpected shape");
    if (bytes == 0 || bytes != static_cast<double>(stored.bytes.size())) fail(tensor + " lacks its data");

    stored.was_read = true;
    Array array{{stored.shape.begin(), stored.shape.end()}, std::vector<float>(stored.bytes.size() / sizeof(float))};
    std::memcpy(array.values.data(), stored.bytes.data(), stored.bytes.size());
    if (!kernels::active().all_finite(array.values.data(), array.values.size()))
        fail(tensor + " holds NaN or infinity");
    return array;
}

std::string_view OnnxFile::unread() const {
    for (const auto& [name, initializer] : initializers_)
        if (!initializer.was_read && !initializer.shape.empty()) return name;
    return {};
}

void OnnxFile::fail(const std::string& cause) const {
    throw ModelError(path_, cause);
}

}  // namespace vinostream
