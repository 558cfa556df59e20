// Embeddings and reranking.

#include "vinostream/retrieval.hpp"

#include <pybind11/stl/filesystem.h>

#include "fields.hpp"
#include "items.hpp"
#include "stream/channel.hpp"

namespace vinostream::bindings {
namespace {

template <class Options>
Options encoder_options(const ModelOptions& model, const FieldReader& read) {
    Options options;
    options.model = model;
    read("max_length", options.max_length);
    read("long_texts", options.long_texts);
    return options;
}

/// The floats of all vectors, one after the other.
py::bytearray vector_bytes(const EncodingResult& result) {
    std::string bytes;
    for (const std::vector<float>& vector : result.vectors)
        bytes.append(reinterpret_cast<const char*>(vector.data()), vector.size() * sizeof(float));
    return {bytes.data(), bytes.size()};
}

}  // namespace

void bind_retrieval(py::module_& module) {
    using Embedder = TextEmbeddingPipeline;
    using Reranker = TextRerankPipeline;

    py::class_<EncodingResult>(module, "EncodingResult")
        .def_property_readonly("vectors", vector_bytes)
        .def_readonly("split_texts", &EncodingResult::split_texts)
        .def_readonly("num_input_tokens", &EncodingResult::num_input_tokens)
        .def_readonly("status", &EncodingResult::status)
        .def("ranking", &Reranker::ranking);
    bind_item_handle<EncodingHandle>(module, "EncodingHandle");
    py::class_<EncoderPipeline, Holder<EncoderPipeline>>(module, "EncoderPipeline")
        .def("get_tokenizer", &EncoderPipeline::get_tokenizer)
        .def("get_metrics", &EncoderPipeline::get_metrics)
        .def("describe", &EncoderPipeline::describe)
        .def("close", &EncoderPipeline::close, Blocks());
    py::class_<Embedder, EncoderPipeline, Holder<Embedder>>(module, "TextEmbeddingPipeline")
        .def(py::init([](const std::filesystem::path& folder, const ModelOptions& model, const py::dict& fields) {
            const FieldReader read{fields};
            auto options = encoder_options<EmbeddingOptions>(model, read);
            read("pooling", options.pooling);
            read("normalize", options.normalize);
            read("query_prompt", options.query_prompt);
            read("document_prompt", options.document_prompt);
            return new_without_gil<Embedder>(folder, options);
        }))
        .def("submit", &Embedder::submit, Blocks())
        .def("query_prompt", &Embedder::query_prompt)
        .def("document_prompt", &Embedder::document_prompt);
    py::class_<Reranker, EncoderPipeline, Holder<Reranker>>(module, "TextRerankPipeline")
        .def(py::init([](const std::filesystem::path& folder, const ModelOptions& model, const py::dict& fields) {
            const FieldReader read{fields};
            auto options = encoder_options<RerankOptions>(model, read);
            read("top_n", options.top_n);
            read("sigmoid", options.sigmoid);
            return new_without_gil<Reranker>(folder, options);
        }))
        .def("submit", &Reranker::submit, Blocks());
}

}  // namespace vinostream::bindings
