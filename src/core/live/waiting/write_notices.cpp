#include "core/live/waiting/write_notices.hpp"

#include "base/codec.hpp"
#include "base/threads.hpp"
#include "farside/error.hpp"

namespace farside::core {

struct WriteNotices::Message {
  enum Kind : std::uint8_t { kWatch, kConfirm, kWritten, kConfirmed };

  std::uint8_t kind = kWatch;
  Word question = 0;

  MSGPACK_DEFINE(kind, question)
};

WriteNotices::WriteNotices(bool are_needed, membership::Mesh& mesh, ThreadTable& threads,
                           WindowTable& windows, base::NodeSleepers& own)
    : mesh_(mesh),
      threads_(threads),
      own_(own),
      on_write_([this](Rank target) { send(target, {Message::kWritten}); }) {
  if (!are_needed) return;
  proxies_.resize(static_cast<std::size_t>(mesh.size()));
  for (Rank rank = 0; rank < mesh.size(); ++rank) {
    base::NodeSleepers& sleepers = sleepers_of(rank);
    sleepers.on_write = &on_write_;
    sleepers.rank = rank;
    windows.set_sleepers(rank, sleepers);
  }
  add_writer(mesh.rank());  // its gets, and its puts to itself, land late too
}

base::NodeSleepers& WriteNotices::sleepers_of(Rank rank) {
  return rank == mesh_.rank() ? own_ : proxies_[static_cast<std::size_t>(rank)];
}

void WriteNotices::add_writer(Rank rank) {
  const std::scoped_lock lock(mutex_);
  if (proxies_.empty() || removed_.contains(rank) || !writers_.try_emplace(rank).second) return;
  if (unconfirmed_++ == 0) base::wake_all(own_);
}

void WriteNotices::remove_writer(Rank rank) {
  const std::scoped_lock lock(mutex_);
  removed_.insert(rank);
  const auto writer = writers_.find(rank);
  if (writer == writers_.end()) return;
  set_state(writer->second, Writer::State::kConfirmed);
  writers_.erase(writer);
}

void WriteNotices::set_state(Writer& writer, Writer::State state) {
  const bool was_confirmed = std::exchange(writer.state, state) == Writer::State::kConfirmed;
  if (was_confirmed == (state == Writer::State::kConfirmed)) return;
  if (!was_confirmed) {
    --unconfirmed_;
  } else if (unconfirmed_++ == 0) {
    base::wake_all(own_);
  }
}

/// The pause between the two requests spares a busy writer the flush. It grows with the number of
/// messages, so that they cost less than the polling does.
void WriteNotices::request() {
  constexpr std::chrono::milliseconds kPause(50);
  constexpr std::chrono::milliseconds kPauseForEachWriter(5);
  const Deadline now = Deadline::clock::now();
  const std::unique_lock requesting(requesting_, std::try_to_lock);
  if (!requesting || now < next_request_) return;

  std::vector<std::pair<Rank, Message>> requests;
  {
    const std::scoped_lock lock(mutex_);
    for (auto& [rank, writer] : writers_) {
      if (writer.state == Writer::State::kWriting) {
        writer.state = Writer::State::kWatching;
        requests.emplace_back(rank, Message{Message::kWatch});
      } else if (writer.state == Writer::State::kWatching) {
        writer = {Writer::State::kAsked, ++questions_};
        requests.emplace_back(rank, Message{Message::kConfirm, writer.question});
      }
    }
  }
  next_request_ = now + kPause + kPauseForEachWriter * std::ssize(requests);
  for (const auto& [rank, message] : requests) send(rank, message);
}

void WriteNotices::send(Rank to, const Message& message) {
  if (to == mesh_.rank()) return handle(to, message);
  mesh_.send(to, kPrefix + base::encode(message));
}

void WriteNotices::on_message(Rank from, std::string_view message) {
  if (proxies_.empty()) throw Error("a control message is malformed: no write needs a notice");
  handle(from, base::decode<Message>(message));
}

void WriteNotices::handle(Rank from, const Message& message) {
  if (message.kind == Message::kWatch) return sleepers_of(from).watch();
  if (message.kind == Message::kConfirm) {
    if (!sleepers_of(from).is_watched()) return;  // the notice answers it
    // A write that did not see the watch was posted before it, so the drain covers that write.
    base::fence_all_threads();  // if it fails, the pause has emptied the store buffers
    return threads_.after_drain([this, from, question = message.question] {
      send(from, {Message::kConfirmed, question});
    });
  }
  const std::scoped_lock lock(mutex_);
  const auto found = writers_.find(from);
  if (found == writers_.end()) return;
  Writer& writer = found->second;
  if (message.kind == Message::kWritten) {
    set_state(writer, Writer::State::kWriting);
  } else if (writer.state == Writer::State::kAsked && writer.question == message.question) {
    set_state(writer, Writer::State::kConfirmed);
  }
}

}  // namespace farside::core
