#include "voice/espeak.hpp"

#include <clocale>
#include <cstdlib>
#include <mutex>

#include "platform/library.hpp"
#include "text/regex.hpp"
#include "text/utf8.hpp"
#include "vinostream/errors.hpp"

namespace vinostream {
namespace {

struct EspeakBuild {
    std::string library = "libespeak-ng.so.1", data;
};

/// The library keeps its state in globals, so the process has one of these.
class Espeak {
public:
    explicit Espeak(EspeakBuild build) {
        if (const char* chosen = std::getenv("VINOSTREAM_ESPEAK"); chosen && *chosen) build = {chosen, ""};
        if (!library_.load(build.library)) fail(Library::last_error());
        set_voice_ = find<int(const char*)>("espeak_ng_SetVoiceByName");
        to_phonemes_ = find<const char*(const void**, int, int)>("espeak_TextToPhonemes");

        // Unlike espeak_Initialize, these two open no sound device. The second sets the process's locale.
        const std::string locale = std::setlocale(LC_CTYPE, nullptr);
        find<void(const char*)>("espeak_ng_InitializePath")(build.data.empty() ? nullptr : build.data.c_str());
        const int status = find<int(void*)>("espeak_ng_Initialize")(nullptr);
        std::setlocale(LC_CTYPE, locale.c_str());
        if (status != 0) fail("its data cannot be read");
    }

    std::string version() const { return find<const char*(const char**)>("espeak_Info")(nullptr); }

    std::string phonemize(const std::string& voice, const std::string& text, char tie) {
        constexpr int kUtf8 = 1, kIpa = 2, kTied = 128;
        const std::lock_guard lock(mutex_);
        if (voice != voice_) {
            voice_.clear();
            if (set_voice_(voice.c_str()) != 0)
                throw Error("the installed espeak-ng lacks the language '" + voice + "'");
            voice_ = voice;
        }
        std::string phonemes;
        for (const void* rest = text.c_str(); rest;) {  // a clause at a time
            const char* clause = to_phonemes_(&rest, kUtf8, tie ? kIpa | kTied | tie << 8 : kIpa);
            if (!clause) break;
            for (bool in_flag = false; *clause; ++clause) {  // a flag such as "(en)" marks a foreign word
                in_flag |= *clause == '(';
                if (!in_flag) append(phonemes, *clause);
                in_flag &= *clause != ')';
            }
            append(phonemes, ' ');
        }
        if (phonemes.ends_with(' ')) phonemes.pop_back();
        return utf8::repair(phonemes);
    }

private:
    static void append(std::string& phonemes, char byte) {
        if (byte != ' ' || (!phonemes.empty() && phonemes.back() != ' ')) phonemes += byte;
    }

    [[noreturn]] static void fail(const std::string& cause) {
        throw Error("a voice needs espeak-ng for its phonemes (" + cause +
                    "). Install it with: sudo apt install espeak-ng (on Fedora: sudo dnf install espeak-ng)");
    }

    template <class Function>
    Function* find(const char* name) const {
        Function* function = library_.find<Function>(name);
        if (!function) fail(Library::last_error());
        return function;
    }

    Library library_;
    int (*set_voice_)(const char*);
    const char* (*to_phonemes_)(const void**, int, int);
    std::mutex mutex_;
    std::string voice_;
};

std::mutex espeak_build_mutex;
EspeakBuild espeak_build;

Espeak& espeak() {
    static auto* const loaded = [] {
        const std::lock_guard lock(espeak_build_mutex);
        return new Espeak(espeak_build);  // never destroyed, since an engine may use it until the process exits
    }();
    return *loaded;
}

}  // namespace

void prefer_espeak(const std::string& library, const std::string& data) {
    const std::lock_guard lock(espeak_build_mutex);
    espeak_build = {library, data};
}

void require_espeak(const std::string& voice) {
    espeak_phonemes(voice, "");
}

std::string espeak_version() {
    return espeak().version();
}

std::string espeak_phonemes(const std::string& voice, const std::string& text, char tie) {
    return espeak().phonemize(voice, text, tie);
}

std::string with_stress_on_vowels(const std::string& ipa) {
    static const Regex apostrophe("'"), colon(":"), joiners(R"([.\x{35C}\x{361}])"),
        onset("([ˈˌ])([^ aeiouyæɐɑɒɔəɘɚɛɜɝɞɤɨɪɯɵɶøœʉʊʌʏᵻAIOQWY]+)(?=[^ ])");
    const std::string typed = joiners.replace(colon.replace(apostrophe.replace(ipa, "ˈ"), "ː"), "");
    std::string moved = typed;
    for (const auto& parts : onset.find_groups(typed))
        moved.replace(parts[0].data() - typed.data(), parts[0].size(), std::string(parts[2]).append(parts[1]));
    return moved;
}

}  // namespace vinostream
