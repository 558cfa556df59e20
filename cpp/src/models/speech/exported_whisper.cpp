// An exported Whisper decoder keeps one batch in a state of its own and hides its cross-attention, from which all our
// times come. So its weights are read out of the two graphs, and run like a checkpoint's. They are found by following
// the graph from its output: the names of nodes differ from one exporter to the next.

#include <cmath>
#include <openvino/core/model.hpp>
#include <openvino/op/constant.hpp>
#include <openvino/op/matmul.hpp>

#include "graph/exported.hpp"
#include "models/config.hpp"
#include "models/families.hpp"
#include "vinostream/errors.hpp"

namespace vinostream {
namespace {

using Node = std::shared_ptr<ov::Node>;

bool is(const Node& node, std::initializer_list<std::string_view> types) {
    return std::ranges::find(types, node->get_type_name()) != types.end();
}

Node input(const Node& node, std::size_t index) {
    return node->get_input_node_shared_ptr(index);
}

/// A constant, or the few ops that decompress one.
bool is_weight(const Node& node) {
    if (is(node, {"Subtract", "Multiply"})) return is_weight(input(node, 0)) && is_weight(input(node, 1));
    return is(node, {"Constant"}) || (is(node, {"Convert", "Reshape"}) && is_weight(input(node, 0)));
}

std::size_t size_of(const Node& weight) {
    return ov::shape_size(weight->get_shape());
}

/// Decompresses a run of a weight's values. A scale or a zero point covers consecutive ones.
std::vector<float> read_values(const Node& weight, std::size_t first, std::size_t count) {
    if (const auto constant = ov::as_type_ptr<ov::op::v0::Constant>(weight)) {
        const ov::element::Type type = constant->get_element_type();
        const std::size_t extra = first % 8;  // so as to start on a whole byte
        const auto* bytes = static_cast<const char*>(constant->get_data_ptr()) + (first - extra) * type.bitwidth() / 8;
        auto values = ov::op::v0::Constant(type, {extra + count}, bytes).cast_vector<float>();
        values.erase(values.begin(), values.begin() + static_cast<std::ptrdiff_t>(extra));
        return values;
    }
    if (is(weight, {"Convert", "Reshape"})) return read_values(input(weight, 0), first, count);

    const auto spread = [&](const Node& operand) {
        const std::size_t group = size_of(weight) / size_of(operand), start = first / group;
        std::vector<float> values = read_values(operand, start, (first + count - 1) / group + 1 - start);
        if (group == 1) return values;
        std::vector<float> repeated;
        for (std::size_t i = 0; i < values.size(); ++i)
            repeated.resize(std::min((start + i + 1) * group - first, count), values[i]);
        return repeated;
    };
    std::vector<float> values = spread(input(weight, 0));
    const std::vector<float> others = spread(input(weight, 1));
    if (is(weight, {"Subtract"}))
        std::ranges::transform(values, others, values.begin(), std::minus());
    else
        std::ranges::transform(values, others, values.begin(), std::multiplies());
    return values;
}

/// A node's output times a scale plus a shift, each with one value or one for every channel.
struct Affine {
    Node source;
    std::vector<float> scale = {1};
    std::vector<float> shift = {0};

    static float at(const std::vector<float>& values, std::size_t channel) { return values[channel % values.size()]; }

    /// Follows `node` back through constant factors and summands, changes of layout, and the decoder's cache.
    static Affine behind(const Node& node) {
        if (is(node, {"Concat"})) return behind(input(node, node->get_input_size() - 1));
        if (is(node, {"Reshape", "Transpose", "Convert", "ReadValue"})) return behind(input(node, 0));
        if (is(node, {"Gather"}) && !is_weight(input(node, 0))) return behind(input(node, 0));
        if (!is(node, {"Add", "Multiply"})) return {node};

        const std::size_t side = is_weight(input(node, 0)) ? 0 : 1;
        const Node operand = input(node, side);
        if (!is_weight(operand) || std::ranges::count_if(operand->get_shape(), [](auto size) { return size > 1; }) > 1)
            return {node};
        const Affine inner = behind(input(node, 1 - side));
        const std::vector<float> values = read_values(operand, 0, size_of(operand));
        const bool adds = is(node, {"Add"});
        Affine result{inner.source, {}, {}};
        for (std::size_t i = 0; i < std::max(values.size(), inner.shift.size()); ++i) {
            result.scale.push_back(adds ? at(inner.scale, i) : at(inner.scale, i) * at(values, i));
            result.shift.push_back(adds ? at(inner.shift, i) + at(values, i) : at(inner.shift, i) * at(values, i));
        }
        return result;
    }
};

/// Each member takes the output of a part of the network, names that part's weights, and returns its input.
class WhisperReader {
public:
    WhisperReader(const std::filesystem::path& file, Checkpoint& checkpoint)
        : file_(file), graph_(read_exported_graph(file)), checkpoint_(checkpoint) {}

    void read_encoder(std::size_t layers) {
        Node x = norm("model.encoder.layer_norm", output("last_hidden_state"));
        while (layers-- > 0) {
            const std::string layer = "model.encoder.layers." + std::to_string(layers) + ".";
            x = attention(layer + "self_attn", feed_forward(layer, x));
        }
        x = expect(x, {"Add"});
        const std::size_t side = is_weight(input(x, 0)) ? 0 : 1;
        table("model.encoder.embed_positions", input(x, side));
        x = dense("model.encoder.conv2", input(expect(input(x, 1 - side), {"Gelu"}), 0));
        dense("model.encoder.conv1", input(expect(x, {"Gelu"}), 0));
    }

