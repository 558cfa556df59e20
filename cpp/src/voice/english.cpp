#include "voice/english.hpp"

#include "text/regex.hpp"

namespace vinostream {
namespace {

struct Currency {
    std::string_view sign;
    const char *unit, *units, *cent, *cents;
};

constexpr Currency kCurrencies[] = {{"$", "dollar", "dollars", "cent", "cents"},
                                    {"€", "euro", "euros", "cent", "cents"},
                                    {"£", "pound", "pounds", "penny", "pence"}};

std::string counted(const std::string& number, const char* one, const char* several) {
    return number + " " + (number == "1" ? one : several);
}

std::string price(const std::string& amount, const Currency& currency) {
    const std::size_t point = amount.find('.');
    if (point == amount.npos || point + 3 != amount.size()) return counted(amount, currency.unit, currency.units);
    const std::string whole = amount.substr(0, point), part = amount.substr(point + 1 + (amount[point + 1] == '0'));
    const std::string units = counted(whole, currency.unit, currency.units);
    const std::string cents = counted(part, currency.cent, currency.cents);
    return part == "0" ? units : whole == "0" ? cents : units + " and " + cents;
}

}  // namespace

bool may_break_before(std::string_view word, std::size_t words_before) {
    static const Regex opener("^(and|but|or|so|because|although|while|when|where|which|who|that|if|unless|until)$");
    static const Regex preposition("^(in|on|at|for|with|from|by|about|after|before|during|between|through)$");
    return (words_before >= 6 && opener.finds(word)) || (words_before >= 9 && preposition.finds(word));
}

void spell_out_symbols(Phrase& phrase) {
    static const Regex money(R"([$€£][0-9][0-9,]*(\.[0-9]+)?$)"), magnitude("^(thousand|(m|b|tr)illion)$"),
        product(R"(\*)");
    for (auto word = phrase.begin(); word != phrase.end(); ++word) {
        word->spoken = product.replace(word->spoken, " times ");
        const std::vector<std::string_view> found = money.find_all(word->spoken);
        for (const Currency& currency : kCurrencies) {
            if (found.empty() || !found[0].starts_with(currency.sign)) continue;
            const std::string amount(found[0].substr(currency.sign.size()));
            const bool goes_on = !word->pause && word + 1 != phrase.end() && magnitude.finds(word[1].spoken);
            if (goes_on) word[1].spoken += std::string(" ") + currency.units;
            word->spoken = money.replace(word->spoken, goes_on ? amount : price(amount, currency));
            break;
        }
    }
}

}  // namespace vinostream
