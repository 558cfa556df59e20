#pragma once

#include "vinostream/asr_pipeline.hpp"

namespace vinostream {

/// An `ASRPipeline` that takes only Whisper models, and so honours every option.
class WhisperPipeline : public ASRPipeline {
public:
    explicit WhisperPipeline(const std::filesystem::path& folder, const ModelOptions& options = {},
                             const SchedulerConfig& scheduler_config = {});
};

}  // namespace vinostream
