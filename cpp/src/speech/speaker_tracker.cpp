#include "speech/speaker_tracker.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace vinostream {
namespace {

/// Two embeddings of so many seconds of one voice have half the cosine of long ones.
constexpr double kHalfReliable = 1.3;
/// Similarities. One speaker's is about 0.9, and that of two is seldom above 0.5.
constexpr double kOneSpeaker = 0.65, kClearlyAnother = 0.3;
/// A name also takes this cosine, which a stranger's few words do not reach by chance.
constexpr double kLeastCosineForName = 0.45;
/// In seconds. A shorter run founds no cluster, and the smaller a cluster, the more clearly it must be another.
constexpr double kLeastSeed = 0.8, kLeastSpeaker = 2, kSureSpeaker = 5;
constexpr std::size_t kLookAhead = 2, kMostMisfits = 8;

double dot(const std::vector<float>& one, const std::vector<float>& other) {
    return std::transform_reduce(one.begin(), one.end(), other.begin(), 0.0F);
}

}  // namespace

Voiceprint::Voiceprint(std::vector<float> embedding, double seconds) {
    const double length = std::sqrt(dot(embedding, embedding));
    if (!(length > 0 && seconds > 0 && std::isfinite(length))) return;
    sum_ = std::move(embedding);
    for (float& value : sum_) value *= static_cast<float>(seconds / length);
    seconds_ = length_ = seconds;
}

void Voiceprint::add(const Voiceprint& other) {
    sum_.resize(std::max(sum_.size(), other.sum_.size()));
    for (std::size_t i = 0; i < other.sum_.size(); ++i) sum_[i] += other.sum_[i];
    seconds_ += other.seconds_;
    length_ = std::sqrt(dot(sum_, sum_));
}

double Voiceprint::cosine(const Voiceprint& other) const {
    return length_ * other.length_ > 0 ? dot(sum_, other.sum_) / (length_ * other.length_) : 0;
}

double Voiceprint::similarity(const Voiceprint& other) const {
    const auto reliability = [](double seconds) { return seconds > 0 ? seconds / (seconds + kHalfReliable) : 1; };
    return cosine(other) / std::sqrt(reliability(seconds_) * reliability(other.seconds_));
}

SpeakerTracker::SpeakerTracker(SpeakerCount count, std::map<std::string, Voiceprint> known)
    : count_(count), known_(std::move(known)), threshold_(kOneSpeaker) {}

void SpeakerTracker::add(std::vector<SpeakerRun> window) {
    waiting_.push_back(std::move(window));
}

std::vector<std::vector<Speaker>> SpeakerTracker::take(bool is_end) {
    while (waiting_.size() > (is_end ? 0 : kLookAhead)) {
        held_labels_.push_back(label_oldest());
        held_.push_back(std::move(waiting_.front()));
        waiting_.pop_front();
    }
    if (labels_ < count_.least) {
        if (!is_end) return {};
        look_for_more_speakers();
    }
    held_.clear();
    return std::exchange(held_labels_, {});
}

Speaker SpeakerTracker::label_now(const Voiceprint& print) {
    waiting_ = {{SpeakerRun{print, print}}};
    return label_oldest().front();
}

/// Goes over the recording again, each time readier to tell two voices apart.
void SpeakerTracker::look_for_more_speakers() {
    for (int step = 1; step <= 12 && labels_ < count_.least; ++step) {
        SpeakerTracker again({1, count_.least}, known_);
        again.threshold_ = kOneSpeaker + 0.05 * step;
        std::vector<std::vector<Speaker>> labels;
        for (std::size_t i = 0; i < held_.size(); ++i) {
            again.add(held_[i]);
            std::ranges::move(again.take(i + 1 == held_.size()), std::back_inserter(labels));
        }
        if (again.labels_ <= labels_) continue;
        labels_ = again.labels_;
        held_labels_ = std::move(labels);
    }
}

