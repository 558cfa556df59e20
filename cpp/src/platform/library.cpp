#include "platform/library.hpp"

#include <dlfcn.h>

namespace vinostream {

bool Library::load(const std::string& name) {
    handle_ = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
    return handle_ != nullptr;
}

std::string Library::last_error() {
    const char* error = dlerror();
    return error ? error : "";
}

void* Library::address_of(const std::string& name) const {
    return dlsym(handle_ ? handle_ : RTLD_DEFAULT, name.c_str());
}

}  // namespace vinostream
