#include "text/stages.hpp"

#include <array>
#include <charconv>

#include "text/character_map.hpp"
#include "text/lowercase.hpp"
#include "text/nfc.hpp"
#include "text/regex.hpp"
#include "text/utf8.hpp"

namespace vinostream {
namespace {

using Words = PreTokenizer::Words;

constexpr std::string_view kGpt2Words = R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

/// BERT counts every symbol of ASCII as punctuation.
constexpr std::string_view kBertWords = R"([^\s\p{P}$+<=>^`|~]+|\S)";
constexpr std::string_view kBertControls = R"((?![\t\n\r])[\p{Cc}\p{Cf}\p{Co}\x{FFFD}])";
constexpr std::string_view kBertIdeographs =
    R"([\x{4E00}-\x{9FFF}\x{3400}-\x{4DBF}\x{20000}-\x{2A6DF}\x{2A700}-\x{2B81F})"
    R"(\x{2B920}-\x{2CEAF}\x{F900}-\x{FAFF}\x{2F800}-\x{2FA1F}])";

/// Byte-level vocabularies spell each byte as a visible character: itself if it is one, else the next from U+0100 on.
struct ByteAlphabet {
    constexpr ByteAlphabet() {
        bytes.fill(-1);
        char32_t spare = 0x100;
        for (int byte = 0; byte < 256; ++byte) {
            const bool visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
            letters[byte] = visible ? byte : spare++;
            bytes[letters[byte]] = byte;
        }
    }

