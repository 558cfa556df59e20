#include "diffusion/image_generator.hpp"

#include <algorithm>

#include "diffusion/tasks.hpp"

namespace vinostream {
namespace {

constexpr std::size_t kMaxRunning = 256;

Abandoned all_ended(const std::vector<Drawing*>& drawings) {
    return
        [&] { return std::ranges::all_of(drawings, [](const Drawing* each) { return each->request->has_ended(); }); };
}

class DiffusionExecutor final : public Executor {
public:
    explicit DiffusionExecutor(DiffusionModel model) : model_(std::move(model)) {}

    void run(std::span<const Grant> grants) override {
        std::vector<Drawing*> drawings;
        for (const Grant& grant : grants) {
            auto& task = static_cast<Decoding&>(*grant.task);
            task.canvas ? decode(task) : drawings.push_back(&static_cast<Drawing&>(task));
        }
        encode_prompts(drawings);
        denoise(drawings);
    }

private:
    /// A tile is no part of a batch, so its failure is its own request's.
    void decode(Decoding& task) const {
        try {
            task.canvas->decode_next_tile(*model_.decoder, [&] { return task.request->has_ended(); });
        } catch (const std::exception&) {
            task.request->fail(std::current_exception());
        }
    }

    /// All at once, since the text encoder's time goes into reading its weights.
    void encode_prompts(std::vector<Drawing*> drawings) const {
        std::erase_if(drawings, [](const Drawing* each) { return !each->texts.empty(); });
        std::vector<std::vector<Token>> prompts;
        for (const Drawing* drawing : drawings) std::ranges::copy(drawing->prompts(), std::back_inserter(prompts));
        if (prompts.empty()) return;
        std::vector<TextEmbedding> texts = model_.text_encoder->encode(prompts, all_ended(drawings));
        auto text = texts.begin();
        for (Drawing* drawing : drawings)
            while (drawing->texts.size() < drawing->prompts().size()) drawing->texts.push_back(std::move(*text++));
    }

    /// A batch that is too large for the denoiser's working memory takes several passes.
    void denoise(const std::vector<Drawing*>& drawings) const {
        std::vector<Denoiser::Row> pass;
        std::vector<Drawing*> owners;
        std::size_t patches = 0;
        const auto flush = [&] {
            if (!all_ended(owners)()) model_.denoiser->predict(pass, all_ended(owners));
            pass.clear();
            owners.clear();
            patches = 0;
        };
        for (Drawing* drawing : drawings) {
            if (drawing->request->has_ended()) continue;
            for (const Denoiser::Row& row : drawing->next_rows()) {
                if (pass.size() == Denoiser::kPassRows || patches + drawing->patches() > Denoiser::kPassPatches)
                    flush();
                pass.push_back(row);
                owners.push_back(drawing);
                patches += drawing->patches();
            }
        }
        flush();
    }

    DiffusionModel model_;
};

}  // namespace

ImageGenerator::ImageGenerator(DiffusionModel model)
    : info(model.info),
      engine(
          std::make_shared<Engine>(std::make_unique<DiffusionExecutor>(std::move(model)),
                                   StepLimits{Drawing::kStepPatches, kMaxRunning, 0, threads_of(info.description)})) {}

std::shared_ptr<Channel<DenoisingStep>> ImageGenerator::draw(ImageRequest request, Priority priority) const {
    auto channel = std::make_shared<Channel<DenoisingStep>>();
    engine->add(std::make_unique<Drawing>(channel, priority, std::move(request), info, engine));
    return channel;
}

}  // namespace vinostream
