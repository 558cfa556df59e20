#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

// Keeps house in the folder of packed weights. Files are only ever unlinked, which a process that has mapped one does
// not notice. The user may have chosen the folder, so nothing is touched but the names that we make. A folder that
// cannot be written fails nothing.
namespace vinostream::cache_folder {

struct PackedWeights {
    std::filesystem::path path;
    std::string variant;
    std::size_t size;
    /// In seconds since 1970.
    double last_use;
    /// The folder of its checkpoint.
    std::optional<std::filesystem::path> source;

    void remove() const;
};

/// Empty if the cache is off.
std::filesystem::path path();
/// Where the hashes of checkpoints are remembered.
std::filesystem::path hashes();
/// In bytes. Throws `std::invalid_argument` for a bad VINOSTREAM_CACHE_GB.
double budget();
/// The most recently used come first.
std::vector<PackedWeights> list();

/// For as long as the result lives, this process evicts neither that file nor those of its parts.
std::shared_ptr<const void> hold(const std::filesystem::path& file);
/// After a load: notes the use of a file, and then keeps the folder within its budget.
void note_use(const std::filesystem::path& file, const std::filesystem::path& source);

struct Pruned {
    std::vector<PackedWeights> removed;
    /// With those of half-written files.
    std::size_t bytes = 0;
};
/// Removes what was last used before `oldest`, what has lost its checkpoint, and what is over the budget.
Pruned prune(double oldest);

}  // namespace vinostream::cache_folder
