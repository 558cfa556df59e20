#include "voice/espeak.hpp"

#include <clocale>
#include <cstdlib>
#include <mutex>

#include "platform/library.hpp"
#include "text/utf8.hpp"
#include "vinostream/errors.hpp"

namespace vinostream {
namespace {

/// The library keeps its state in globals, so the process has one of these.
class Espeak {
public:
    Espeak() {
        const char* chosen = std::getenv("VINOSTREAM_ESPEAK");
        if (!library_.load(chosen && *chosen ? chosen : "libespeak-ng.so.1")) fail(Library::last_error());
        set_voice_ = find<int(const char*)>("espeak_ng_SetVoiceByName");
        to_phonemes_ = find<const char*(const void**, int, int)>("espeak_TextToPhonemes");

        // Unlike espeak_Initialize, these two open no sound device. The second sets the process's locale.
        const std::string locale = std::setlocale(LC_CTYPE, nullptr);
        find<void(const char*)>("espeak_ng_InitializePath")(nullptr);
        const int status = find<int(void*)>("espeak_ng_Initialize")(nullptr);
        std::setlocale(LC_CTYPE, locale.c_str());
        if (status != 0) fail("its data cannot be read");
    }

    std::string phonemize(const std::string& voice, const std::string& text) {
        constexpr int kUtf8 = 1, kIpa = 2;
        const std::lock_guard lock(mutex_);
        if (voice != voice_) {
            voice_.clear();
            if (set_voice_(voice.c_str()) != 0)
                throw Error("the installed espeak-ng lacks the language '" + voice + "'");
            voice_ = voice;
        }
        std::string phonemes;
        for (const void* rest = text.c_str(); rest;) {  // a clause at a time
            const char* clause = to_phonemes_(&rest, kUtf8, kIpa);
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

}  // namespace

Phonemizer espeak_phonemizer(const std::string& voice) {
    static auto* const espeak = new Espeak;  // never destroyed, since an engine may use it until the process exits
    espeak->phonemize(voice, "");
    return [voice](const std::string& text) { return espeak->phonemize(voice, text); };
}

}  // namespace vinostream
