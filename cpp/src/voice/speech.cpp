#include "vinostream/speech.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <fstream>

#include "vinostream/errors.hpp"

namespace vinostream {

double Speech::duration() const {
    return samples.empty() ? 0 : static_cast<double>(samples.size()) / static_cast<double>(sample_rate);
}

std::string Speech::text_until(double seconds) const {
    const auto unsaid = std::ranges::find_if_not(words, [=](const SpokenWord& word) { return word.end <= seconds; });
    if (unsaid == words.end()) return seconds >= start || !words.empty() ? text : "";
    return unsaid == words.begin() ? "" : text.substr(0, unsaid[-1].offset + unsaid[-1].text.size());
}

void Speech::append(const Speech& next) {
    samples.insert(samples.end(), next.samples.begin(), next.samples.end());
    for (const SpokenWord& word : next.words) words.emplace_back(word).offset += text.size();
    text += next.text;
    warnings.insert(warnings.end(), next.warnings.begin(), next.warnings.end());
}

void Speech::save(const std::filesystem::path& file) const {
    const std::size_t bytes = 2 * samples.size();
    if (bytes + 36 > UINT32_MAX) throw AudioError(file, "a WAV file cannot hold so many samples");
    std::ofstream out(file, std::ios::binary);
    const auto put = [&](std::size_t value, int size) {
        for (int i = 0; i < size; ++i) out.put(static_cast<char>(value >> 8 * i));
    };
    out << "RIFF", put(bytes + 36, 4);
    out << "WAVEfmt ", put(16, 4);
    put(1, 2), put(1, 2);  // integers, one channel
    put(sample_rate, 4), put(2 * sample_rate, 4);
    put(2, 2), put(16, 2);  // a sample's bytes and bits
    out << "data", put(bytes, 4);
    for (const float sample : samples) put(std::lround(std::clamp(sample, -1.f, 1.f) * 32767), 2);
    if (!out.flush()) throw AudioError(file, "cannot be written");
}

}  // namespace vinostream
