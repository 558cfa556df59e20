#include "core/json.hpp"

#include <gtest/gtest.h>

#include "vinostream/errors.hpp"

namespace vinostream {
namespace {

template <class Call>
std::string error_of(Call call) {
    try {
        call();
    } catch (const ModelError& error) {
        return error.what();
    }
    return "no error";
}

TEST(Json, ReadsValuesListsAndDefaults) {
    const Json json = Json::parse(R"({"a": {"b": 3}, "one": 2, "none": null})", "config.json");
    EXPECT_EQ(json["a"]["b"].dimension(), 3u);
    EXPECT_EQ(json["one"].as_list<std::int64_t>(), std::vector<std::int64_t>{2});
    EXPECT_EQ(json["none"]["deeper"].value_or(1.5f), 1.5f);
}

TEST(Json, ErrorsNameFileAndField) {
    const Json json = Json::parse(R"({"a": {"b": "x"}})", "config.json");
    EXPECT_EQ(error_of([&] { json["a"]["b"].as<float>(); }), R"(config.json: a.b must be a number, not "x")");
    EXPECT_EQ(error_of([&] { json["c"].dimension(); }), "config.json: c is missing");
    EXPECT_EQ(error_of([] { Json::parse("{\xff", "f"); }), "f: not valid JSON at byte 2");
    EXPECT_EQ(error_of([] { Json::parse(std::string(99, '[') + std::string(99, ']'), "f"); }),
              "f: the JSON is nested too deeply");
}

}  // namespace
}  // namespace vinostream
