#include "text/sentencepiece.hpp"

#include <cstring>
#include <iomanip>
#include <sstream>

#include "core/protobuf.hpp"
#include "text/utf8.hpp"
#include "vinostream/errors.hpp"

namespace vinostream {
namespace {

/// The numbers of sentencepiece_model.proto.
namespace spm {
enum ModelField { kPieces = 1, kTrainer = 2, kNormalizer = 3 };
enum PieceField { kText = 1, kScore = 2, kType = 3 };
enum PieceType { kNormal = 1, kUnknown = 2, kControl = 3, kUserDefined = 4 };
constexpr std::uint64_t kModelType = 3, kUnigram = 1, kCharacterMap = 2;
}  // namespace spm

std::optional<protobuf::WireField> find_field(std::string_view message, std::uint64_t number) {
    std::optional<protobuf::WireField> found;
    protobuf::for_each_field(message, [&](const protobuf::WireField& field) {
        if (field.number == number) found = field;
    });
    return found;
}

std::string encode_base64(std::string_view bytes) {
    constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    std::string text;
    std::uint32_t bits = 0, count = 0;
    for (const unsigned char byte : bytes)
        for (bits = bits << 8 | byte, count += 8; count >= 6;) text += kDigits[bits >> (count -= 6) & 63];
    return count ? text + kDigits[bits << (6 - count) & 63] : text;
}

class T5ModelReader {
public:
    explicit T5ModelReader(std::filesystem::path file) : file_(std::move(file)) {}

    void read(const protobuf::WireField& field) {
        const auto part = [&](std::uint64_t number, std::uint64_t fallback = 0) {
            return find_field(field.bytes, number).value_or(protobuf::WireField{number, fallback});
        };
        if (field.number == spm::kPieces) {
            float score = 0;
            if (const auto bytes = part(spm::kScore).bytes; bytes.size() == sizeof score)
                std::memcpy(&score, bytes.data(), sizeof score);
            add(part(spm::kText).bytes, score, part(spm::kType, spm::kNormal).integer);
        } else if (field.number == spm::kTrainer && part(spm::kModelType, spm::kUnigram).integer != spm::kUnigram) {
            throw ModelError(file_, "it is not a Unigram model");
        } else if (field.number == spm::kNormalizer) {
            character_map_ = encode_base64(part(spm::kCharacterMap).bytes);
        }
    }

    void add(std::string_view name, double score, std::uint64_t type) {
        const auto token = std::ssize(scores_);
        if (!utf8::is_valid(name) || !(score > -1e30 && score < 1e30) || scores_.size() == TokenStrings::kMaxSize)
            throw ModelError(file_, "piece " + std::to_string(token) + " is damaged");
        vocabulary_.add(token, name);
        scores_.push_back(score);
        if (type == spm::kUnknown) unknown_ = token;
        if (type == spm::kUnknown || type == spm::kControl || type == spm::kUserDefined)
            added_ << (added_.view().empty() ? "" : ",") << R"({"normalized": false, "id": )" << std::to_string(token)
                   << R"(, "content": )" << std::quoted(name) << R"(, "special": )"
                   << (type == spm::kUserDefined ? "false}" : "true}");
    }

    TokenizerFile finish() {
        const std::optional<Token> end = vocabulary_.find("</s>");
        if (!end || !unknown_) throw ModelError(file_, "it lacks </s> or <unk>, so it is not T5's");
        const std::string settings = R"({"added_tokens": [)" + added_.str() +
                                     R"(], "model": {"type": "Unigram", "unk_id": )" + std::to_string(*unknown_) +
                                     R"(}, "normalizer": {"type": "Precompiled", "precompiled_charsmap": ")" +
                                     character_map_ + R"("},
            "decoder": {"type": "Metaspace", "replacement": "\u2581"},
            "post_processor": {"type": "TemplateProcessing", "single": [{"Sequence": {}}, {"SpecialToken": {"id": "end"}}],
                "special_tokens": {"end": {"ids": [)" +
                                     std::to_string(*end) + "]}}}}";
        return {Json::parse(settings, file_), std::move(vocabulary_), {}, std::move(scores_)};
    }

private:
    std::filesystem::path file_;
    Vocabulary vocabulary_;
    std::vector<double> scores_;
    std::optional<Token> unknown_;
    std::ostringstream added_;
    std::string character_map_;
};

}  // namespace

bool is_t5_tokenizer(const Json& config) {
    return config["tokenizer_class"].value_or<std::string>("").starts_with("T5Tokenizer");
}

Json t5_pre_tokenizer() {
    return Json::parse(R"({"type": "Sequence", "pretokenizers": [
        {"type": "WhitespaceSplit"}, {"type": "Metaspace", "replacement": "\u2581"}]})",
                       "");
}

TokenizerFile read_t5_model(const std::filesystem::path& file, const Json& config) {
    T5ModelReader reader(file);
    try {
        protobuf::for_each_field(read_text_file(file), [&](const protobuf::WireField& field) { reader.read(field); });
    } catch (const std::out_of_range&) {
        throw ModelError(file, "it is truncated, or not a SentencePiece model");
    }
    for (auto i = config["extra_ids"].value_or<std::size_t>(100); i-- > 0;)
        reader.add("<extra_id_" + std::to_string(i) + ">", 0, spm::kControl);
    return reader.finish();
}

}  // namespace vinostream
