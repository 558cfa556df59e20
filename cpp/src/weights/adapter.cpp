#include "weights/adapter.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <set>
#include <sstream>

#include "core/json.hpp"
#include "kernels/kernels.hpp"
#include "text/regex.hpp"
#include "vinostream/errors.hpp"

namespace vinostream {
namespace {

using Shape = std::vector<std::size_t>;

void require_plain_lora(const Json& config) {
    if (const Json type = config["peft_type"]; type.as<std::string>() != "LORA")
        type.fail("is " + type.dump() + ", but only LORA adapters are supported");
    const auto refuse = [](const Json& field) {
        field.fail("is " + field.dump() + ", which is not supported. Merge the adapter with PEFT's " +
                   "`merge_and_unload`, and load the model that it gives");
    };
    for (const char* feature : {"use_dora", "use_qalora", "use_bdlora", "lora_bias", "alora_invocation_tokens",
                                "layer_replication", "trainable_token_indices", "target_parameters",
                                "ensure_weight_tying", "arrow_config", "kasa_config", "monteclora_config"})
        if (const Json field = config[feature]; field.present() && field.dump() != "false" && field.dump() != "[]")
            refuse(field);
    // The others, such as PiSSA, also change the model that they start from.
    const std::set<std::string> harmless = {"gaussian", "eva", "orthogonal"};
    if (const Json start = config["init_lora_weights"];
        start.is_string() && !harmless.contains(start.as<std::string>()))
        refuse(start);
}

/// PEFT names a tensor by the classes that held it, and a checkpoint by those that it was saved from.
std::string without_wrappers(const std::string& name) {
    static const std::set<std::string> kWrappers = {"base_model",     "base_layer",  "model",
                                                    "language_model", "transformer", "vision_model",
                                                    "bert",           "roberta",     "mpnet"};
    std::string rest;
    std::istringstream parts(name);
    for (std::string part; std::getline(parts, part, '.');)
        if (!kWrappers.contains(part)) rest += (rest.empty() ? "" : ".") + part;
    return rest;
}

/// `base + scale * left * right`. The factors are read when it first is.
class LowRankUpdate {
public:
    LowRankUpdate(Tensor base, Tensor left, Tensor right, float scale)
        : base_(std::move(base)), left_(std::move(left)), right_(std::move(right)), scale_(scale) {}

    void read(std::size_t first, std::size_t count, float* out) {
        std::call_once(has_factors_, [this] { lefts_ = left_.values(), rights_ = right_.values(); });
        base_.read(first, count, out);
        const std::size_t columns = base_.columns, rank = right_.rows;
        for (std::size_t end = first + count, size = 0; first < end; first += size, out += size) {
            const std::size_t row = first / columns, column = first % columns;
            size = std::min(columns - column, end - first);
            for (std::size_t k = 0; k < rank; ++k)
                kernels::active().blend(&rights_[k * columns + column], scale_ * lefts_[row * rank + k], out, 1, size,
                                        out);
        }
    }

private:
    Tensor base_, left_, right_;
    float scale_;
    std::once_flag has_factors_;
    std::vector<float> lefts_, rights_;
};

class Merger {
public:
    Merger(Json config, Checkpoint adapter, Checkpoint& checkpoint)
        : config_(std::move(config)),
          adapter_(std::move(adapter)),
          own_shapes_(adapter_.shapes()),
          checkpoint_(checkpoint),
          shapes_(checkpoint.shapes()) {
        for (const auto& [name, _] : shapes_) names_.emplace(without_wrappers(name), name);
    }

    void merge() {
        if (own_shapes_.empty()) fail("it has no tensors");
        untie_head();
        for (const auto& [name, shape] : own_shapes_)
            if (name.find(".lora_") == name.npos) replace(name, shape);
        for (const auto& [name, _] : own_shapes_) {
            const std::size_t mark = name.rfind(".lora_");
            if (mark == name.npos) continue;
            const std::string module = name.substr(0, mark), part = name.substr(mark);
            if (part == ".lora_A.weight")
                update(module, name, module + ".lora_B.weight", config_["fan_in_fan_out"].value_or(false));
            else if (part == ".lora_embedding_A")
                update(module, name, module + ".lora_embedding_B", true);
            else if (!own_shapes_.contains(module +
                                           (part == ".lora_B.weight" ? ".lora_A.weight" : ".lora_embedding_A")))
                fail(name + " is no part of a plain LoRA");
        }
        for (const auto& file : adapter_.files()) checkpoint_.depend_on(file);
        checkpoint_.depend_on(std::make_shared<const File>(config_.file()));
    }

private:
    [[noreturn]] void fail(const std::string& problem) const {
        throw ModelError(adapter_.files().front()->path(), problem);
    }

