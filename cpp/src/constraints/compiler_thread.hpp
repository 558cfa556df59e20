#pragma once

#include <functional>
#include <string>

namespace vinostream {

/// Runs the compiling of a request's grammars on a thread of its own, and passes on what it throws.
///
/// The thread has a large stack, since llguidance recurses along references. It yields the cores to other work once it
/// turns out to be slow. `Interruptible::check` throws in it when the caller is interrupted, and when it is over its
/// limit of time, which is then a fault of `option`. One call of llguidance is bounded by that library's own limits.
void run_compiler(const std::string& option, const std::function<void()>& work);

}  // namespace vinostream
