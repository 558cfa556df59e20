#include "text/tokenizer_file.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>

#include "text/json_scanner.hpp"
#include "text/sentencepiece.hpp"
#include "text/utf8.hpp"
#include "vinostream/errors.hpp"

namespace vinostream {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t kMaxFileSize = std::uintmax_t{1} << 30;

bool is_file(const fs::path& path) {
    std::error_code ignored;
    return fs::is_regular_file(path, ignored);
}

/// Collects the large tables of a model.
class TableReader {
public:
    explicit TableReader(fs::path file) : file_(std::move(file)) {}

    void read_vocabulary(JsonScanner& scanner) {
        scanner.for_each_field([&](std::string_view name) {
            const std::size_t id = scanner.whole_number();
            if (id >= TokenStrings::kMaxSize) fail("the token id " + std::to_string(id) + " is too large");
            if (!utf8::is_valid(name)) fail("token " + std::to_string(id) + " is not UTF-8");
            vocabulary.add(static_cast<Token>(id), name);
        });
    }

    /// A Unigram model's are [name, score], in the order of their ids.
    void read_pieces(JsonScanner& scanner) {
        std::string buffer;
        scanner.for_each_element([&] {
            scanner.expect('[');
            const std::string_view name = scanner.string(buffer);
            if (scores.size() == TokenStrings::kMaxSize) fail("the vocabulary is too large");
            if (!utf8::is_valid(name)) fail("token " + std::to_string(scores.size()) + " is not UTF-8");
            vocabulary.add(std::ssize(scores), name);
            scanner.expect(',');
            scores.push_back(scanner.number());
            if (!std::isfinite(scores.back())) fail("a score is not finite");
            scanner.expect(']');
        });
    }

    /// Each is "left right", or in newer files ["left", "right"].
    void read_merges(JsonScanner& scanner) {
        std::string left_buffer, right_buffer;
        scanner.for_each_element([&] {
            if (scanner.peek() == '"') return add_merge(scanner.string(left_buffer));
            scanner.expect('[');
            const std::string_view left = scanner.string(left_buffer);
            scanner.expect(',');
            add_merge(left, scanner.string(right_buffer));
            scanner.expect(']');
        });
    }

    void add_merge(std::string_view line) {
        if (line.starts_with("#version")) return;
        const std::size_t space = line.find(' ');
        if (space == line.npos) fail("merge " + std::to_string(merges.size()) + " is not a pair");
        add_merge(line.substr(0, space), line.substr(space + 1));
    }

    Vocabulary vocabulary;
    std::vector<Merge> merges;
    std::vector<double> scores;

private:
    void add_merge(std::string_view left, std::string_view right) {
        joined_.assign(left).append(right);
        merges.push_back({id_of(left), id_of(right), id_of(joined_)});
    }

    std::int32_t id_of(std::string_view name) const {
        const auto token = vocabulary.find(name);
        if (!token) fail("a merge needs \"" + utf8::repair(name) + "\", which is not in the vocabulary");
        return static_cast<std::int32_t>(*token);
    }

    [[noreturn]] void fail(const std::string& cause) const { throw ModelError(file_, cause); }

