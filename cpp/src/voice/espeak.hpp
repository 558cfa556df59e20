#pragma once

#include <string>

// espeak-ng is under the GPL, so it is loaded at run time and never linked. Any thread may use these.
namespace vinostream {

/// Names a build to load in place of the system's, and the folder of its data. VINOSTREAM_ESPEAK still comes first, and
/// once espeak-ng is loaded this does nothing.
void prefer_espeak(const std::string& library, const std::string& data);

/// Throws an `Error` that says how to install it, or that it lacks this one of its voices, such as "en-us".
void require_espeak(const std::string& voice);
/// As "1.51".
std::string espeak_version();

/// The IPA of some words, without punctuation and with spaces between them. A `tie` joins the letters of one phoneme.
std::string espeak_phonemes(const std::string& voice, const std::string& text, char tie = 0);
/// IPA as a dictionary has it, with stress where espeak-ng marks it: right before the vowel.
std::string with_stress_on_vowels(const std::string& ipa);

}  // namespace vinostream
