#pragma once

#include <cstdint>
#include <stdexcept>
#include <string_view>
#include <vector>

// The wire format of Protocol Buffers. A message that is damaged or ends too soon throws `std::out_of_range`.
namespace vinostream::protobuf {

/// A field of a message: an integer, or else bytes.
struct WireField {
    std::uint64_t number;
    std::uint64_t integer = 0;
    std::string_view bytes;
    bool is_integer = false;
};

inline std::string_view take_bytes(std::string_view& message, std::uint64_t size) {
    const std::string_view bytes = message.substr(0, size);
    message = message.substr(size);
    return bytes;
}

inline std::uint64_t take_varint(std::string_view& message) {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        const char byte = take_bytes(message, 1)[0];
        value |= static_cast<std::uint64_t>(byte & 0x7F) << shift;
        if (!(byte & 0x80)) break;
    }
    return value;
}

template <class Visit>
void for_each_field(std::string_view message, Visit visit) {
    enum WireType { kVarint = 0, kFixed64 = 1, kSized = 2, kFixed32 = 5 };
    while (!message.empty()) {
        const std::uint64_t key = take_varint(message), type = key & 7;
        if (type == kVarint)
            visit(WireField{key >> 3, take_varint(message), {}, true});
        else if (type == kSized)
            visit(WireField{key >> 3, 0, take_bytes(message, take_varint(message))});
        else if (type == kFixed64 || type == kFixed32)
            visit(WireField{key >> 3, 0, take_bytes(message, type == kFixed64 ? 8 : 4)});
        else
            throw std::out_of_range("wire type");
    }
}

/// A repeated field may be packed.
inline void append_integers(WireField field, std::vector<std::uint64_t>& list) {
    if (field.is_integer) list.push_back(field.integer);
    while (!field.bytes.empty()) list.push_back(take_varint(field.bytes));
}

}  // namespace vinostream::protobuf
