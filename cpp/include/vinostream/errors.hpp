#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>
#include <variant>

namespace vinostream {

/// The base of our own errors. A bad argument is a `std::invalid_argument` instead.
class Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// A model that is missing, damaged or unsupported.
class ModelError : public Error {
public:
    using Error::Error;
    ModelError(const std::filesystem::path& file, const std::string& cause) : Error(file.string() + ": " + cause) {}
};

/// Audio that cannot be read.
class AudioError : public Error {
public:
    AudioError(const std::filesystem::path& file, const std::string& cause) : Error(file.string() + ": " + cause) {}
};

/// The result for one input of a batch, or why there is none.
template <class Result>
using Outcome = std::variant<Result, std::exception_ptr>;

}  // namespace vinostream
