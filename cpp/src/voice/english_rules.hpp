#pragma once

#include <string_view>

// How written English is read. Each rule rewrites what those above it have left, so the particular come first, and many
// only bring a form nearer to one that a later rule knows: "$5-10k" becomes "five to $10k". rewriting.hpp explains the
// right side, and english_words.hpp has the «lists». What stands before \K is only looked at.
namespace vinostream::english {

struct ReadingRule {
    std::string_view pattern, reading;
};

constexpr ReadingRule kReadingRules[] = {
    // Variants of characters
    {R"(’)", "'"},
    {R"([−‑‒])", "-"},
    {R"(⁄)", "/"},
    {R"((?:\d|\)|\b(?!«unit»[²³])\p{L}\p{L}?)\K([⁻⁰¹²³⁴-⁹]+))", "^{lowered 1}"},
    {R"(([₀-₉]+))", "{lowered 1}"},
    {R"(€ ?\d+\K,(?=\d\d«end»)|«start»\d+\K,(?=\d\d ?€))", "."},
    {R"((«vulgar»))", " {vulgar 1}"},

    // The internet
    {R"(<?\b(?:mailto:)?([\w.+-]+@[\w-]+(?:\.[\w-]+)+)>?)", "{address 1}"},
    {R"(<?\b(?:https?://|(?=www\.))([^ <>]*[\w=])/?>?)", "{address 1}"},
    {R"(«start»((?:[\w-]+\.)+(?:«domain»|«filetype»)(?:[/:][^ ]*\w)?)/?)", "{address 1}"},
    {R"(«start»(\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?)«end»)", "{address 1}"},
    {R"(_)", " "},

    // Dates
    {R"(«start»\d{4}-\d\d-\d\d\KT(\d\d:\d\d)(?::00(?:\.0+)?|(:\d\d)(?:\.\d+)?)?)", " at $1$2 "},
    {R"( at \d\d:\d\d(?::\d\d)? \KZ\b)", "U.T.C"},
    {R"(«start»(«year»)([-/]|\.(?=\d\d\.\d\d))(«moy»)\2(«dom»)«end»)", "{monthname 3} {ordinal 4} {paired 1}"},
    {R"(«start»(«moy»)([-/])(«dom»)\2(«year»)«end»)", "{monthname 1} {ordinal 3} {paired 4}"},
    {R"(«start»(«moy»)/(«dom»)/(\d\d)«end»)", "{monthname 1} {ordinal 2} {shortyear 3}"},
    {R"(«start»(«dom»)([-/.])(«moy»)\2(«year»)«end»)", "the {ordinal 1} of {monthname 3} {paired 4}"},
    {R"(«start»(«dom»)/(«moy»)/(\d\d)«end»)", "the {ordinal 1} of {monthname 2} {shortyear 3}"},
    {R"(\b(?:[Oo]n|[Dd]ue|«day»\.?,?) \K(?!9/11)(«moy»)/(«dom»)«end»(?! of\b| «measure»))",
     "{monthname 1} {ordinal 2}"},
    {R"(«start»(«dom»)-(«month»)-(«year»)«end»)", "$1 $2 $3"},
    {R"(\b(«day»)\.?«dash»(«day»)\b)", "{day 1} to {day 2}"},
    {R"(\b(«day»)\b\.?(?=,? (?:the )?(?:\d|«month»\b)))", "{day 1}"},
    {R"(\b(?:[Oo]n|[Nn]ext|[Ll]ast|[Ee]very|[Bb]y|[Uu]ntil|[Tt]his) \K(«day»)\b\.?)", "{day 1}"},
    {R"(\b(«month»)\.?«dash»(«month»)\b)", "{month 1} to {month 2}"},
    {R"(\b«month»\.? «dom»\K«dash»(?=«month»\.? \d))", " to "},
    {R"(\b(«month»)\.? («dom»)«th»?«dash»(«dom»)«th»?«end»(?! ?«meridiem»))", "{month 1} {ordinal 2} to {ordinal 3}"},
    {R"((?:\b[Tt]he )?«start»(«dom»)«th»?«dash»(«dom»)«th»? («month»)\b)",
     "the {ordinal 1} to the {ordinal 2} of {month 3}"},
    {R"((?:\b[Tt]he )?«start»(«dom»)«th»? (?:of )?(«month»)\b(?!\.? «dom»«th»?«end»)\.?)",
     "the {ordinal 1} of {month 2}"},
    {R"(\b(«month»)\.? («dom»)«th»?«end»(?:(,?) («year»)«end»)?)", "{month 1} {ordinal 2}$3 {paired 4}"},
    {R"(\b(«month»)\.?,? («year»)«end»(?!«dash»\d))", "{month 1} {paired 2}"},
    {R"(\b(?:[Ii]n|[Ss]ince|[Uu]ntil|early|late|mid)[ -]\K(?!Jan\b)(«month»)\b\.?)", "{month 1}"},

    // Telephones, and other numbers that are no amounts
    {R"(«start»(?:\+?(1)[-. ])?\(?([89])00(?:\)? |\)|[-.])(\d{3})[-. ](\d{4})«end»)",
     "{digits 1} {digits 2} hundred, {digits 3}, {digits 4}"},
    {R"((?:(\+)|«start»)(?:(1)[-. ])?\(?(\d{3})(?:\)? |\)|[-.])(\d{3})[-. ](\d{4})«end»)",
     "$1 {digits 2} {digits 3}, {digits 4}, {digits 5}"},
    {R"(«start»1-(8\d\d)-(?=\p{Lu}))", "one {tollfree 1}, "},
    {R"((?<![\w)])(\+\d{1,3}|\(?0\d{1,4})(?=(?:\)?[- ]?\(?\d){6})((?:\)?[- ]?\(?\d++)+)«end»)",
     "{dialled 1}, {dialled 2}"},
    {R"(«start»(?!\d\d0-\d\d[05]0)(\d{3}-\d{4})«end»(?!-\d))", "{dialled 1}"},
    {R"(«start»(\d+(?:-\d+){2,}(?<=\d\d|\d\d-\d)|\d{4}(?: \d{4}){3})«end»)", "{dialled 1}"},
    {R"(\b(?i:call|calling|called|dial|dialed|dialled|ring|text) \K(911|999|112|111|[2-8]11|988)«end»(?! «counted»))",
     "{digits 1}"},
    {R"(\b(?:(?i:code|zip|postcode|passcode|password|account number|order number)|PIN|ID|OTP)(?: is|:)? #?\K(\d{3,})«end»)",
     "{digits 1}"},

    // Times
    {R"((?:\d|\d ?«meridiem»)\K«dash»(?=«hour»(?::[0-5]\d|(?:\.[0-5]\d)? ?«meridiem»)))", " to "},
    {R"(«start»(«hour»):([0-5]\d):(?:00|([0-5]\d)) ?(«meridiem»))", "{clock 1 2 4} {letters 4} {seconds 3}"},
    {R"(\b(?:at|is|now) \K(«hour»):([0-5]\d):(?:00|([0-5]\d))«end»)", "{clock 1 2} {seconds 3}"},
    {R"(«start»(\d\d?):([0-5]\d):([0-5]\d)«end»)", "{duration 1 2 3}"},
    {R"(«start»(«hour»)(?:[:.]([0-5]\d))? ?(«meridiem»))", "{clock 1 2 3} {letters 3}"},
    {R"(«start»00:(?!00)([0-5]\d)«end»)", "12:$1 A.M"},
    {R"(«start»(«hour»):00(?= o'clock))", "{cardinal 1}"},
    {R"(«start»(«hour»):([0-5]\d)«end»)", "{clock 1 2}"},
    {R"(«start»\d+ ?h ?\d+\K ?m\b)", " min"},
    {R"(«start»\d+\Km(?= ?\d+s\b))", " min"},
    {R"(\b(UTC|GMT|[ECMP][SD]T|CES?T|BST|(?<=\.M )[ECP]T)\b)", "{letters 1}"},
    {R"(\b(?:U\.T\.C|G\.M\.T)\K-(?=\d))", " minus "},

    // Addresses. "St." and "Dr." are streets after a number or a name, unless a name follows.
    {R"(«start»(\d{1,5})([A-Z])?(?= (?:«compass»\.? )?(?:(?:«name»|\d+«th») ){1,3})"
     R"((?:«street»|Street|Avenue|Road|Drive|Boulevard|Lane|Way|Court|Place)\b(?<!St|Dr)|)"
     R"( (?:«compass»\.? )?(?:(?:«name»|\d+«th») ){1,3}(?:St|Dr)\b))",
     "{paired 1} {letters 2}"},
    {R"(\b(«compass»)\.?(?= (?:(?:«name»|\d+«th») ){1,2}(?:«street»|Street|Avenue|Road)\b))", "{compass 1}"},
    {R"((?:\b(?!«opener»)«name»|\d«th») \K(?!St\.? «saint»|Dr\.? (?!«compass»\b|«label»\b|Suite)«name»)(«street»)\b\.?)",
     "{street 1}"},
    {R"(\b(?:street|avenue|road|boulevard),? \K(NE|NW|SE|SW)\b)", "{compass 1}"},
    {R"((?:«name»,? |^)\K(«state»),? (\d{5})(?:-(\d{4}))?«end»)", "{state 1} {digits 2} {digits 3}"},
    {R"(\b(?:in|from|to|of|near) (?:«name» )?«name», \K(?!OK|OR|IN|ID|LA|MD)(«state»)\b)", "{state 1}"},
    {R"(\bP\.? ?O\.?(?= Box))", "P.O"},

    // Abbreviations
    {R"(\b(«title»)(?:\.|(?<=Mr|Mrs|Ms|Dr|St|Mt|Prof|Sgt|Lt|Capt))(?= (?:and |& )?\p{Lu}| [\x{100000}-\x{10FFFD}]))",
     "{title 1}"},
    {R"((?<![\w.']|\d )(«label»)(?:\. ?|(?<=Apt|Ste|Rm|Fig|Vol|vol|ext|Hwy|pp) )(?=#?\d|«smallroman»(?<!\bI)))",
     "{label 1} "},
    {R"((?<![\w./])(«link»|«short»)(?:(?<=/)|(?![\w/]|\.\w))\.?)", " {abbreviation 1} "},
    {R"(«name» \Kv\.?(?= «name»))", "versus"},
    {R"((?:«name»|&) \KCo\.)", "company"},
    {R"(\b(?i:room|suite|apartment|flight|box|route|highway|gate|bus|extension|boeing) #?\K(\d{3,4})«end»)",
     "{paired 1}"},

    // Roman numerals. A lone letter needs more reason than the others.
    {R"(\bWW ?(II?|[12])\b)", "World War $1"},
    {R"(\b«ruler» (?:«name» ){1,2}\K(«smallroman»)(?!'[^s]))", "the {regnal 1}"},
    {R"(\b«regnal» (?:«name» (?=II))?\K(?!I\b(?![.,;:]|'s| (?:of|is|has|reigned|ruled)\b))(«smallroman»))",
     "the {regnal 1}"},
    {R"(\b(?:«numbered»|CHAPTER|PART|BOOK|ACT|SCENE|volume|figure) \K(?![LCDM]\b|I'[^s]|(?<=Mark )I\b)(«roman»))",
     "{roman 1}"},
    {R"(\b(?i:«numbered») \K(?=\w\w)(«smallroman»))", "{roman 1}"},
    {R"((?:\b(?:an|the|An|The|by|via|of|and|with|given) \K|^(?=IV \p{Ll}))IV\b)", "I.V"},
    {R"(\b(?!XXX?\b)(?=\w\w)(«smallroman»))", "{roman 1}"},
    {R"(\b(?=[ivx]{2})(?!xxx?\b)(x{0,3}(?:i[xv]|v?i{0,3}))(?<=\w)\b)", "{roman 1}"},
    {R"(\b(?=M[CM]\w\w)(«roman»))", "{romanyear 1}"},
    {R"(\b(X{1,3}L|XXX?)\b)", "{letters 1}"},

    // Ranges, and signs before numbers
    {R"(\d\K ?- ?(?=«number» ?[=+*×])|[=+*×] ?«number»\K ?- ?(?=\d)|(?<=\^)-(?=\d))", " minus "},
    {R"(«year»\K«dash»(?=(?i:present|now|today)\b))", " to "},
    {R"(«start»(«year»)(?:«dash»|/)(\d\d)«end»)", "{paired 1} to {shortyear 2}"},
    {R"((«currency»)(«whole»)«dash»(?:\1)?(«number»))", "{cardinal 2} to $1$3"},
    {R"(«start»(\d+)-\1«end»)", "$1 $1"},
    {R"(«start»«number»(?:%|°[CF]?|\p{L}{1,3})?\K«dash»(?=«currency»?\d))", " to "},
    {R"((?<![\w)%])[-–](?=«currency»?\.?\d))", " minus "},
    {R"((«currency»)-(?=\d))", " minus $1"},
    {R"(~ ?(?=«currency»?\d))", " about "},
    {R"(#(\p{Lu}{0,3})(\d{5,}))", " number {letters 1} {digits 2}"},
    {R"(#(?=\p{Lu}{0,3}\d))", " number "},
    {R"((?<!\w)#(?=\p{L}))", " hashtag "},
    {R"((?<=\b[A-G])#)", " sharp "},
    {R"((?<![-=])<(?= ?«currency»?\d| \w))", " less than "},
    {R"((?<![-=])>(?= ?«currency»?\d)|(?<= )>(?= \w))", " greater than "},

    // Money
    {R"(«start»(«number»)( «scale»(?<=\w{4}))? ?(«currency»)(?![\w$]| ?\d))", "$3$1$2"},
    {R"((?<!\w)(«currency») ?«number»(?: ?«scale»)?\K ?/ ?(?=«period»|«unit»\b))", " /"},
    {R"(\b[Aa]n? \K(«currency») ?(«number»)(?: ?(«scale»)\b)?(?= «noun»))", "{priced 2 1 3}"},
    {R"((?<![\p{L}])(«currency») ?(«number»)(?:(«scale»)\b|[ -](?=\w\w)(«scale»)\b)?)", " {money 2 1 3 4} "},
    {R"(«start»(\d\d?)p\b)", "$1 pence"},

    // Decades, before "s" is taken for seconds
    {R"(«start»(\d{3}0)'?s\b)", "{decade 1}"},
    {R"((?:(?<!\w)['‘]|\b(?i:the|his|her|their|my|your|our|early|late|mid|and|upper|low|high)[ -]\K)(\d0)'?s\b)",
     "{decade 1}"},
    {R"(\b(?:of|in) \K['‘](\d\d)«end»)", "{shortyear 1}"},

    // Inches, which often come in fractions
    {R"(«start»([3-7])['′] ?(1[01]|\d)(?:["″]|'')?(?!\w))", "$1 foot $2"},
    {R"(\d\K(?:["″]|in\b| in\.(?= )| in(?= (?:[x×]|long|wide|tall|high|thick|deep)\b)))", " inches"},
    {R"(«start»(24/7(?:/365)?|9/11|50/50|20/20)«end»)", "{apart 1}"},
    {R"(\b(?i:rate[ds]?|rating|scored?|gave|give|got)\b(?: \w+){0,2}:? «number»\K/(?=\d+«end»))", " out of "},
    {R"(«start»«number»\K/(?=\d+ (?:stars|points)\b|10 «counted»))", " out of "},
    {R"(«start»(\d+)[ -]([1-9]\d?)/([2-9]|1[026]|32|64)(?!\d|[./]\d)(?: ?(«unit»)(?![\p{L}'])(?:\.(?= ))?)?)",
     "{cardinal 1} and {part 2 3} {plural 4}"},
    {R"(\b[Aa]n? \K([1-9]\d?)/([2348]|16|32|64)[ -]?(«measure»|«unit»\b))", "{fraction 1 2} {single 3}"},
    {R"(«start»([1-9]\d?)/([2-9]|1[06]|32|64) ?(«measure»|«unit»(?![\w/])))", "{share 1 2 3}"},
    {R"(«start»([1-9]|1[0-5](?=/(?:16|32|64)))/([2-9]|1[026]|32|64|(?<=\b1/)100+)«th»?s?«end»)", "{fraction 1 2}"},
    {R"(«start»(«moy»)/(«year»)«end»)", "{monthname 1} {paired 2}"},
    {R"(«start»«number»\K/(?=(?:5|10|20|50|100)«end»))", " out of "},
    {R"(\d\K/(?=\d))", " over "},
    {R"(\d\K / (?=\d))", " divided by "},

    // Units
    {R"(\d\K′)", " ft"},
    {R"((?:\d|\d ?«unit»)\K(?: ?× ?| x |x)(?=«number»(?: ?(?:«unit»|pixels)(?!\w)|(?<=\d{3}))))", " by "},
    {R"(«start»\d\Kx(?=\d«end»(?! ?=)))", " by "},
    {R"(«start»«number»\K(?: ?[x*] ?(?=\d)|x\b))", " times "},
    {R"(\d\K ?bn\b)", " billion"},
    {R"(«start»«number»\K(?:(M|mn|tn|(?<=\.\d|\.\d\d)[BKk])\b|([mkKB])(?= (?:people|users|views|followers|copies)\b)))",
     " {scale 1}{scale 2}"},
    {R"(\d\K ?(?:sq\.? ?(«unit»)\b|(«unit»)²|(?<= )([ck]?m)2\b))", " square $1$2$3"},
    {R"(\d\K ?(?:cu\.? ?(«unit»)\b|(«unit»)³|(?<= )([ck]?m)3\b))", " cubic $1$2$3"},
    {R"(\b[Aa]n? \K(«number») ?(?:(square|cubic) )?(«unit»)\.?(?= «noun»))", "{cardinal 1} $2 {single 3}"},
    {R"(«start»(«number»)-(«unit»)(?![\w']))", "{cardinal 1} {single 2}"},
    {R"((?:«start»|(?<=[hmn]))(«number») ?(?:(square|cubic) )?(«unit»)(?![\p{L}'&]|-\p{L})(?:\.(?= ))?)",
     " {cardinal 1} $2 {units 3 1} "},
    {R"(\b(km|mi|m|ft|mg|g|kg|[kMG]B|[MG]b)(?=/(?:h|hr|s|kg|dL|L)\b))", "{plural 1}"},
    {R"( /(«unit»)(?!\p{L})|(?<=\p{L}s|feet)/(«unit»)(?!\p{L}))", " per {single 1}{single 2}"},
    {R"((?<=\w) ?/(?=«period»))", " per "},
    {R"(\bper \K(«unit»)\b(?![-']))", "{single 1}"},
    {R"(\b(km|kg|mph|kWh|lbs|°[CF])\b)", "{plural 1}"},
    {R"(\^2«end»|\b(?:seconds?)\K ?²)", " squared "},
    {R"(\^3«end»)", " cubed "},
    {R"(\w\K\^(?= ?\w))", " to the power of "},

    // Signs
    {R"(\b(\p{Lu})&(\p{Lu})\b)", "{letters 1} and {letters 2}"},
    {R"((«sign»))", " {sign 1} "},
    {R"((?<![\w/.~])[\p{L}-]+\K/(?=[\p{L}-]+(?![\w/])))", " "},
    {R"(«start»«number»\K:(?=\d))", " to "},

    // What is left of numbers
    {R"(«start»(«whole»)«th»\b)", "{ordinal 1}"},
    {R"(\bv(?=\d+(?:\.\d|\b)))", "version "},
    {R"((\d+(?:\.\d+){2,})|\b(?i:version|release|python|iOS|macOS|section) ?\K(\d+\.[1-9]\d)«end»)",
     " {version 1}{version 2} "},
    {R"(\b(?:AD|A\.D\.) \K(\d{3,4})«end»|«start»(\d{3,4})(?= (?:AD|BC|BCE|CE|A\.D|B\.C)\b))", "{paired 1}{paired 2}"},
    {R"((?:\d|\p{Ll}) \K(BCE?|AD|CE)\b|\b(AD)(?= \p{Ll}))", "{letters 1}{letters 2}"},
    {R"(\b(?i:in|since|until|by|from|to|of|the|year|circa|before|after|between|and|early|late|mid)[ -]\K(«year»)«end»)",
     "{paired 1}"},
    {R"(«start»(?<!equals |plus |minus |times )(«year»)«end»(?! «counted»| (?:equals|plus|minus)\b))", "{paired 1}"},
    {R"(\b(\p{Lu}{1,2})-?(?=\d)|(?<=\d)(\p{Lu}{1,2})(?!\p{L}))", " {letters 1}{letters 2} "},
    {R"((?<=\p{Lu} |\p{L})(?<!\bI |\bA )(\d{3,4})(?![0-9]|[.,]\d| «counted»)|«start»(\d{3,4})(?=p\b| \p{Lu}\b(?<!I)))",
     " {paired 1}{paired 2} "},
    {R"((?<![0-9.,])(0\d+|\d{8,})(?![0-9]|[.,]\d))", " {digits 1} "},
    {R"((?<=\p{L})-(?=\d)|(?<=\d)-(?=\w))", " "},
    {R"((«number»)('s\b)?)", " {cardinal 1}$2 "},
    {R"( (?=[,.;:!?](?: |$)))", ""},
};

}  // namespace vinostream::english
