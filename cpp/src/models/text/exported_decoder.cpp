#include <algorithm>
#include <cstring>
#include <numeric>
#include <openvino/op/constant.hpp>
#include <openvino/op/convert.hpp>
#include <openvino/op/gather.hpp>
#include <openvino/op/matmul.hpp>
#include <openvino/op/util/binary_elementwise_arithmetic.hpp>
#include <openvino/op/util/unary_elementwise_arithmetic.hpp>
#include <openvino/pass/manager.hpp>
#include <openvino/pass/sdpa_to_paged_attention.hpp>
#include <openvino/runtime/remote_tensor.hpp>
#include <set>

#include "graph/exported.hpp"
#include "graph/runtime.hpp"
#include "models/families.hpp"
#include "vinostream/errors.hpp"

namespace vinostream {
namespace {

const std::set<std::string> kStepInputs = {
    "input_ids",          "position_ids",  "max_context_len",      "past_lens",
    "subsequence_begins", "block_indices", "block_indices_begins", "output_rows"};

bool is_cache(const std::string& name) {
    return name.starts_with("key_cache.") || name.starts_with("value_cache.");
}

/// Whether a node only maps each logit on its own, as a bias, a scale or a soft cap does.
bool maps_each_value(const std::shared_ptr<ov::Node>& node) {
    if (ov::is_type<ov::op::util::BinaryElementwiseArithmetic>(node))
        return node->get_input_partial_shape(1).is_static();
    return ov::is_type<ov::op::util::UnaryElementwiseArithmetic>(node) || ov::is_type<ov::op::v0::Convert>(node);
}

/// The graph gives logits for every token. This adds the input "output_rows" to pick some, before the head if it
/// can be found, since that is the largest matrix.
void pick_output_rows(ov::Model& graph) {
    const std::shared_ptr<ov::Node> result = graph.output("logits").get_node_shared_ptr();
    auto head = result->get_input_node_shared_ptr(0);
    while (maps_each_value(head)) head = head->get_input_node_shared_ptr(0);
    ov::Input<ov::Node> input = (ov::is_type<ov::op::v0::MatMul>(head) ? head : result)->input(0);

    const auto rows = std::make_shared<ov::op::v0::Parameter>(ov::element::i32, ov::PartialShape{-1});
    rows->output(0).set_names({"output_rows"});
    const int token_axis = input.get_partial_shape()[0] == ov::Dimension(1) ? 1 : 0;
    const auto axis = ov::op::v0::Constant::create(ov::element::i32, {}, {token_axis});
    input.replace_source_output(std::make_shared<ov::op::v8::Gather>(input.get_source_output(), rows, axis));
    graph.add_parameters({rows});
    graph.validate_nodes_and_infer_types();
}

/// Replaces the graph's own state, which serves one batch from start to end, by a paged cache.
void make_paged(const std::shared_ptr<ov::Model>& graph, const std::filesystem::path& file) {
    if (graph->get_variables().empty())
        throw ModelError(file,
                         "the graph keeps no cache: export it with --task text-generation-with-past, and without "
                         "--disable-stateful");
    try {
        ov::pass::Manager passes;
        passes.register_pass<ov::pass::SDPAToPagedAttention>();
        passes.run_passes(graph);
        pick_output_rows(*graph);
    } catch (const std::exception& error) {
        throw ModelError(file, "OpenVINO cannot give this graph a paged cache: " + cause_of(error));
    }
    for (const auto& input : graph->inputs())
        if (const std::string name = input.get_any_name(); !is_cache(name) && !kStepInputs.contains(name))
            throw ModelError(file, "the graph needs the input " + name +
                                       ", but only decoders with plain attention over token ids are supported");
    if (!graph->get_sinks().empty())
        throw ModelError(file, "the graph has a state other than keys and values, which is not supported");
}

std::size_t read_context(const Json& config) {
    for (const Json& source : {config, config["text_config"]})
        for (const char* field : {"max_position_embeddings", "n_positions", "max_seq_len", "seq_length"})
            if (source[field].present()) return source[field].dimension();
    config["max_position_embeddings"].fail("is missing: set it to the longest context that the model can take");
}

ov::AnyMap precision_for(const ModelOptions& options) {
    if (options.weights == "f32")
        return {ov::hint::inference_precision(ov::element::f32), ov::hint::kv_cache_precision(ov::element::f32),
                ov::hint::dynamic_quantization_group_size(0)};
    // The default of 8 bits rounds a block's keys together, which lets a rejected draft leave a trace.
    return {ov::hint::kv_cache_precision(ov::element::f16)};
}

/// A language model that optimum-intel exported: all stock ops, on any device.
class ExportedDecoder final : public Model {
public:
    ExportedDecoder(const Json& config, const std::filesystem::path& file, const ModelOptions& options) {
        const auto graph = read_exported_graph(file);
        info_ = {.context = read_context(config),
                 .parameters = count_parameters(*graph),
                 .description = {{"model_type", config["model_type"].as<std::string>()},
                                 {"source", "exported graph"},
                                 {"weights", stored_precision(*graph)},
                                 {"kernels", "openvino"},
                                 {"instruction_set", "chosen by OpenVINO"},
                                 {"threads", *options.threads},
                                 {"device", options.device}}};
        make_paged(graph, file);
        try {
            compiled_ = compile(graph, options.device, *options.threads, precision_for(options));
            request_ = compiled_.create_infer_request();
            on_gpu_ = compiled_.get_property(ov::execution_devices).at(0).starts_with("GPU");
            info_.vocabulary = compiled_.output("logits").get_partial_shape()[-1].get_length();
            info_.fixed_block_size = compiled_.input("value_cache.0").get_partial_shape()[2].get_length();
            for (const auto& input : compiled_.inputs())
                if (is_cache(input.get_any_name())) caches_.push_back({input});
        } catch (const std::exception& error) {
            throw ModelError(file, "OpenVINO cannot compile it for " + options.device + ": " + cause_of(error));
        }
        info_.layers = caches_.size() / 2;
    }

