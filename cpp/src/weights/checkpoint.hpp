#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "platform/file.hpp"

namespace vinostream {

/// Where a matrix lies in a checkpoint. Its values are read only on demand.
struct Tensor {
    enum class Type { F32, F16, Bf16 };
    /// Writes `count` values from the `first` on. Any thread may call it.
    using Source = std::function<void(std::size_t first, std::size_t count, float* out)>;

    std::string name;
    std::shared_ptr<const File> file;
    Type type = Type::F32;
    std::size_t offset = 0;
    std::size_t rows = 0;
    std::size_t columns = 0;
    /// In values. One of the two is 1.
    std::size_t row_stride = 0;
    std::size_t column_stride = 1;
    /// Stands in for the file's bytes, in a derived checkpoint.
    Source source;

    Tensor slice(std::size_t first_row, std::size_t count) const;
    Tensor transposed() const;

    /// Values in the order in which they are stored, so it is a `Source`.
    void read(std::size_t first, std::size_t count, float* out) const;
    /// Writes `[count, columns]`. A value that is not finite is a `ModelError`.
    void read_rows(std::size_t first, std::size_t count, float* out) const;
    std::vector<float> values() const;
    /// For a table whose rows are read as they are needed, so that none of them waits for the disk.
    void read_ahead() const;
};

std::string shape_text(const std::vector<std::size_t>& shape);

/// The weights `[outputs, inputs]` of a linear layer, and its bias if it has one.
struct Dense {
    Tensor weight;
    std::vector<float> bias;

    Dense slice(std::size_t first_row, std::size_t count) const;
};

/// The biases one after the other, with zeros for a part that has none. Empty if none has one.
std::vector<float> joined_bias(const std::vector<Dense>& parts);

/// The safetensors files of a folder. Offsets are checked on opening, and a shape whenever a tensor is asked for.
class Checkpoint {
public:
    explicit Checkpoint(const std::filesystem::path& folder, const std::string& stem = "model");
    /// An empty one, for tensors that are computed from files of another format. Errors name the first.
    static Checkpoint derived_from(const std::vector<std::filesystem::path>& files);
    void add(const std::string& name, const std::vector<std::size_t>& shape, Tensor::Source source);
    /// Makes the tensors depend on further files, which then count as the checkpoint's content.
    void depend_on(std::shared_ptr<const File> file) { files_.push_back(std::move(file)); }

    std::map<std::string, std::vector<std::size_t>> shapes() const;
    bool has(const std::string& name) const { return entries_.contains(name); }
    /// Of all tensors whose names begin so.
    std::size_t count_values(const std::string& prefix) const;
    /// Dimensions after the first count as columns.
    Tensor tensor(const std::string& name, const std::vector<std::size_t>& shape) const;
    std::vector<float> vector(const std::string& name, std::size_t size) const;
    /// Reads `name.weight`, and `name.bias` if there is one.
    Dense dense(const std::string& name, std::size_t outputs, std::size_t inputs) const;

    const std::vector<std::shared_ptr<const File>>& files() const { return files_; }

private:
    struct Entry {
        std::shared_ptr<const File> file;
        std::string type;
        std::vector<std::size_t> shape;
        std::size_t offset;
        std::size_t bytes;
        Tensor::Source source;
    };
    Checkpoint() = default;

    void add_file(const std::filesystem::path& path);

    std::filesystem::path origin_;
    std::vector<std::shared_ptr<const File>> files_;
    std::map<std::string, Entry> entries_;
};

}  // namespace vinostream
