#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <set>

#include "speech/recognizer.hpp"
#include "vinostream/asr_models.hpp"

namespace vinostream {

/// The first option of `config` that only Whisper can honour, as a message would name it.
std::optional<std::string> whisper_only_option(const ASRGenerationConfig& config);

/// One of a pipeline's models.
struct Route {
    /// Empty if the pipeline has no other.
    std::string name;
    std::shared_ptr<Recognizer> recognizer;
    /// The id that the pipeline's tokenizer has for the model's first token.
    Token first_token = 0;
};

/// Knows which model takes which speech, and loads it when it is first needed. Any thread may use it.
/// A load ends early once every thread that needs it has been interrupted.
class ModelRouter : public std::enable_shared_from_this<ModelRouter> {
public:
    using Loader = std::function<std::unique_ptr<Recognizer>(const std::filesystem::path& folder)>;

    /// Everything goes to this model.
    explicit ModelRouter(std::unique_ptr<Recognizer> only);
    /// Parakeet takes `parakeet_languages`, and Whisper the rest. The detector is loaded at once, or if that fails
    /// Parakeet, which can do without it where the language is named.
    ModelRouter(ASRModelProvider provider, Loader loader, std::vector<std::string> parakeet_languages);

    /// The model that writes speech in one of `languages`, or with none in an unknown one.
    Async<Route> writer(std::vector<std::string> languages, ClipContext context);
    /// The model that tells the language of speech that seems to be in one of `languages`. A Whisper that will write
    /// it is better at that than the detector.
    Async<Route> detector(std::vector<std::string> languages, ClipContext context);

    /// Whether that model has no other use for such speech, and so need not encode all of it.
    bool only_detects(const std::vector<std::string>& languages, const ClipContext& context) const;

    /// Blocks until what a request with this config most likely needs is loaded.
    void preload(const ASRGenerationConfig& config, bool live);
    /// Throws `std::invalid_argument` if the models cannot honour a config that is sound in itself.
    void validate(const ASRGenerationConfig& config) const;
    /// That of the model which does most of the work.
    Description describe() const;
    PipelineMetrics metrics() const;
    void require_open() const { first_.recognizer->require_open(); }
    void close();

    /// It decodes the tokens of every model.
    const Tokenizer& tokenizer() const { return tokenizer_; }
    const std::vector<std::string>& languages() const { return languages_; }

private:
    struct Need {
        ASRRole role;
        std::string purpose;
    };

    Need need_for(const ASRGenerationConfig& config, std::span<const std::string> languages, bool live) const;
    std::optional<Route> find(ASRRole role) const;
    Async<Route> get(Need need, std::stop_token stop);
    Route load(const Need& need);
    Route provide(const Need& need, Tokenizer* shared_tokenizer = nullptr);
    Route provide_first();

    const ASRModelProvider provider_;
    const Loader loader_;
    const std::vector<std::string> parakeet_languages_;

    /// Held while weights are read, and not while a provider looks for them.
    std::mutex load_mutex_;
    mutable std::mutex mutex_;
    /// The roles that a thread is loading, and an entry for each other thread that waits for one.
    std::set<ASRRole> loading_;
    std::multiset<ASRRole> awaited_;
    std::condition_variable load_ended_;
    std::map<ASRRole, Route> by_role_;
    /// A provider may give one model several roles.
    std::map<std::filesystem::path, std::shared_ptr<Recognizer>> by_folder_;
    bool closed_ = false;

    const Route first_;
    Tokenizer tokenizer_;
    std::vector<std::string> languages_;
};

}  // namespace vinostream