    [[noreturn]] void misfit(const std::string& how) const {
        const auto base = config_["base_model_name_or_path"].value_or<std::string>("");
        fail("the adapter does not fit the model: " + how + (base.empty() ? "" : ". It was made for " + base));
    }

    std::string target_of(const std::string& name) const {
        const std::string bare = without_wrappers(name);
        if (names_.count(bare) != 1) misfit("that has no " + bare);
        return names_.find(bare)->second;
    }

    void set(const std::string& target, const Tensor& tensor) {
        checkpoint_.add(target, shapes_.at(target), std::bind_front(&Tensor::read, tensor));
    }

    /// A tied head is stored as the embedding, and an adapter changes either of them alone.
    void untie_head() {
        const std::pair<std::string, std::string> kTies[] = {{"embed_tokens", "lm_head"},
                                                             {"wte", "lm_head"},
                                                             {"text_model.embed_tokens", "lm_head"},
                                                             {"decoder.embed_tokens", "proj_out"}};
        for (const auto& [table, head] : kTies) {
            const auto touches = [&, table = table, head = head](const auto& entry) {
                const std::string bare = without_wrappers(entry.first);
                return bare.starts_with(table + ".") || bare.starts_with(head + ".");
            };
            if (!names_.contains(table + ".weight") || names_.contains(head + ".weight") ||
                std::ranges::none_of(own_shapes_, touches))
                continue;
            const std::string stored = target_of(table + ".weight");
            const std::string name =
                (stored.starts_with("language_model.") ? "language_model." : "") + head + ".weight";
            names_.emplace(head + ".weight", name);
            shapes_[name] = shapes_.at(stored);
            set(name, checkpoint_.tensor(stored, shapes_.at(stored)));
        }
    }

    /// For `modules_to_save` and trained biases, which are stored whole.
    void replace(const std::string& name, const Shape& shape) {
        const std::string target = target_of(name);
        if (shape != shapes_.at(target) || shape.empty())
            misfit(target + " is " + shape_text(shapes_.at(target)) + " there, and " + shape_text(shape) + " here");
        set(target, adapter_.tensor(name, shape));
    }

    /// The update is `up * down`, or its transpose for a weight that is stored as `[inputs, outputs]`.
    void update(const std::string& module, const std::string& down_name, const std::string& up_name, bool transposed) {
        if (!own_shapes_.contains(up_name)) fail(up_name + " is missing");
        const std::string target = target_of(module + ".weight");
        const Shape &down_shape = own_shapes_.at(down_name), &up_shape = own_shapes_.at(up_name);
        if (down_shape.size() < 2 || up_shape.size() < 2 || shapes_.at(target).empty()) fail(module + " is no matrix");
        const Tensor down = adapter_.tensor(down_name, down_shape), up = adapter_.tensor(up_name, up_shape);
        const Tensor base = checkpoint_.tensor(target, shapes_.at(target));
        const Tensor left = transposed ? down.transposed() : up, right = transposed ? up.transposed() : down;
        if (left.columns != right.rows) fail("the two factors of " + module + " differ in rank");
        if (left.rows != base.rows || right.columns != base.columns)
            misfit(target + " is " + shape_text(shapes_.at(target)) + " there, and " +
                   shape_text({left.rows, right.columns}) + " here");
        const auto merged = std::make_shared<LowRankUpdate>(base, left, right, scale(module, right.rows));
        checkpoint_.add(target, shapes_.at(target), std::bind_front(&LowRankUpdate::read, merged));
    }

    float scale(const std::string& module, std::size_t rank) const {
        constexpr std::string_view kHolder = "base_model.model.";
        const std::string name = module.substr(module.starts_with(kHolder) ? kHolder.size() : 0);
        const auto patterns = config_["alpha_pattern"].fields();
        const auto own = std::ranges::find_if(
            patterns, [&](const auto& entry) { return Regex(R"(\A(.*\.)?()" + entry.first + R"()\z)").finds(name); });
        const auto alpha = (own == patterns.end() ? config_["lora_alpha"] : own->second).as<float>();
        const auto divisor = static_cast<float>(rank);
        return alpha / (config_["use_rslora"].value_or(false) ? std::sqrt(divisor) : divisor);
    }

    const Json config_;
    const Checkpoint adapter_;
    const std::map<std::string, Shape> own_shapes_;
    Checkpoint& checkpoint_;
    std::map<std::string, Shape> shapes_;
    /// The checkpoint's, by their bare form.
    std::multimap<std::string, std::string> names_;
};

}  // namespace

void merge_adapter(const std::filesystem::path& folder, Checkpoint& checkpoint) {
    const Json config = Json::load(folder / "adapter_config.json");
    require_plain_lora(config);
    Merger(config, Checkpoint(folder, "adapter_model"), checkpoint).merge();
}

}  // namespace vinostream
