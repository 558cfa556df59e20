#include "pipelines/document_encoder.hpp"

#include <stdexcept>

#include "platform/parallel.hpp"
#include "text/lowercase.hpp"
#include "text/utf8.hpp"

namespace vinostream {
namespace {

std::size_t choose_length(const EncoderOptions& options, const SentenceSettings& settings, std::size_t context) {
    if (options.max_length == 0u || options.max_length > context)
        throw std::invalid_argument("max_length must be between 1 and the model's " + std::to_string(context));
    return options.max_length.value_or(std::min(settings.max_length.value_or(context), context));
}

}  // namespace

/// A text as the network gets it.
struct DocumentEncoder::Pieces {
    std::vector<Floats> inputs;
    std::vector<std::size_t> lengths;
};

DocumentEncoder::DocumentEncoder(const ModelSource& source, std::unique_ptr<Encoder> encoder, Pooling pooling,
                                 const SentenceSettings& settings, const EncoderOptions& options)
    : tokenizer_(source.tokenizer()),
      vocabulary_(encoder->info.vocabulary),
      max_length_(choose_length(options, settings, encoder->info.context)),
      long_texts_(options.long_texts),
      lower_case_(settings.lower_case),
      threads_(source.options.threads.value_or(1)),
      description_(encoder->info.description),
      network_(std::make_unique<PooledEncoder>(std::move(encoder), pooling), threads_) {
    if (long_texts_ != "split" && long_texts_ != "truncate" && long_texts_ != "refuse")
        throw std::invalid_argument("long_texts must be 'split', 'truncate' or 'refuse', not '" + long_texts_ + "'");
    description_.insert({{"max_length", max_length_}, {"pooling", name_of(pooling)}});
}

std::vector<Token> DocumentEncoder::tokens_of(const std::string& text) const {
    return tokenizer_.encode(lower_case_ && utf8::is_valid(text) ? to_lowercase(text) : text, false);
}

/// `lead` has the tokens of the query or of the prompt.
DocumentEncoder::Pieces DocumentEncoder::cut(const Text& text, std::size_t index, const Frame& frame,
                                             const std::vector<Token>& lead) const {
    Pieces pieces;
    const auto framed = [&](std::span<const Token> part) {
        if (frame.query) return tokenizer_.post_process(lead, part);
        std::vector<Token> prompted = lead;
        prompted.insert(prompted.end(), part.begin(), part.end());
        return tokenizer_.post_process(prompted);
    };
    const auto add = [&](const Encoding& encoding, std::size_t length) {
        const std::string name = "text " + std::to_string(index);
        if (encoding.tokens.empty()) throw std::invalid_argument(name + " is empty, and this model needs a token");
        for (const Token token : encoding.tokens)
            if (static_cast<std::size_t>(token) >= vocabulary_)
                throw std::invalid_argument(name + " has the token " + std::to_string(token) +
                                            ", which the model lacks");
        const std::size_t before = std::ranges::search(encoding.tokens, lead).end() - encoding.tokens.begin();
        pieces.inputs.push_back(PooledEncoder::input_of(encoding, frame.pools_prompt ? 0 : before));
        pieces.lengths.push_back(length);
    };

    const auto* written = std::get_if<std::string>(&text);
    if (written && !frame.prompt.empty()) {  // a token may reach across the prompt's end
        const Encoding whole = tokenizer_.post_process(tokens_of(frame.prompt + *written));
        if (whole.tokens.size() <= max_length_) return add(whole, 1), pieces;
    }
    std::vector<Token> own = written ? tokens_of(*written) : std::get<std::vector<Token>>(text);
    const std::size_t taken = framed({}).tokens.size(), room = max_length_ - std::min(taken, max_length_);
    if (taken + own.size() > max_length_) {
        const std::string limit = ", and the model reads " + std::to_string(max_length_);
        if (long_texts_ == "refuse")
            throw std::invalid_argument("text " + std::to_string(index) + " is too long: it takes " +
                                        std::to_string(taken + own.size()) + " tokens" + limit);
        // With less room for the text, reading the same start again and again would be nearly all the work.
        if (room < (long_texts_ == "split" ? std::max<std::size_t>(max_length_ / 4, 1) : 1))
            throw std::invalid_argument(std::string(frame.query ? "the query" : "the prompt") +
                                        " is too long for text " + std::to_string(index) + ": it takes " +
                                        std::to_string(taken) + " tokens" + limit);
        if (long_texts_ == "truncate") own.resize(room);
    }
    const std::size_t parts = own.empty() ? 1 : kernels::divide_up(own.size(), room);
    for (std::size_t part = 0; part < parts; ++part) {
        const std::size_t begin = own.size() * part / parts, length = own.size() * (part + 1) / parts - begin;
        add(framed(std::span(own).subspan(begin, length)), length);
    }
    return pieces;
}

EncodingHandle DocumentEncoder::submit(const std::vector<Text>& texts, const Frame& frame) {
    constexpr std::size_t kTextsPerTask = 16, kTextsBetweenChecks = 1024;
    const std::vector<Token> lead = tokens_of(frame.query.value_or(frame.prompt));
    std::vector<Pieces> cuts(texts.size());
    for (std::size_t first = 0; first < texts.size(); first += kTextsBetweenChecks) {
        Interruptible::check();
        const std::size_t count = std::min(kTextsBetweenChecks, texts.size() - first);
        parallel_for(std::min(threads_, kernels::divide_up(count, kTextsPerTask)), count,
                     [&](std::size_t i) { cuts[first + i] = cut(texts[first + i], first + i, frame, lead); });
    }

    EncodingResult known;
    std::vector<Floats> inputs;
    std::vector<std::vector<std::size_t>> lengths;
    for (Pieces& pieces : cuts) {
        if (pieces.inputs.size() > 1) known.split_texts.push_back(lengths.size());
        for (const Floats& input : pieces.inputs) known.num_input_tokens += PooledEncoder::tokens_in(input);
        std::ranges::move(pieces.inputs, std::back_inserter(inputs));
        lengths.push_back(std::move(pieces.lengths));
    }
    const auto settle = [known, lengths = std::move(lengths), join = frame.join](Settled<Floats> settled) {
        EncodingResult result = known;
        result.status = settled.status;
        for (auto next = settled.items.begin(); const std::vector<std::size_t>& of_text : lengths) {
            if (settled.items.end() - next < std::ssize(of_text)) break;
            std::vector<Part> parts;
            for (const std::size_t length : of_text) parts.push_back({std::move(*next++), length});
            result.vectors.push_back(join(parts));
        }
        return result;
    };
    // Somebody waits for the scores of a query's texts, however many they are.
    const bool is_bulk = !frame.query && known.num_input_tokens > Encoder::kPassTokens;
    const std::size_t cost = inputs.empty() ? 1 : known.num_input_tokens / inputs.size();
    return EncodingHandle(network_.start(std::move(inputs), is_bulk ? Priority::bulk : Priority::interactive, cost),
                          settle);
}

}  // namespace vinostream