/// Agglomerative clustering by centroids. Two speakers that turn out to be one go on under the label of the first.
void SpeakerTracker::merge(std::vector<Cluster>& clusters, double least_similarity, std::size_t least_count) const {
    // A label that has gone out stays counted, so joining two would make no room for a third.
    const bool may_join = least_similarity > 0 && labels_ < count_.most;
    while (clusters.size() > least_count) {
        double best = least_similarity;
        std::size_t kept = 0, gone = 0;
        for (std::size_t j = 1; j < clusters.size(); ++j) {
            for (std::size_t i = 0; i < j; ++i) {
                const bool stays = clusters[j].speaker && (!clusters[j].speaker->name.empty() || !may_join);
                if (stays) continue;
                if (const double similarity = clusters[i].print.similarity(clusters[j].print); similarity >= best)
                    std::tie(best, kept, gone) = std::tuple(similarity, i, j);
            }
        }
        if (gone == 0) return;
        clusters[kept].print.add(clusters[gone].print);
        if (clusters[gone].speaker) clusters[kept].past.add(clusters[gone].past);
        clusters.erase(clusters.begin() + static_cast<std::ptrdiff_t>(gone));
    }
}

std::vector<SpeakerTracker::Cluster> SpeakerTracker::cluster_waiting() const {
    std::vector<Cluster> clusters = speakers_;
    for (const Voiceprint& print : misfits_) clusters.push_back({print});
    for (const std::vector<SpeakerRun>& window : waiting_)
        for (const SpeakerRun& run : window)
            if (run.own.seconds() >= kLeastSeed)
                clusters.push_back({.print = run.own, .has_spoken = &window == &waiting_.front()});
    merge(clusters, threshold_, 1);

    // The more has been said, the likelier it is that a small cluster is only an odd sentence.
    double heard = 0;
    for (const Cluster& cluster : clusters) heard += cluster.print.seconds();
    const double enough = std::min(kLeastSpeaker + heard / 40, kSureSpeaker);
    std::vector<Cluster> speakers;
    for (const Cluster& cluster : clusters) {
        const double size = (cluster.print.seconds() - kLeastSeed) / (enough - kLeastSeed);
        const auto is_far = [&](const Cluster& other) {
            return &other == &cluster ||
                   cluster.print.similarity(other.print) < std::lerp(kClearlyAnother, kOneSpeaker, size);
        };
        if (!cluster.has_spoken) continue;
        if (cluster.speaker || cluster.print.seconds() >= enough || std::ranges::all_of(clusters, is_far))
            speakers.push_back(cluster);
    }
    if (speakers.empty()) speakers.push_back(clusters.empty() ? Cluster() : clusters.front());
    const auto labelled = std::ranges::count_if(speakers, [](const Cluster& each) { return each.speaker.has_value(); });
    merge(speakers, -INFINITY, std::max<std::size_t>(labelled + (count_.most - std::min(count_.most, labels_)), 1));
    return speakers;
}

std::vector<Speaker> SpeakerTracker::label_oldest() {
    std::vector<Cluster> clusters = cluster_waiting();
    std::vector<Speaker> labels;
    for (const SpeakerRun& run : waiting_.front()) {
        const auto likeness = [&](const Cluster& cluster) { return run.in_context.similarity(cluster.print); };
        if (run.in_context.seconds() > 0 || !last_) {
            Cluster& nearest = *std::ranges::max_element(clusters, {}, likeness);
            last_ = nearest.speaker = identify(nearest);
            if (run.own.seconds() < kLeastSeed || run.own.similarity(nearest.print) >= kOneSpeaker)
                nearest.past.add(run.own);
            else
                misfits_.push_back(run.own);
            if (misfits_.size() > kMostMisfits) misfits_.pop_front();
        }
        labels.push_back(*last_);
    }
    speakers_.clear();
    for (const Cluster& cluster : clusters)
        if (cluster.speaker) speakers_.push_back({cluster.past, cluster.past, cluster.speaker});
    return labels;
}

/// A speaker who had a number gets their name as soon as they have said enough.
Speaker SpeakerTracker::identify(const Cluster& cluster) {
    if (cluster.speaker && !cluster.speaker->name.empty()) return *cluster.speaker;
    const std::size_t index = cluster.speaker ? cluster.speaker->index : labels_++;
    const auto likeness = [&](const auto& entry) { return cluster.print.similarity(entry.second); };
    const auto likest = std::ranges::max_element(known_, {}, likeness);
    const bool is_known = likest != known_.end() && likeness(*likest) >= kOneSpeaker &&
                          cluster.print.cosine(likest->second) >= kLeastCosineForName;
    return {index, is_known ? likest->first : ""};
}

std::string SpeakerLabels::of(const Speaker& speaker, std::size_t channel) {
    if (!speaker.name.empty()) return speaker.name;
    return std::to_string(numbers_.try_emplace({channel, speaker.index}, numbers_.size() + 1).first->second);
}

}  // namespace vinostream
