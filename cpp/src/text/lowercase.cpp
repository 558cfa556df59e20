#include "text/lowercase.hpp"

#include <pcre2.h>

#include <stdexcept>

#include "text/regex.hpp"

namespace vinostream {

std::string to_lowercase(std::string_view text) {
    // The one capital whose lower case is two characters, which PCRE2 leaves alone.
    static const Regex dotted_i = Regex::literal("\u0130");
    const std::string source = dotted_i.replace(text, "i\u0307");

    const auto bytes = [](const char* of) { return reinterpret_cast<PCRE2_SPTR>(of); };
    static const pcre2_code* const all = [&] {
        int error = 0;
        PCRE2_SIZE offset = 0;
        return pcre2_compile(bytes("(?s).+"), PCRE2_ZERO_TERMINATED, PCRE2_UTF | PCRE2_UCP, &error, &offset, nullptr);
    }();
    std::string lowered(2 * source.size() + 1, '\0');
    PCRE2_SIZE size = lowered.size();
    if (pcre2_substitute(all, bytes(source.data()), source.size(), 0, PCRE2_SUBSTITUTE_EXTENDED, nullptr, nullptr,
                         bytes("\\L$0"), PCRE2_ZERO_TERMINATED, reinterpret_cast<PCRE2_UCHAR*>(lowered.data()),
                         &size) < 0)
        throw std::invalid_argument("the text cannot be put in lower case");
    lowered.resize(size);
    return lowered;
}

}  // namespace vinostream
