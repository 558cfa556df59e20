#pragma once

#include <string>
#include <string_view>

namespace vinostream {

/// Unicode's lower case of each character, in any locale. The text must be valid UTF-8.
std::string to_lowercase(std::string_view text);

}  // namespace vinostream
