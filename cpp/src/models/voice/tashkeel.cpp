#include "models/voice/tashkeel.hpp"

#include "core/json.hpp"
#include "graph/exported.hpp"
#include "graph/runtime.hpp"
#include "vinostream/errors.hpp"

namespace vinostream {

Tashkeel::Tashkeel(const std::filesystem::path& folder) {
    const Json letters = Json::load(folder / "input_id_map.json"), hints = Json::load(folder / "hint_id_map.json"),
               marks = Json::load(folder / "target_id_map.json");
    for (const auto& [letter, id] : letters.fields()) letters_[letter] = id.as<std::int64_t>();
    for (const auto& [hint, id] : hints.fields()) hints_[hint] = id.as<std::int64_t>();
    for (const auto& [mark, id] : marks.fields())
        if (mark != "_") marks_[id.as<std::size_t>()] = mark;
    if (!hints_.contains("")) hints.fail("has no id for a letter without marks");
    try {
        request_ = compile(runtime().read_model(folder / "model.onnx"), "CPU", 1).create_infer_request();
    } catch (const ov::Exception& error) {
        throw ModelError(folder / "model.onnx", "OpenVINO cannot run it: " + cause_of(error));
    }
}

void Tashkeel::mark_vowels(PhraseText& text) const {
    static const Regex marked(R"((?s)(.)([\x{64B}-\x{652}]*))"), digit("[0-9٠-٩]"), arabic(R"([\x{621}-\x{64A}])");
    const auto characters = marked.find_groups(text.text());
    const auto id_of = [&](std::string_view letter) { return letters_.find(digit.finds(letter) ? "#" : letter); };
    std::vector<std::int64_t> ids, hints;
    for (const auto& character : characters) {
        if (id_of(character[1]) == letters_.end()) continue;
        ids.push_back(id_of(character[1])->second);
        // Form C puts the sign of doubling after a vowel, and the network may know the two the other way round.
        std::string hint(character[2]);
        if (!hints_.contains(hint) && hint.size() == 4) hint = hint.substr(2) + hint.substr(0, 2);
        hints.push_back(hints_.at(hints_.contains(hint) ? hint : ""));
    }
    if (ids.empty()) return;

    const std::lock_guard lock(mutex_);
    std::int64_t length = std::ssize(ids);
    request_.set_tensor("char_inputs", ov::Tensor(ov::element::i64, {1, ids.size()}, ids.data()));
    request_.set_tensor("diac_inputs", ov::Tensor(ov::element::i64, {1, ids.size()}, hints.data()));
    request_.set_tensor("input_lengths", ov::Tensor(ov::element::i64, {1}, &length));
    request_.infer();
    const ov::Tensor predictions = request_.get_output_tensor(0);
    const auto* prediction = predictions.data<const std::uint8_t>();
    for (const auto& character : characters) {
        const auto mark = id_of(character[1]) == letters_.end() ? marks_.end() : marks_.find(*prediction++);
        text.keep(character[1]);
        if (mark != marks_.end() && arabic.finds(character[1])) text.say(mark->second);
    }
    text.commit();
}

}  // namespace vinostream
