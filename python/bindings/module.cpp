#include "gil.hpp"
#include "platform/limits.hpp"
#include "platform/thread_pool.hpp"

PYBIND11_MODULE(_core, module) {
    using namespace vinostream::bindings;
    bind_errors(module);
    bind_tokenizer(module);
    bind_streaming(module);
    bind_text_generation(module);
    bind_speech(module);
    bind_voice(module);
    bind_image(module);
    bind_retrieval(module);
    bind_storage(module);
    module.def("call_interruptibly", [](const pybind11::object& function, const pybind11::object& check) {
        const vinostream::Interruptible interruptible([&] {
            const WithGil gil;
            call_python(check);
        });
        return call_python(function);
    });
    module.def("check_interrupt", &vinostream::Interruptible::check);
    module.def("usable_cores", [] { return vinostream::usable_cores(); });
    module.def("has_work_for_several_threads", &vinostream::has_work_for_several_threads);
}
