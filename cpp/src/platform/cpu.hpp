#pragma once

#ifdef __aarch64__
#include <sys/auxv.h>

namespace vinostream {

/// On Arm only the system can tell.
inline bool cpu_has_sdot() {
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
}

}  // namespace vinostream
#endif