    std::array<char32_t, 256> letters{};
    std::array<int, 0x144> bytes{};
};
constexpr ByteAlphabet kByteAlphabet;

std::string type_of(const Json& step) {
    return step["type"].as<std::string>();
}

[[noreturn]] void refuse(const Json& field) {
    field.fail("is " + field.dump() + ", which is not supported");
}

/// A stage is absent, one step, or a "Sequence" of stages under `key`.
std::vector<Json> steps_of(const Json& stage, const char* key) {
    if (!stage.present()) return {};
    if (type_of(stage) != "Sequence") return {stage};
    std::vector<Json> steps;
    for (const Json& part : stage[key].elements())
        for (const Json& step : steps_of(part, key)) steps.push_back(step);
    return steps;
}

void replace_all(std::string& text, std::string_view from, std::string_view to) {
    std::size_t found = from.empty() ? text.npos : text.find(from);
    if (found == text.npos) return;
    std::string result;
    std::size_t done = 0;
    for (; found != text.npos; done = found + from.size(), found = text.find(from, done))
        result.append(text, done, found - done).append(to);
    text = result.append(text, done);
}

std::string space_ideographs(std::string_view text) {
    static const Regex ideograph(kBertIdeographs);
    std::string result;
    const char* done = text.data();
    for (const std::string_view match : ideograph.find_all(text)) {
        result.append(done, match.data()).append(" ").append(match).append(" ");
        done = match.data() + match.size();
    }
    return result.append(done, text.data() + text.size());
}

/// What becomes of the delimiters that a pattern finds.
enum class Delimiters { removed, isolated, join_previous, join_next, contiguous };

Delimiters parse_delimiters(const Json& behavior) {
    const auto name = behavior.value_or<std::string>("Isolated");
    if (name == "Removed") return Delimiters::removed;
    if (name == "Isolated") return Delimiters::isolated;
    if (name == "MergedWithPrevious") return Delimiters::join_previous;
    if (name == "MergedWithNext") return Delimiters::join_next;
    if (name == "Contiguous") return Delimiters::contiguous;
    refuse(behavior);
}

PreTokenizer::Step split(const Regex& pattern, Delimiters delimiters, bool inverted = false) {
    return [=](const std::string& word, bool, Words& parts) {
        bool first = true, after_delimiter = false;
        const auto add = [&](std::string_view part, bool is_delimiter) {
            if (part.empty() || (is_delimiter && delimiters == Delimiters::removed)) return;
            const bool joins = (delimiters == Delimiters::join_previous && is_delimiter && !after_delimiter) ||
                               (delimiters == Delimiters::join_next && !is_delimiter && after_delimiter) ||
                               (delimiters == Delimiters::contiguous && is_delimiter == after_delimiter);
            if (first || !joins) parts.emplace_back();
            parts.back() += part;
            first = false;
            after_delimiter = is_delimiter;
        };
        const char* done = word.data();
        for (const std::string_view match : pattern.find_all(word)) {
            add({done, match.data()}, inverted);
            add(match, !inverted);
            done = match.data() + match.size();
        }
        add({done, word.data() + word.size()}, inverted);
    };
}

void add_prefix_space(std::string word, bool, Words& parts) {
    parts.push_back(word.starts_with(' ') ? std::move(word) : ' ' + word);
}

void spell_bytes(const std::string& word, bool, Words& parts) {
    std::string& spelled = parts.emplace_back();
    for (const unsigned char byte : word) utf8::append(spelled, kByteAlphabet.letters[byte]);
}

/// An added token need not be spelled in the alphabet, and then stands for itself.
void unspell_bytes(std::string& name) {
    std::string bytes;
    for (std::string_view rest = name; !rest.empty();) {
        const utf8::Character letter = utf8::read(rest);
        if (letter.code >= kByteAlphabet.bytes.size() || kByteAlphabet.bytes[letter.code] < 0) return;
        bytes += static_cast<char>(kByteAlphabet.bytes[letter.code]);
        rest.remove_prefix(letter.size);
    }
    name = std::move(bytes);
}

/// "<0x0A>" stands for that byte.
void unspell_fallback_byte(std::string& name) {
    if (name.size() != 6 || !name.starts_with("<0x") || name.back() != '>') return;
    unsigned byte = 0;
    if (std::from_chars(&name[3], &name[5], byte, 16).ptr == &name[5]) name.assign(1, static_cast<char>(byte));
}

std::string prepend_scheme(const Json& metaspace) {
    if (!metaspace["add_prefix_space"].value_or(true)) return "never";
    auto scheme = metaspace["prepend_scheme"].value_or<std::string>("always");
    if (scheme != "always" && scheme != "first" && scheme != "never") refuse(metaspace["prepend_scheme"]);
    return scheme;
}

PreTokenizer::Step mark_spaces(const std::string& mark, const std::string& scheme) {
    return [=](std::string word, bool starts_text, Words& parts) {
        replace_all(word, " ", mark);
        const bool prepends = scheme == "always" || (scheme == "first" && starts_text);
        parts.push_back(prepends && !word.starts_with(mark) ? mark + word : std::move(word));
    };
}

}  // namespace

Normalizer::Normalizer(const Json& settings) {
    const auto replace = [](const Regex& pattern, const std::string& content) {
        return [=](const std::string& text) { return pattern.replace(text, content); };
    };
    for (const Json& step : steps_of(settings, "normalizers")) {
        const std::string type = type_of(step);
        if (type == "NFC") {
            steps_.emplace_back(to_nfc);
        } else if (type == "NFD") {
            steps_.emplace_back(to_nfd);
        } else if (type == "Lowercase") {
            steps_.emplace_back(to_lowercase);
        } else if (type == "StripAccents") {
            steps_.emplace_back(replace(Regex(R"(\p{M})"), ""));
        } else if (type == "BertNormalizer") {
            const bool lowers = step["lowercase"].value_or(true);
            if (step["clean_text"].value_or(true))
                steps_.insert(steps_.end(), {replace(Regex(kBertControls), ""), replace(Regex(R"((?! )\s)"), " ")});
            if (step["handle_chinese_chars"].value_or(true)) steps_.emplace_back(space_ideographs);
            if (step["strip_accents"].value_or(lowers))
                steps_.insert(steps_.end(), {to_nfd, replace(Regex(R"(\p{Mn})"), "")});
            if (lowers) steps_.emplace_back(to_lowercase);
        } else if (type == "Precompiled") {
            steps_.emplace_back(CharacterMap(step["precompiled_charsmap"]));
        } else if (type == "Strip") {
            if (step["strip_left"].as<bool>()) steps_.emplace_back(replace(Regex(R"(\A\s+)"), ""));
            if (step["strip_right"].as<bool>()) steps_.emplace_back(replace(Regex(R"((?<!\s)\s++\z)"), ""));
        } else if (type == "Prepend") {
            steps_.emplace_back([prefix = step["prepend"].as<std::string>()](const std::string& text) {
                return text.empty() ? text : prefix + text;
            });
        } else if (type == "Replace") {
            steps_.emplace_back(replace(Regex::from_json(step["pattern"]), step["content"].as<std::string>()));
        } else {
            refuse(step["type"]);
        }
    }
}

std::string Normalizer::operator()(std::string_view text) const {
    std::string result(text);
    for (const auto& step : steps_) result = step(result);
    return result;
}

PreTokenizer::PreTokenizer(const Json& settings) {
    for (const Json& step : steps_of(settings, "pretokenizers")) {
        const std::string type = type_of(step);
        if (type == "ByteLevel") {
            if (step["add_prefix_space"].value_or(true)) steps_.emplace_back(add_prefix_space);
            if (step["use_regex"].value_or(true)) steps_.push_back(split(Regex(kGpt2Words), Delimiters::isolated));
            steps_.emplace_back(spell_bytes);
        } else if (type == "Split") {
            steps_.push_back(split(Regex::from_json(step["pattern"]), parse_delimiters(step["behavior"]),
                                   step["invert"].value_or(false)));
        } else if (type == "WhitespaceSplit") {
            steps_.push_back(split(Regex(R"(\s+)"), Delimiters::removed));
        } else if (type == "BertPreTokenizer") {
            steps_.push_back(split(Regex(kBertWords), Delimiters::removed, true));
        } else if (type == "Digits") {
            const bool individual = step["individual_digits"].value_or(false);
            steps_.push_back(split(Regex(R"(\p{N})"), individual ? Delimiters::isolated : Delimiters::contiguous));
        } else if (type == "Punctuation") {
            steps_.push_back(split(Regex(R"([\p{P}$+<=>^`|~])"), parse_delimiters(step["behavior"])));
        } else if (type == "Metaspace") {
            const auto mark = step["replacement"].as<std::string>();
            steps_.push_back(mark_spaces(mark, prepend_scheme(step)));
            if (step["split"].value_or(true)) steps_.push_back(split(Regex::literal(mark), Delimiters::join_next));
        } else {
            refuse(step["type"]);
        }
    }
}

Words PreTokenizer::operator()(std::string_view text, bool starts_text) const {
    Words words{std::string(text)};
    for (const Step& step : steps_) {
        Words parts;
        for (std::size_t i = 0; i < words.size(); ++i) step(std::move(words[i]), starts_text && i == 0, parts);
        words = std::move(parts);
    }
    return words;
}

PostProcessor::PostProcessor(const Json& settings) {
    for (const Json& step : steps_of(settings, "processors")) {
        const std::string type = type_of(step);
        if (type == "TemplateProcessing") {
            single_ = read_template(step, "single", single_);
            if (step["pair"].present()) pair_ = read_template(step, "pair", {Slot{}});
        } else if (type == "BertProcessing" || type == "RobertaProcessing") {
            const auto special = [&](const char* role) {
                const std::vector<Json> entry = step[role].elements();
                if (entry.size() != 2) step[role].fail("must be a token and its id");
                return Slot{entry[1].as<Token>()};
            };
            const Slot start = special("cls"), end = special("sep");
            single_ = {start, {}, end};
            pair_ = type == "BertProcessing" ? std::vector<Slot>{start, {}, end, {{}, true, 1}, {end.token, false, 1}}
                                             : std::vector<Slot>{start, {}, end, end, {{}, true}, end};
        } else if (type != "ByteLevel") {  // that one only moves offsets
            refuse(step["type"]);
        }
    }
}

/// `inner` is what earlier steps have made of a text.
std::vector<PostProcessor::Slot> PostProcessor::read_template(const Json& step, const char* name,
                                                              const std::vector<Slot>& inner) {
    std::vector<Slot> slots;
    for (const Json& piece : step[name].elements()) {
        if (const Json text = piece["Sequence"]; text.present()) {
            for (const Slot& slot : inner)
                slots.push_back(
                    {slot.token, text["id"].value_or<std::string>("A") == "B", text["type_id"].value_or<Token>(0)});
            continue;
        }
        const Json special = piece["SpecialToken"],
                   ids = step["special_tokens"][special["id"].as<std::string>()]["ids"];
        if (!ids.present()) ids.fail("is missing");
        for (const Token id : ids.as_list<Token>()) slots.push_back({id, false, special["type_id"].value_or<Token>(0)});
    }
    return slots;
}

Encoding PostProcessor::operator()(std::span<const Token> first, std::optional<std::span<const Token>> second) const {
    Encoding encoding;
    for (const Slot& slot : second ? pair_ : single_) {
        const std::span<const Token> text = slot.is_second && second ? *second : first;
        const std::span<const Token> tokens = slot.token ? std::span(&*slot.token, 1) : text;
        encoding.tokens.insert(encoding.tokens.end(), tokens.begin(), tokens.end());
        encoding.types.resize(encoding.tokens.size(), slot.type);
    }
    return encoding;
}

TokenDecoder::TokenDecoder(const Json& settings) {
    const auto replace = [&](const std::string& from, const std::string& to) {
        steps_.emplace_back([=](std::string& name) { replace_all(name, from, to); });
    };
    if (!settings.present()) {  // the names are joined by spaces
        steps_.emplace_back([](std::string& name) { name.insert(name.begin(), ' '); });
        strips_leading_space_ = true;
    }
    bool fused = false;
    for (const Json& step : steps_of(settings, "decoders")) {
        const std::string type = type_of(step);
        if (type == "ByteLevel") {
            steps_.emplace_back(unspell_bytes);
        } else if (type == "ByteFallback") {
            steps_.emplace_back(unspell_fallback_byte);
        } else if (type == "Replace" && step["pattern"]["String"].present()) {
            replace(step["pattern"]["String"].as<std::string>(), step["content"].as<std::string>());
        } else if (type == "Metaspace") {
            replace(step["replacement"].as<std::string>(), " ");
            strips_leading_space_ = prepend_scheme(step) != "never";
        } else if (type == "WordPiece") {
            steps_.emplace_back([prefix = step["prefix"].value_or<std::string>("##")](std::string& name) {
                name = name.starts_with(prefix) ? name.substr(prefix.size()) : ' ' + name;
            });
            if (step["cleanup"].value_or(true))
                for (const std::string mark : {".", "?", "!", ","}) replace(' ' + mark, mark);
            strips_leading_space_ = true;
        } else if (type == "Fuse") {
            fused = true;
        } else if (type == "Strip" && fused && step["content"].as<std::string>() == " " &&
                   step["start"].as<std::size_t>() <= 1 && step["stop"].as<std::size_t>() == 0) {
            strips_leading_space_ = step["start"].as<std::size_t>() == 1;
        } else {
            refuse(step);
        }
    }
}

std::string TokenDecoder::operator()(std::string_view name) const {
    std::string bytes(name);
    for (const auto& step : steps_) step(bytes);
    return bytes;
}

}  // namespace vinostream
