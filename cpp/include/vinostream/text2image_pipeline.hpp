#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "vinostream/handle.hpp"
#include "vinostream/image_generation.hpp"
#include "vinostream/model_options.hpp"

namespace vinostream {

class ImageGenerator;

using ImageStreamer = ItemStreamer<DenoisingStep>;

/// After `stop`, its `result` also waits for the pictures to be decoded.
using ImageHandle = Handle<DenoisingStep, ImageResult>;

class ImageStream : public Stream<DenoisingStep, ImageResult, ImageHandle> {
public:
    explicit ImageStream(const ImageHandle& handle) : Stream(handle.stream()) {}

    /// `stop` returns at once, and it is this that waits for the pictures to be decoded.
    ImageResult result() { return handle().completed(Stream::result()); }
};

/// Text to image with a diffusion model. Any thread may use it.
class Text2ImagePipeline {
public:
    /// Without one, a request takes `get_generation_config()`.
    using Config = std::optional<ImageGenerationConfig>;

    /// `folder` is a diffusers pipeline, with its model_index.json.
    explicit Text2ImagePipeline(const std::filesystem::path& folder, const ModelOptions& options = {});
    /// For the library's own tests.
    explicit Text2ImagePipeline(std::shared_ptr<ImageGenerator> generator);
    ~Text2ImagePipeline();

    ImageResult generate(const std::string& prompt, const Config& config = {}, const ImageStreamer& streamer = {});
    /// There is one streamer for each prompt, or none at all.
    std::vector<ImageResult> generate(const std::vector<std::string>& prompts, const Config& config = {},
                                      const std::vector<ImageStreamer>& streamers = {});
    /// The same with a config for each prompt, or none. With `return_exceptions`, one that fails spoils no other.
    std::vector<Outcome<ImageResult>> generate_batch(const std::vector<std::string>& prompts,
                                                     const std::vector<ImageGenerationConfig>& configs,
                                                     const std::vector<ImageStreamer>& streamers,
                                                     bool return_exceptions);
    ImageStream stream(const std::string& prompt, const Config& config = {});
    ImageHandle submit(const std::string& prompt, const Config& config = {});

    /// Throws `std::invalid_argument` if this model cannot honour the request, and otherwise gives its warnings.
    std::vector<std::string> check(const std::string& prompt, const ImageGenerationConfig& config) const;
    ImageGenerationConfig get_generation_config() const;
    void set_generation_config(const ImageGenerationConfig& config);
    PipelineMetrics get_metrics() const;
    Description describe() const;
    /// Cancels every request and frees the model. Pictures that were not decoded by then no longer can be.
    void close();

private:
    std::shared_ptr<ImageGenerator> generator_;
    mutable std::mutex config_mutex_;
    ImageGenerationConfig config_;
};

}  // namespace vinostream
