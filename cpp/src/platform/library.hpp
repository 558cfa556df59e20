#pragma once

#include <string>

namespace vinostream {

/// A shared library that is loaded at run time, and never unloaded.
class Library {
public:
    /// All that the process has loaded already.
    Library() = default;
    /// False if it cannot be loaded.
    bool load(const std::string& name);

    /// Null if there is none.
    template <class Function>
    Function* find(const std::string& name) const {
        return reinterpret_cast<Function*>(address_of(name));
    }
    /// Why this thread's last `load` or `find` failed.
    static std::string last_error();

private:
    void* address_of(const std::string& name) const;

    void* handle_ = nullptr;
};

}  // namespace vinostream
