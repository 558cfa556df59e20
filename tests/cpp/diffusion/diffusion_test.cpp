#include <gtest/gtest.h>

#include <random>

#include "diffusion/canvas.hpp"
#include "fake_diffusion.hpp"
#include "vinostream/text2image_pipeline.hpp"

namespace vinostream::testing {
namespace {

TEST(Diffusion, RequestsAtDifferentStepsShareAPassWithTwoRowsEach) {
    std::vector<float> timesteps;
    FakeDenoiser denoiser;
    denoiser.on_pass = [&](auto rows, auto&) {
        timesteps.clear();
        for (const Denoiser::Row& row : rows) timesteps.push_back(row.timestep);
    };
    const auto generator = fake_image_generator(denoiser);
    Text2ImagePipeline pipeline(generator);
    const ImageHandle first = pipeline.submit("");
    for (int i = 0; i < 2; ++i) generator->engine->step();
    const ImageHandle second = pipeline.submit(""), unguided = pipeline.submit("", {{.guidance_scale = 1}});
    generator->engine->step();
    std::ranges::sort(timesteps);
    EXPECT_EQ(timesteps, (std::vector<float>{1, 1, 1, 3, 3}));
}

TEST(Diffusion, APassIsAbandonedOnceAllItsRequestsHaveEnded) {
    std::vector<ImageHandle> handles;
    FakeDenoiser denoiser;
    denoiser.on_pass = [&](auto, const Abandoned& abandoned) {
        for (ImageHandle& handle : handles) {
            EXPECT_FALSE(abandoned());
            handle.cancel();
        }
        EXPECT_TRUE(abandoned());
    };
    const auto generator = fake_image_generator(denoiser);
    Text2ImagePipeline pipeline(generator);
    handles = {pipeline.submit(""), pipeline.submit("")};
    generator->engine->step();
    EXPECT_FALSE(generator->engine->has_requests());
    EXPECT_TRUE(handles[0].result().images.empty());
}

TEST(Diffusion, AStoppedRequestIsDecodedBeforeTheQueueAndAcrossTimeouts) {
    const auto generator = fake_image_generator();
    Text2ImagePipeline pipeline(generator);
    std::vector<ImageHandle> handles;
    for (int i = 0; i < 20; ++i) handles.push_back(pipeline.submit("", {{.width = 64, .height = 64}}));
    generator->engine->step();
    EXPECT_EQ(pipeline.get_metrics().scheduled_requests, 2);
    handles[0].stop();
    EXPECT_THROW(handles[0].result(std::chrono::seconds(0)), TimeoutError);
    generator->engine->step();
    EXPECT_EQ(handles[0].result(std::chrono::seconds(0)).images.at(0).rgb[0], 1);
}

TEST(Diffusion, ASizeThatDoesNotFitIsRefusedWithOneThatDoes) {
    for (const std::size_t bytes : {1'000'000, 60'000'000}) {
        const Text2ImagePipeline pipeline(fake_image_generator({}, {}, bytes));
        try {
            pipeline.check("", {.width = 256, .height = 256});
            FAIL();
        } catch (const std::invalid_argument& error) {
            const std::string message = error.what();
            EXPECT_NE(message.find("memory"), message.npos);
            const std::size_t side = std::stoul(message.substr(message.find("that of ") + 8));
            EXPECT_NO_THROW(pipeline.check("", {.width = side, .height = side}));
            EXPECT_THROW(pipeline.check("", {.width = side + 1, .height = side + 1}), std::invalid_argument);
        }
    }
}

TEST(Canvas, TilesOfBoundedSizeCoverEveryPictureExactly) {
    std::mt19937 chance(0);
    for (const Extent extent : {Extent{128, 128}, {129, 128}, {40, 400}, {30, 601}, {241, 130}}) {
        std::vector<float> latents(2 * extent.area());
        for (float& value : latents) value = static_cast<float>(chance() % 256);
        FakeDecoder decoder;
        std::size_t tiles = 0;
        decoder.on_tile = [&](Extent tile, auto&) {
            EXPECT_LE(tile.area(), 128 * 128);
            ++tiles;
        };
        Canvas canvas(latents, 1, extent, 1);
        canvas.decode_next_tile(decoder, [] { return true; });
        while (!canvas.is_finished()) canvas.decode_next_tile(decoder, [] { return false; });
        EXPECT_EQ(tiles == 1 + 2, extent.area() <= 128 * 128);
        std::vector<float> greens;
        for (const Image& image : canvas.images())
            for (std::size_t i = 1; i < image.rgb.size(); i += 3) greens.push_back(image.rgb[i]);
        EXPECT_TRUE(greens == latents);
    }
}

TEST(Canvas, TilesThatDisagreeLeaveNoSeam) {
    FakeDecoder decoder;
    decoder.on_tile = [shade = 0.25f](Extent, std::vector<float>& pixels) mutable {
        std::ranges::fill(pixels, shade = -shade);
    };
    Canvas canvas(std::vector<float>(100 * 200), 1, {100, 200}, 1);
    while (!canvas.is_finished()) canvas.decode_next_tile(decoder, [] { return false; });
    const std::vector<std::uint8_t>& rgb = canvas.images()[0].rgb;
    EXPECT_EQ(rgb[3 * 199] - rgb[0], 63);
    for (std::size_t x = 1; x < 200; ++x) EXPECT_LE(std::abs(rgb[3 * x] - rgb[3 * x - 3]), 4);
}

}  // namespace
}  // namespace vinostream::testing
