#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <openvino/runtime/infer_request.hpp>

#include "voice/rewriting.hpp"

namespace vinostream {

/// Arabic is written without its short vowels, and espeak-ng says only those that are marked. This runs libtashkeel's
/// network, which Piper marks them with. Any thread may use it.
class Tashkeel {
public:
    /// The folder of that name in Piper's package.
    explicit Tashkeel(const std::filesystem::path& folder);

    /// The marks that the text has already are hints.
    void mark_vowels(PhraseText& text) const;

private:
    std::map<std::string, std::int64_t, std::less<>> letters_, hints_;
    std::map<std::size_t, std::string> marks_;
    mutable std::mutex mutex_;
    mutable ov::InferRequest request_;
};

}  // namespace vinostream
