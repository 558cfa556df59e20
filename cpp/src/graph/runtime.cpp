#include "graph/runtime.hpp"

#include <stdexcept>

#include "graph/device.hpp"
#include "platform/process.hpp"
#include "vinostream/errors.hpp"

namespace vinostream {

ov::Core& runtime() {
    static const HomeProcess owner;
    if (!owner.is_here())
        throw Error(
            "OpenVINO's threads do not survive fork(): start the child with \"spawn\", or fork before loading a model");
    // Never destroyed: an engine's thread may still be inside it when the process exits.
    static auto* core = new ov::Core();
    return *core;
}

void check_device(const std::string& device) {
    ov::Core& core = runtime();
    if (device == "CPU") return;  // listing the devices loads every plugin
    const std::string kind = device.substr(0, device.find_first_of(".:"));
    if (kind == "AUTO" || kind == "HETERO") return;
    std::string present;
    for (const std::string& name : core.get_available_devices()) {
        if (name == device || name.starts_with(device + ".") || name + ".0" == device) return;
        present += (present.empty() ? "" : ", ") + name;
    }
    throw std::invalid_argument("the device '" + device + "' is not available; present: " + present);
}

ov::CompiledModel compile(const std::shared_ptr<ov::Model>& model, const std::string& device, std::size_t threads,
                          ov::AnyMap properties) {
    properties.insert(ov::hint::performance_mode(ov::hint::PerformanceMode::LATENCY));
    if (device == "CPU")
        properties.insert({
            ov::hint::inference_precision(ov::element::f32),
            ov::num_streams(1),
            ov::inference_num_threads(static_cast<int>(threads)),
            ov::hint::enable_hyper_threading(true),
            // Two pipelines, or two processes, would be pinned to the same cores.
            ov::hint::enable_cpu_pinning(false),
        });
    return runtime().compile_model(model, device, properties);
}

}  // namespace vinostream
