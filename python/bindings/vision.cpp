#include <pybind11/stl/filesystem.h>

#include "gil.hpp"
#include "models/vision/picture_store.hpp"
#include "models/vision/vision_model.hpp"
#include "pipelines/text_generator.hpp"

namespace vinostream::bindings {

void bind_vision(py::module_& module) {
    using Blocks = py::call_guard<WithoutGil>;

    module.attr("MAX_IMAGE_PIXELS") = Image::kMaxPixels;
    module.attr("MAX_IMAGE_SIDE") = Image::kMaxSide;
    module.attr("PICTURE_MARK") = kPictureMark;

    // A picture never changes for its caller, so a copy of a chat's history may share it.
    py::class_<Picture, std::shared_ptr<Picture>>(module, "Picture")
        .def("__deepcopy__", [](const py::object& self, const py::object&) { return self; })
        .def("__repr__",
             [](const Picture& self) { return "<picture of " + std::to_string(self.embeddings.size()) + " tiles>"; });

    module.def(
        "load_vision_generator",
        [](const std::filesystem::path& folder, const ModelOptions& options, const SchedulerConfig& scheduler,
           std::optional<std::size_t> longest_edge) {
            return TextGenerator::load_vision(folder, {options, scheduler, longest_edge});
        },
        Blocks());
    module.def(
        "prepare_picture",
        [](const TextGenerator& generator, std::size_t height, std::size_t width, std::string_view rgb) {
            return generator.vision_model()->prepare({height, width, {rgb.begin(), rgb.end()}});
        },
        Blocks());
    module.def("expand_image_tokens", &TextGenerator::expand_image_tokens);
    module.def("attach_pictures", &TextGenerator::attach);
    module.def("encoded_tiles",
               [](const TextGenerator& generator) { return generator.vision_model()->encoded_tiles(); });
}

}  // namespace vinostream::bindings