    void read_decoder(std::size_t layers) {
        Node x = norm("model.decoder.layer_norm", dense("proj_out", output("logits")));
        while (layers-- > 0) {
            const std::string layer = "model.decoder.layers." + std::to_string(layers) + ".";
            x = attention(layer + "self_attn", attention(layer + "encoder_attn", feed_forward(layer, x)));
        }
        x = expect(x, {"Add"});
        table("model.decoder.embed_tokens", input(expect(input(x, 0), {"Gather"}), 0));
        table("model.decoder.embed_positions", input(expect(input(x, 1), {"Gather", "Slice", "StridedSlice"}), 0));
    }

private:
    Node output(const std::string& name) const {
        for (const auto& port : graph_->outputs())
            if (port.get_names().contains(name)) return input(port.get_node_shared_ptr(), 0);
        throw ModelError(file_, "the graph has no output " + name);
    }

    Node feed_forward(const std::string& layer, const Node& output) {
        const Node hidden = dense(layer + "fc2", input(expect(output, {"Add"}), 1));
        return norm(layer + "final_layer_norm", dense(layer + "fc1", input(expect(hidden, {"Gelu", "Swish"}), 0)));
    }

    Node attention(const std::string& name, const Node& output) {
        const Node mixed = dense(name + ".out_proj", input(expect(output, {"Add"}), 1));
        const Node attend = expect(mixed, {"ScaledDotProductAttention"});
        dense(name + ".k_proj", input(attend, 1));
        dense(name + ".v_proj", input(attend, 2));
        // The scale may be in the queries' weights or be an input here. Ours is always the default one.
        float gain = 1;
        if (attend->get_input_size() > 4) {
            const ov::Dimension head_dim = attend->get_input_partial_shape(0)[-1];
            gain =
                read_values(weight(input(attend, 4)), 0, 1)[0] * std::sqrt(static_cast<float>(head_dim.get_length()));
        }
        return norm(name + "_layer_norm", dense(name + ".q_proj", input(attend, 0), gain));
    }

    Node dense(const std::string& name, const Node& output, float gain = 1) {
        const Affine affine = Affine::behind(output);
        const Node product = expect(affine.source, {"MatMul", "Convolution"});
        const auto matmul = ov::as_type_ptr<ov::op::v0::MatMul>(product);
        if (matmul && !matmul->get_transpose_b()) refuse(product);

        const Node matrix = weight(input(product, 1));
        const std::size_t rows = matrix->get_shape().at(0), columns = size_of(matrix) / rows;
        checkpoint_.add(name + ".weight", matrix->get_shape(), [=](std::size_t first, std::size_t count, float* out) {
            const std::vector<float> values = read_values(matrix, first, count);
            for (std::size_t i = 0; i < count;) {
                const std::size_t row = (first + i) / columns, end = std::min(count, (row + 1) * columns - first);
                for (const float scale = gain * Affine::at(affine.scale, row); i < end; ++i) out[i] = values[i] * scale;
            }
        });
        vector(name + ".bias", rows, affine.shift, gain);
        return input(product, 0);
    }

    Node norm(const std::string& name, const Node& output) {
        const Affine affine = Affine::behind(output);
        const Node unit = expect(affine.source, {"MVN"});
        const std::size_t width = unit->get_output_partial_shape(0)[-1].get_length();
        vector(name + ".weight", width, affine.scale);
        vector(name + ".bias", width, affine.shift);
        return input(unit, 0);
    }

    void table(const std::string& name, const Node& node) {
        const std::size_t width = weight(node)->get_shape().back();
        checkpoint_.add(name + ".weight", {size_of(node) / width, width},
                        [=](std::size_t first, std::size_t count, float* out) {
                            std::ranges::copy(read_values(node, first, count), out);
                        });
    }

    void vector(const std::string& name, std::size_t size, const std::vector<float>& values, float gain = 1) {
        checkpoint_.add(name, {size}, [=](std::size_t first, std::size_t count, float* out) {
            for (std::size_t i = 0; i < count; ++i) out[i] = gain * Affine::at(values, first + i);
        });
    }

    /// The node behind any changes of layout. Arithmetic on the way is refused, so that none is ever dropped.
    Node expect(const Node& node, std::initializer_list<std::string_view> types) const {
        const Affine affine = Affine::behind(node);
        if (affine.scale != Affine().scale || affine.shift != Affine().shift) refuse(node);
        if (!is(affine.source, types)) refuse(affine.source);
        return affine.source;
    }

    Node weight(const Node& node) const {
        if (!is_weight(node) || node->get_output_partial_shape(0).is_dynamic() || size_of(node) == 0) refuse(node);
        return node;
    }

    [[noreturn]] void refuse(const Node& node) const {
        throw ModelError(file_,
                         std::string("the graph is not Whisper as config.json describes it: it has an unexpected ") +
                             node->get_type_name() + ". Export it again with --weight-format and without " +
                             "--quant-mode, or load the original checkpoint");
    }

    std::filesystem::path file_;
    std::shared_ptr<ov::Model> graph_;
    Checkpoint& checkpoint_;
};

}  // namespace

Checkpoint exported_whisper(const Json& config, const std::filesystem::path& folder) {
    const auto encoder = folder / "openvino_encoder_model.xml", decoder = folder / "openvino_decoder_model.xml";
    Checkpoint checkpoint = Checkpoint::derived_from(
        {decoder, encoder, folder / "openvino_decoder_model.bin", folder / "openvino_encoder_model.bin"});
    try {
        WhisperReader(encoder, checkpoint).read_encoder(config["encoder_layers"].dimension(kMaxLayers));
        WhisperReader(decoder, checkpoint).read_decoder(config["decoder_layers"].dimension(kMaxLayers));
    } catch (const ov::Exception& error) {
        throw ModelError(folder, "its graphs are not Whisper as optimum-intel exports it: " + cause_of(error));
    }
    return checkpoint;
}

}  // namespace vinostream
