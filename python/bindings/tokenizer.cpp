// What can be done with a model's folder before it has weights.

#include "vinostream/tokenizer.hpp"

#include <pybind11/stl/filesystem.h>

#include "gil.hpp"
#include "models/registry.hpp"
#include "text/chat_template.hpp"

namespace vinostream::bindings {

void bind_tokenizer(py::module_& module) {
    using namespace py::literals;

    module.def("check_supported", check_supported);

    py::class_<Tokenizer>(module, "Tokenizer")
        .def(py::init<const std::filesystem::path&>(), "folder"_a, Blocks())
        .def("extend", &Tokenizer::extend)
        .def("encode", &Tokenizer::encode, "text"_a, "add_special_tokens"_a, Blocks())
        .def("post_process",
             [](const Tokenizer& self, const std::vector<Token>& first,
                const std::optional<std::vector<Token>>& second) {
                 const Encoding encoding = self.post_process(first, second);
                 return std::pair(encoding.tokens, encoding.types);
             })
        .def("decode", [](const Tokenizer& self, const std::vector<Token>& tokens,
                          bool skip_special_tokens) { return self.decode(tokens, skip_special_tokens); })
        .def("format_chat",
             [](const Tokenizer& self, const std::vector<std::pair<std::string, std::string>>& turns, bool prompt) {
                 std::vector<Message> messages;
                 for (const auto& [role, content] : turns) messages.push_back({role, content});
                 return format_chat(self.get_chat_template(), messages, prompt);
             })
        .def("token_bytes",
             [](const Tokenizer& self, Token token) { return py::bytes(std::string(self.token_bytes(token))); })
        .def("escape", &Tokenizer::escape)
        .def("is_special", &Tokenizer::is_special)
        .def("find_token", &Tokenizer::find_token)
        .def("get_chat_template", &Tokenizer::get_chat_template)
        .def("get_named_tokens", &Tokenizer::get_named_tokens)
        .def("get_eos_token_id", &Tokenizer::get_eos_token_id)
        .def("get_vocab_size", &Tokenizer::get_vocab_size);
}

}  // namespace vinostream::bindings
