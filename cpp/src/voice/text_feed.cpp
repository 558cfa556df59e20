#include "vinostream/text_feed.hpp"

#include <stdexcept>
#include <utility>

#include "platform/process.hpp"
#include "text/utf8.hpp"
#include "vinostream/wait.hpp"
#include "voice/text_inbox.hpp"

namespace vinostream {

void TextInbox::begin() {
    const std::lock_guard lock(mutex_);
    if (std::exchange(has_begun_, true)) throw std::invalid_argument("one TextFeed cannot serve several requests");
    wanted_.notify_all();
}

TextInbox::News TextInbox::take() {
    const std::lock_guard lock(mutex_);
    has_news_ = false;
    wanted_.notify_all();
    return {std::exchange(news_.pieces, {""}), news_.is_closed, news_.error};
}

bool TextInbox::when_written(std::function<void()> function) {
    const std::lock_guard lock(mutex_);
    if (!has_news_ && !has_ended_) on_written_ = std::move(function);
    return !has_news_;
}

void TextInbox::end() {
    std::function<void()> dropped;  // outside the lock
    const std::lock_guard lock(mutex_);
    has_ended_ = true;
    dropped.swap(on_written_);
    wanted_.notify_all();
}

void TextInbox::announce(std::unique_lock<std::mutex> lock) {
    has_news_ = true;
    const auto function = std::exchange(on_written_, nullptr);
    lock.unlock();
    if (function) function();
}

struct TextFeed::Owner {
    ~Owner() { close(nullptr); }

    void close(std::exception_ptr error) const {
        if (!home.is_here()) return;
        std::unique_lock lock(inbox->mutex_);
        if (std::exchange(inbox->news_.is_closed, true)) return;
        if (!error && !inbox->partial_.empty())
            error = std::make_exception_ptr(std::invalid_argument("the text ends within a character"));
        inbox->news_.error = std::move(error);
        inbox->wanted_.notify_all();
        inbox->announce(std::move(lock));
    }

    std::unique_lock<std::mutex> lock() const {
        home.require();
        return std::unique_lock(inbox->mutex_);
    }

    HomeProcess home;
    std::shared_ptr<TextInbox> inbox = std::make_shared<TextInbox>();
};

TextFeed::TextFeed() : owner_(std::make_shared<Owner>()) {}

TextFeed::TextFeed(const std::string& text) : TextFeed() {
    write(text);
    close();
}

void TextFeed::write(std::string_view piece) {
    TextInbox& inbox = *owner_->inbox;
    auto lock = owner_->lock();
    if (inbox.has_ended_) return;
    if (inbox.news_.is_closed) throw Error("text cannot be written after close()");
    const std::string text = inbox.partial_ + std::string(piece);
    std::size_t whole = 0;
    while (whole < text.size()) {
        const utf8::Character character = utf8::read(std::string_view(text).substr(whole));
        if (character.status == utf8::Status::invalid) throw std::invalid_argument("the text is not valid UTF-8");
        if (character.status == utf8::Status::incomplete) break;
        whole += character.size;
    }
    inbox.news_.pieces.back().append(text, 0, whole);
    inbox.partial_ = text.substr(whole);
    inbox.announce(std::move(lock));
}

void TextFeed::flush() {
    TextInbox& inbox = *owner_->inbox;
    auto lock = owner_->lock();
    if (inbox.has_ended_) return;
    inbox.news_.pieces.emplace_back();
    inbox.announce(std::move(lock));
}

void TextFeed::close(std::exception_ptr error) {
    owner_->close(std::move(error));
}

bool TextFeed::wait_until_wanted() const {
    constexpr std::size_t kPlenty = 4096;
    TextInbox& inbox = *owner_->inbox;
    auto lock = owner_->lock();
    const auto is_over = [&] { return inbox.has_ended_ || inbox.news_.is_closed; };
    wait_until(inbox.wanted_, lock, {},
               [&] { return is_over() || (inbox.has_begun_ && inbox.news_.pieces.back().size() < kPlenty); });
    return !is_over();
}

std::shared_ptr<TextInbox> TextFeed::inbox() const {
    return owner_->inbox;
}

}  // namespace vinostream
