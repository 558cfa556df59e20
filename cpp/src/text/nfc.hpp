#pragma once

#include <string>
#include <string_view>

namespace vinostream {

/// Unicode's normalisation form C, of valid UTF-8. The standard library has none, and ICU would add 30 MB to the wheel.
std::string to_nfc(std::string_view text);
/// Form D, except that Hangul syllables stay whole.
std::u32string decomposed(std::string_view text);

}  // namespace vinostream
