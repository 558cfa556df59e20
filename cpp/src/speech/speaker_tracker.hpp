#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "vinostream/whisper_generation_config.hpp"

namespace vinostream {

/// The mean direction of a voice's embeddings, and how much speech that rests on.
class Voiceprint {
public:
    Voiceprint() = default;
    Voiceprint(std::vector<float> embedding, double seconds);

    double seconds() const { return seconds_; }
    void add(const Voiceprint& other);
    Voiceprint as_long_as(double seconds) const { return {sum_, seconds}; }

    /// 0 if either is empty.
    double cosine(const Voiceprint& other) const;
    /// The cosine that endless speech of both would give. Little speech is mostly noise, which lowers the cosine by a
    /// known factor. Without that, one threshold holds for a word and for an hour.
    double similarity(const Voiceprint& other) const;

private:
    std::vector<float> sum_;
    double seconds_ = 0, length_ = 0;
};

/// Words in a row that one speaker says.
struct SpeakerRun {
    Voiceprint own;
    /// With a little of those neighbours that seem to be the same speaker's.
    Voiceprint in_context;
};

/// One of a tracker's speakers. It has a name if its voice is a known one.
struct Speaker {
    std::size_t index = 0;
    std::string name = {};

    bool operator==(const Speaker&) const = default;
};

/// Clusters runs as they come, a window at a time, and never changes a label that it has given. It keeps one voiceprint
/// for each speaker, so its memory and its work for a window do not grow with the recording.
class SpeakerTracker {
public:
    SpeakerTracker(SpeakerCount count, std::map<std::string, Voiceprint> known);

    void add(std::vector<SpeakerRun> window);
    /// The speakers of the runs of each window that is settled by now, the oldest first. That is once two more have
    /// come and the least number of speakers has been heard, or at the end.
    std::vector<std::vector<Speaker>> take(bool is_end);
    /// For live speech, which cannot wait.
    Speaker label_now(const Voiceprint& print);

private:
    struct Cluster {
        Voiceprint print;
        /// Of those of its runs that have their labels.
        Voiceprint past = {};
        /// Empty until one of its runs has been labelled.
        std::optional<Speaker> speaker = {};
        /// Whether it has a run in the oldest waiting window or before. A short word founds no speaker who is yet to
        /// come.
        bool has_spoken = true;
    };

    std::vector<Cluster> cluster_waiting() const;
    void merge(std::vector<Cluster>& clusters, double least_similarity, std::size_t least_count) const;
    std::vector<Speaker> label_oldest();
    Speaker identify(const Cluster& cluster);
    void look_for_more_speakers();

    SpeakerCount count_;
    std::map<std::string, Voiceprint> known_;
    double threshold_;

    std::vector<Cluster> speakers_;
    std::optional<Speaker> last_;
    /// The latest runs that fitted their speaker badly. With more speech they may turn out to be a new one's.
    std::deque<Voiceprint> misfits_;
    std::size_t labels_ = 0;
    std::deque<std::vector<SpeakerRun>> waiting_;
    /// All windows so far and their labels, for as long as there are too few speakers.
    std::vector<std::vector<SpeakerRun>> held_;
    std::vector<std::vector<Speaker>> held_labels_;
};

/// Gives speakers without a name the numbers "1", "2" and so on, in the order in which they are asked for.
class SpeakerLabels {
public:
    std::string of(const Speaker& speaker, std::size_t channel = 0);

private:
    std::map<std::pair<std::size_t, std::size_t>, std::size_t> numbers_;
};

}  // namespace vinostream