    const ModelInfo& info() const override { return info_; }

    PerKind<std::size_t> block_bytes(std::size_t) const override {
        std::size_t bytes = 0;
        for (const Cache& cache : caches_) bytes += cache.block_bytes();
        return {{bytes}};
    }

    void reserve_cache(const PerKind<std::size_t>& counts, std::size_t) override {
        const std::size_t blocks = counts[CacheKind::Full];
        for (Cache& cache : caches_) {
            const ov::element::Type type = cache.port.get_element_type();
            if (on_gpu_) {
                cache.tensor = compiled_.get_context().create_tensor(type, cache.shape(blocks));
            } else {
                cache.memory = Memory(blocks * cache.block_bytes());
                cache.tensor = ov::Tensor(type, cache.shape(blocks), cache.memory.data());
            }
            request_.set_tensor(cache.port, cache.tensor);
        }
    }

    void copy_block(CacheKind, BlockId from, BlockId to) override {
        for (const Cache& cache : caches_) {
            if (on_gpu_) {
                cache.remote_block(to).copy_from(cache.remote_block(from));
            } else {
                const std::size_t bytes = cache.block_bytes();
                std::memcpy(cache.memory.data() + to * bytes, cache.memory.data() + from * bytes, bytes);
            }
        }
    }

    Logits forward(std::span<const Chunk> chunks) override {
        std::vector<std::int64_t> tokens, positions, past, token_starts{0}, blocks, block_starts{0}, output_rows;
        for (const Chunk& chunk : chunks) {
            const std::size_t end = chunk.position + chunk.tokens.size();
            for (std::size_t position = chunk.position; position < end; ++position) {
                if (position >= end - chunk.outputs) output_rows.push_back(std::ssize(positions));
                positions.push_back(static_cast<std::int64_t>(position));
            }
            const auto used = chunk.blocks.first(kernels::divide_up(end, info_.fixed_block_size));
            tokens.insert(tokens.end(), chunk.tokens.begin(), chunk.tokens.end());
            blocks.insert(blocks.end(), used.begin(), used.end());
            past.push_back(static_cast<std::int64_t>(chunk.position));
            token_starts.push_back(std::ssize(tokens));
            block_starts.push_back(std::ssize(blocks));
        }
        if (output_rows.empty()) output_rows.push_back(0);  // not every device takes an empty tensor

        set("input_ids", tokens);
        set("position_ids", positions);
        set("max_context_len", {std::ranges::max(positions) + 1});
        set("past_lens", past);
        set("subsequence_begins", token_starts);
        set("block_indices", blocks);
        set("block_indices_begins", block_starts);
        set("output_rows", output_rows);
        request_.infer();
        return {request_.get_tensor("logits").data<float>(), info_.vocabulary, info_.vocabulary};
    }

private:
    /// One layer's keys or values, as `[blocks, ...]` in a layout that the device chose.
    struct Cache {
        ov::Output<const ov::Node> port;
        Memory memory;
        ov::Tensor tensor;

        ov::Shape shape(std::size_t blocks) const {
            ov::PartialShape partial = port.get_partial_shape();
            partial[0] = static_cast<std::int64_t>(blocks);
            return partial.to_shape();
        }
        std::size_t block_bytes() const { return ov::shape_size(shape(1)) * port.get_element_type().bitwidth() / 8; }
        ov::RemoteTensor remote_block(BlockId block) const {
            ov::Coordinate begin(tensor.get_shape().size(), 0);
            begin[0] = block;
            return {tensor.as<ov::RemoteTensor>(), begin, shape(block + 1)};
        }
    };

    void set(const std::string& name, const std::vector<std::int64_t>& values) {
        ov::Tensor tensor = request_.get_tensor(name);
        if (!tensor.get_shape().empty()) tensor.set_shape({values.size()});
        if (tensor.get_element_type() == ov::element::i64)
            std::ranges::copy(values, tensor.data<std::int64_t>());
        else
            std::ranges::copy(values, tensor.data<std::int32_t>());
    }

    ModelInfo info_;
    bool on_gpu_ = false;
    std::vector<Cache> caches_;
    ov::CompiledModel compiled_;
    ov::InferRequest request_;
};

}  // namespace

std::unique_ptr<Model> exported_decoder(const Json& config, const std::filesystem::path& file,
                                        const ModelOptions& options) {
    return std::make_unique<ExportedDecoder>(config, file, options);
}

}  // namespace vinostream