    fs::path file_;
    std::string joined_;
};

void append_field(std::string& object, std::string_view key, std::string_view value) {
    // A key that would need escaping is none that we read.
    if (key.find_first_of("\"\\") != key.npos) return;
    object.append(object.empty() ? "\"" : ",\"").append(key).append("\":").append(value);
}

TokenizerFile read_single_file(const fs::path& file) {
    const std::string text = read_text_file(file);
    JsonScanner scanner(text, file);
    TableReader tables(file);
    std::string settings, model_settings;
    std::string_view early_merges;

    const auto read_model_field = [&](std::string_view key) {
        if (key == "vocab" && scanner.peek() == '{')
            tables.read_vocabulary(scanner);
        else if (key == "vocab")
            tables.read_pieces(scanner);
        else if (key == "merges" && tables.vocabulary.size() > 0)
            tables.read_merges(scanner);
        else if (key == "merges")
            early_merges = scanner.skip();
        else
            append_field(model_settings, key, scanner.skip());
    };
    scanner.for_each_field([&](std::string_view key) {
        if (key == "model")
            scanner.for_each_field(read_model_field);
        else
            append_field(settings, key, scanner.skip());
    });
    scanner.expect_end();

    append_field(settings, "model", "{" + model_settings + "}");
    if (!early_merges.empty()) {
        JsonScanner merges(early_merges, file);
        tables.read_merges(merges);
    }
    TokenizerFile read{Json::parse("{" + settings + "}", file), std::move(tables.vocabulary), std::move(tables.merges),
                       std::move(tables.scores)};
    const std::string kind = model_kind(read);
    if (kind != "BPE" && kind != "Unigram" && kind != "WordPiece")
        read.settings["model"]["type"].fail("is \"" + kind + "\", but only BPE, Unigram and WordPiece are supported");
    if (read.vocabulary.size() == 0 || read.scores.empty() == (kind == "Unigram"))
        throw ModelError(file, "there is no " + kind + " vocabulary in it");
    return read;
}

TokenizerFile read_gpt2_files(const fs::path& vocabulary_file, const fs::path& merges_file, bool adds_space) {
    TableReader tables(vocabulary_file);
    const std::string vocabulary = read_text_file(vocabulary_file), merges = read_text_file(merges_file);
    JsonScanner scanner(vocabulary, vocabulary_file);
    tables.read_vocabulary(scanner);
    scanner.expect_end();
    for (std::size_t start = 0, end = 0; start < merges.size(); start = end + 1) {
        end = std::min(merges.find_first_of("\r\n", start), merges.size());
        if (end > start) tables.add_merge(std::string_view(merges).substr(start, end - start));
    }
    const std::string settings = R"({"decoder": {"type": "ByteLevel"}, "pre_tokenizer": {"type": "ByteLevel", )" +
                                 std::string(R"("add_prefix_space": )") + (adds_space ? "true" : "false") + "}}";
    return {Json::parse(settings, vocabulary_file), std::move(tables.vocabulary), std::move(tables.merges)};
}

/// Other classes have the same pair of files, but split text in ways that only their code knows.
bool splits_like_gpt2(const Json& config) {
    const auto name = config["tokenizer_class"].value_or<std::string>("GPT2Tokenizer");
    return name.starts_with("GPT2Tokenizer") || name.starts_with("WhisperTokenizer");
}

}  // namespace

std::string model_kind(const TokenizerFile& file) {
    const Json model = file.settings["model"];
    const bool has_word_limit = model["max_input_chars_per_word"].present();
    return model["type"].value_or<std::string>(!file.scores.empty() ? "Unigram" : has_word_limit ? "WordPiece" : "BPE");
}

TokenizerFile read_tokenizer_file(const fs::path& folder) {
    const fs::path file = folder / "tokenizer.json", vocabulary = folder / "vocab.json", merges = folder / "merges.txt";
    if (is_file(file)) return read_single_file(file);
    const Json config = Json::load_if_present(folder / "tokenizer_config.json");
    if (is_file(vocabulary) && is_file(merges) && splits_like_gpt2(config))
        return read_gpt2_files(vocabulary, merges, config["add_prefix_space"].value_or(false));
    if (is_file(folder / "spiece.model") && is_t5_tokenizer(config))
        return read_t5_model(folder / "spiece.model", config);
    throw ModelError(file, "the file is missing; transformers writes it with `tokenizer.save_pretrained(folder)`");
}

std::string read_text_file(const fs::path& file) {
    std::error_code error;
    const std::uintmax_t size = fs::file_size(file, error);
    if (error) throw ModelError(file, error.message());
    if (size > kMaxFileSize) throw ModelError(file, "the file is too large");
    std::string text(size, '\0');
    if (!std::ifstream(file, std::ios::binary).read(text.data(), static_cast<std::streamsize>(size)))
        throw ModelError(file, "the file cannot be read");
    return text;
}

}  // namespace vinostream
