#include "bindings.hpp"
#include "platform/limits.hpp"

PYBIND11_MODULE(_core, module) {
    using namespace vinostream::bindings;
    bind_errors(module);
    bind_tokenizer(module);
    bind_streaming(module);
    bind_text_generation(module);
    bind_speech(module);
    bind_voice(module);
    bind_image(module);
    module.def("usable_cores", [] { return vinostream::usable_cores(); });
}
