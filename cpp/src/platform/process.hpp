#pragma once

#include <unistd.h>

#include "vinostream/errors.hpp"

namespace vinostream {

/// Remembers the process that made it. A child of `fork` inherits our objects without their threads, and perhaps with
/// a lock held, so it must leave them alone.
class HomeProcess {
public:
    bool is_here() const { return getpid() == id_; }
    void require() const {
        if (!is_here())
            throw Error(
                "a pipeline cannot be used after fork(), because its threads stay in the parent: "
                "start the child with \"spawn\", or fork before loading a model");
    }

private:
    pid_t id_ = getpid();
};

}  // namespace vinostream
