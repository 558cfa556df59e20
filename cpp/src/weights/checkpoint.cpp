#include "weights/checkpoint.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <set>

#include "core/json.hpp"
#include "kernels/kernels.hpp"
#include "vinostream/errors.hpp"

namespace vinostream {
namespace {

constexpr std::size_t kMaxHeaderBytes = 100'000'000;  // as the format sets it

std::size_t bytes_of(Tensor::Type type) {
    return type == Tensor::Type::F32 ? 4 : 2;
}

void read_run(const Tensor& tensor, std::size_t first, std::size_t count, float* out) {
    const std::size_t offset = tensor.offset + first * bytes_of(tensor.type);
    if (tensor.source) {
        tensor.source(offset / sizeof(float), count, out);
    } else if (tensor.type == Tensor::Type::F32) {
        tensor.file->read(offset, count * sizeof(float), out);
    } else {
        // Into the second half of `out`, from where widening overwrites only what it has read.
        auto* narrow = reinterpret_cast<std::uint16_t*>(out) + count;
        tensor.file->read(offset, count * sizeof(std::uint16_t), narrow);
        const kernels::Kernels& kernels = kernels::active();
        (tensor.type == Tensor::Type::F16 ? kernels.widen_halves : kernels.widen_bfloats)(narrow, count, out);
    }
    if (!kernels::active().all_finite(out, count))
        throw ModelError(tensor.file->path(), tensor.name + " holds values that are not finite");
}

}  // namespace

std::string shape_text(const std::vector<std::size_t>& shape) {
    std::string text;
    for (const std::size_t size : shape) text += (text.empty() ? "" : ", ") + std::to_string(size);
    return "[" + text + "]";
}

void Tensor::read(std::size_t first, std::size_t count, float* out) const {
    read_run(*this, first, count, out);
}

Tensor Tensor::slice(std::size_t first_row, std::size_t count) const {
    Tensor part = *this;
    part.offset += first_row * row_stride * bytes_of(type);
    part.rows = count;
    return part;
}

Tensor Tensor::transposed() const {
    Tensor other = *this;
    std::swap(other.rows, other.columns);
    std::swap(other.row_stride, other.column_stride);
    return other;
}

void Tensor::read_rows(std::size_t first, std::size_t count, float* out) const {
    if (column_stride == 1 && row_stride == columns) return read_run(*this, first * columns, count * columns, out);
    if (column_stride == 1) {
        for (std::size_t row = 0; row < count; ++row)
            read_run(*this, (first + row) * row_stride, columns, out + row * columns);
        return;
    }
    std::vector<float> run(count);
    for (std::size_t column = 0; column < columns; ++column) {
        read_run(*this, column * column_stride + first, count, run.data());
        for (std::size_t row = 0; row < count; ++row) out[row * columns + column] = run[row];
    }
}

std::vector<float> Tensor::values() const {
    std::vector<float> all(rows * columns);
    read_rows(0, rows, all.data());
    return all;
}

void Tensor::read_ahead() const {
    // A model with a larger table takes so long for a token that one read adds little.
    constexpr std::size_t kMostBytes = 1 << 30;
    const std::size_t bytes = rows * columns * bytes_of(type);
    if (!source && bytes <= kMostBytes) file->read_ahead(offset, bytes);
}

Dense Dense::slice(std::size_t first_row, std::size_t count) const {
    if (bias.empty()) return {weight.slice(first_row, count), {}};
    return {weight.slice(first_row, count), {bias.data() + first_row, bias.data() + first_row + count}};
}

std::vector<float> joined_bias(const std::vector<Dense>& parts) {
    if (std::ranges::all_of(parts, [](const Dense& part) { return part.bias.empty(); })) return {};
    std::vector<float> joined;
    for (const Dense& part : parts) {
        joined.insert(joined.end(), part.bias.begin(), part.bias.end());
        joined.resize(joined.size() + part.weight.rows - part.bias.size());
    }
    return joined;
}

Checkpoint::Checkpoint(const std::filesystem::path& folder, const std::string& stem)
    : origin_(folder / (stem + ".safetensors")) {
    const auto index = folder / (stem + ".safetensors.index.json");
    std::error_code ignored;
    if (exists(origin_, ignored) || !exists(index, ignored)) {
        if (!exists(origin_, ignored) &&
            (exists(folder / "pytorch_model.bin", ignored) || exists(folder / (stem + ".bin"), ignored)))
            throw ModelError(origin_, "the file is missing. Pickled weights are not read: save them as safetensors");
        add_file(origin_);
        return;
    }
    origin_ = index;
    std::set<std::string> shards;
    for (const auto& [name, shard] : Json::load(index)["weight_map"].fields()) {
        const auto file = shard.as<std::string>();
        if (std::filesystem::path(file).has_parent_path()) shard.fail("must name a file beside the index");
        shards.insert(file);
    }
    for (const std::string& shard : shards) add_file(folder / shard);
}

Checkpoint Checkpoint::derived_from(const std::vector<std::filesystem::path>& files) {
    Checkpoint checkpoint;
    checkpoint.origin_ = files.at(0);
    for (const auto& path : files) checkpoint.files_.push_back(std::make_shared<const File>(path));
    return checkpoint;
}

void Checkpoint::add(const std::string& name, const std::vector<std::size_t>& shape, Tensor::Source source) {
    std::size_t bytes = sizeof(float);
    for (const std::size_t size : shape) bytes *= size;
    entries_[name] = {files_.at(0), "F32", shape, 0, bytes, std::move(source)};
}

void Checkpoint::add_file(const std::filesystem::path& path) {
    const auto file = files_.emplace_back(std::make_shared<const File>(path));
    std::uint64_t header_bytes = 0;
    file->read(0, sizeof header_bytes, &header_bytes);
    if (header_bytes > kMaxHeaderBytes)
        throw ModelError(path, "not a safetensors file: its header has no valid length");
    std::string header(header_bytes, '\0');
    file->read(sizeof header_bytes, header_bytes, header.data());

    const std::size_t start = sizeof header_bytes + header_bytes;
    std::vector<std::pair<std::size_t, std::size_t>> taken;
    for (const auto& [name, entry] : Json::parse(header, path).fields()) {
        if (name == "__metadata__") continue;
        const auto range = entry["data_offsets"].as_list<std::size_t>();
        if (range.size() != 2 || range[0] > range[1]) entry["data_offsets"].fail("must be a start and an end");
        if (range[1] > file->size() - start)
            throw ModelError(path, "the file is truncated: " + name + " ends beyond it");
        taken.emplace_back(range[0], range[1]);
        entries_[name] = {file, entry["dtype"].as<std::string>(), entry["shape"].as_list<std::size_t>(),
                          start + range[0], range[1] - range[0]};
    }
    std::ranges::sort(taken);
    if (std::ranges::adjacent_find(taken, [](auto a, auto b) { return a.second > b.first; }) != taken.end())
        throw ModelError(path, "the data_offsets of two tensors overlap");
}

std::map<std::string, std::vector<std::size_t>> Checkpoint::shapes() const {
    std::map<std::string, std::vector<std::size_t>> all;
    for (const auto& [name, entry] : entries_) all.emplace(name, entry.shape);
    return all;
}

std::size_t Checkpoint::count_values(const std::string& prefix) const {
    std::size_t count = 0;
    for (auto entry = entries_.lower_bound(prefix); entry != entries_.end() && entry->first.starts_with(prefix);
         ++entry)
        count += entry->second.bytes / (entry->second.type == "F32" ? 4 : 2);
    return count;
}

Tensor Checkpoint::tensor(const std::string& name, const std::vector<std::size_t>& shape) const {
    static const std::map<std::string, Tensor::Type> kTypes = {
        {"F32", Tensor::Type::F32}, {"F16", Tensor::Type::F16}, {"BF16", Tensor::Type::Bf16}};
    const auto found = entries_.find(name);
    if (found == entries_.end()) throw ModelError(origin_, "the tensor " + name + " is missing");
    const Entry& entry = found->second;
    const auto fail = [&](const std::string& problem) { throw ModelError(entry.file->path(), name + problem); };

    if (!kTypes.contains(entry.type))
        fail(" has the type " + entry.type + ", but only F32, F16 and BF16 are read: use the unquantised checkpoint");
    if (entry.shape != shape)
        fail(" has the shape " + shape_text(entry.shape) + ", but config.json implies " + shape_text(shape));
    const Tensor::Type type = kTypes.at(entry.type);
    std::size_t bytes = bytes_of(type);
    bool overflows = false;
    for (const std::size_t size : shape) overflows |= __builtin_mul_overflow(bytes, size, &bytes);
    if (overflows || bytes != entry.bytes || bytes == 0)
        fail(" has " + std::to_string(entry.bytes) + " bytes by its data_offsets, which does not fit its shape " +
             shape_text(shape));
    const std::size_t columns = bytes / bytes_of(type) / shape[0];
    return {name, entry.file, type, entry.offset, shape[0], columns, columns, 1, entry.source};
}

std::vector<float> Checkpoint::vector(const std::string& name, std::size_t size) const {
    return tensor(name, {size}).values();
}

Dense Checkpoint::dense(const std::string& name, std::size_t outputs, std::size_t inputs) const {
    return {tensor(name + ".weight", {outputs, inputs}),
            has(name + ".bias") ? vector(name + ".bias", outputs) : std::vector<float>()};
}

}  // namespace vinostream
