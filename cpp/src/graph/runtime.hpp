#pragma once

#include <openvino/runtime/core.hpp>
#include <string>

namespace vinostream {

/// The process's one OpenVINO runtime. In a child that was forked from a process that had used it, this throws.
ov::Core& runtime();

/// Compiles for one request at a time, and on the CPU for that many threads and f32 arithmetic.
ov::CompiledModel compile(const std::shared_ptr<ov::Model>& model, const std::string& device, std::size_t threads,
                          ov::AnyMap properties = {});

}  // namespace vinostream
