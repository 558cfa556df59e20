#include "media/resize.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace vinostream {
namespace {

/// Weights are fixed-point numbers. This leaves 8 bits for the sample and 2 for the sign and the overshoot.
constexpr int kFractionBits = 22;
constexpr std::int32_t kHalf = 1 << (kFractionBits - 1);

double radius_of(Filter filter) {
    return filter == Filter::Lanczos ? 3 : filter == Filter::Bicubic ? 2 : 1;
}

double sinc(double x) {
    return x == 0 ? 1 : std::sin(x * std::numbers::pi) / (x * std::numbers::pi);
}

double response(Filter filter, double offset) {
    const double x = std::abs(offset);
    if (x >= radius_of(filter)) return 0;
    if (filter == Filter::Lanczos) return sinc(x) * sinc(x / 3);
    if (filter == Filter::Bilinear) return 1 - x;
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : -0.5 * (((x - 5) * x + 8) * x - 4);
}

/// The samples that one output is a weighted sum of.
struct Taps {
    std::size_t first;
    std::vector<std::int32_t> weights;
};

std::vector<Taps> plan(std::size_t inputs, std::size_t outputs, Filter filter) {
    const double step = static_cast<double>(inputs) / static_cast<double>(outputs);
    const double stretch = std::max(step, 1.0), reach = radius_of(filter) * stretch;  // shrinking must not alias
    std::vector<Taps> all;
    for (std::size_t output = 0; output < outputs; ++output) {
        const double center = (static_cast<double>(output) + 0.5) * step;
        const auto first = static_cast<std::size_t>(std::max(std::round(center - reach), 0.0));
        const auto end = std::min(static_cast<std::size_t>(std::round(center + reach)), inputs);
        std::vector<double> exact;
        for (std::size_t input = first; input < end; ++input)
            exact.push_back(response(filter, (static_cast<double>(input) - center + 0.5) / stretch));

        const double total = std::accumulate(exact.begin(), exact.end(), 0.0);
        Taps& taps = all.emplace_back(Taps{first, {}});
        for (const double weight : exact)
            taps.weights.push_back(static_cast<std::int32_t>(std::lround(weight / total * (1 << kFractionBits))));
    }
    return all;
}

std::uint8_t to_byte(std::int32_t sum) {
    return static_cast<std::uint8_t>(std::clamp(sum >> kFractionBits, 0, 255));
}

Image resize_rows(const Image& image, std::size_t width, Filter filter) {
    const std::vector<Taps> columns = plan(image.width, width, filter);
    Image result{image.height, width, std::vector<std::uint8_t>(image.height * width * Image::kChannels)};
    std::uint8_t* out = result.rgb.data();
    for (std::size_t row = 0; row < image.height; ++row) {
        for (const Taps& taps : columns) {
            const std::uint8_t* in = &image.rgb[(row * image.width + taps.first) * Image::kChannels];
            std::int32_t red = kHalf, green = kHalf, blue = kHalf;
            for (const std::int32_t weight : taps.weights) {
                red += *in++ * weight;
                green += *in++ * weight;
                blue += *in++ * weight;
            }
            for (const std::int32_t sum : {red, green, blue}) *out++ = to_byte(sum);
        }
    }
    return result;
}

Image resize_columns(const Image& image, std::size_t height, Filter filter) {
    const std::size_t line = image.width * Image::kChannels;
    Image result{height, image.width, std::vector<std::uint8_t>(height * line)};
    std::uint8_t* out = result.rgb.data();
    std::vector<std::int32_t> sums;
    for (const Taps& taps : plan(image.height, height, filter)) {
        sums.assign(line, kHalf);
        const std::uint8_t* in = &image.rgb[taps.first * line];
        for (const std::int32_t weight : taps.weights)
            for (std::int32_t& sum : sums) sum += *in++ * weight;
        out = std::transform(sums.begin(), sums.end(), out, to_byte);
    }
    return result;
}

}  // namespace

Image resize(const Image& image, std::size_t height, std::size_t width, Filter filter) {
    if (width == image.width) return height == image.height ? image : resize_columns(image, height, filter);
    Image narrowed = resize_rows(image, width, filter);
    return height == image.height ? std::move(narrowed) : resize_columns(narrowed, height, filter);
}

}  // namespace vinostream
