// Text to image.

#include <pybind11/stl/filesystem.h>

#include <algorithm>

#include "fields.hpp"
#include "items.hpp"
#include "stream/channel.hpp"
#include "vinostream/text2image_pipeline.hpp"

namespace vinostream::bindings {
namespace {

/// `latents` is None, or a shape and the bytes of its floats.
ImageGenerationConfig make_image_config(const py::dict& fields) {
    const FieldReader read{fields};
    ImageGenerationConfig config;
    read("width", config.width);
    read("height", config.height);
    read("num_inference_steps", config.num_inference_steps);
    read("guidance_scale", config.guidance_scale);
    read("negative_prompt", config.negative_prompt);
    read("num_images_per_prompt", config.num_images_per_prompt);
    read("rng_seed", config.rng_seed);
    read("max_sequence_length", config.max_sequence_length);
    if (!fields["latents"].is_none()) {
        const auto [shape, bytes] = fields["latents"].cast<std::pair<std::vector<std::size_t>, std::string>>();
        Latents& latents = config.latents.emplace(Latents{shape, std::vector<float>(bytes.size() / sizeof(float))});
        std::ranges::copy_n(bytes.data(), std::ssize(latents.values) * 4,
                            reinterpret_cast<char*>(latents.values.data()));
    }
    return config;
}

py::bytearray pixel_bytes(const Image& image) {
    return {reinterpret_cast<const char*>(image.rgb.data()), image.rgb.size()};
}

}  // namespace

void bind_image(py::module_& module) {
    using Painter = Text2ImagePipeline;

    py::class_<ImageGenerationConfig>(module, "ImageGenerationConfig")
        .def(py::init(&make_image_config))
        .def("validate", &ImageGenerationConfig::validate);
    py::class_<Image>(module, "Image")
        .def_readonly("height", &Image::height)
        .def_readonly("width", &Image::width)
        .def_property_readonly("rgb", pixel_bytes);
    py::class_<DenoisingStep>(module, "DenoisingStep")
        .def_readonly("step", &DenoisingStep::step)
        .def_readonly("steps", &DenoisingStep::steps)
        .def("preview", &DenoisingStep::preview, Blocks());
    py::class_<ImageResult>(module, "ImageResult")
        .def_readonly("images", &ImageResult::images)
        .def_readonly("steps", &ImageResult::steps)
        .def_readonly("status", &ImageResult::status)
        .def_readonly("warnings", &ImageResult::warnings)
        .def_readonly("perf_metrics", &ImageResult::perf_metrics);
    bind_item_handle<ImageHandle>(module, "ImageHandle");
    bind_stream<ImageStream>(module, "ImageStream");
    bind_pipeline<Painter>(module, "Text2ImagePipeline")
        .def(py::init(&new_without_gil<Painter, std::filesystem::path, ModelOptions>))
        .def("generate",
             py::overload_cast<const std::string&, const Painter::Config&, const ImageStreamer&>(&Painter::generate),
             Blocks())
        .def("submit", &Painter::submit, Blocks())
        .def("check", &Painter::check, Blocks());
}

}  // namespace vinostream::bindings
