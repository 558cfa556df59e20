#pragma once

#include <string>
#include <string_view>

namespace vinostream {

// Unicode's normalisation forms, of valid UTF-8. The standard library has none, ICU would add 30 MB to the wheel, and
// utf8proc has no wheel for `pip install` to build with.
std::string to_nfc(std::string_view text);
std::string to_nfd(std::string_view text);
/// Form D, except that Hangul syllables stay whole.
std::u32string decomposed(std::string_view text);

}  // namespace vinostream
