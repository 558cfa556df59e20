#include "bindings.hpp"

PYBIND11_MODULE(_core, module) {
    using namespace vinostream::bindings;
    bind_errors(module);
    bind_tokenizer(module);
    bind_streaming(module);
    bind_text_generation(module);
    bind_speech(module);
    bind_vision(module);
}
