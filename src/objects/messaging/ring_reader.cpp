// A reader's side of a RingBuffer.

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "farside/detail/prefetch.hpp"
#include "farside/error.hpp"
#include "farside/objects/ring_buffer.hpp"
#include "farside/spec/library.hpp"
#include "farside/spec/perform.hpp"

namespace farside {
namespace {

[[noreturn]] void throw_not_a_reader(const Object& ring) {
  throw UsageError(fmt::format("rank {} is the writer of \"{}\"; only the other ranks may receive",
                               ring.node().rank(), ring.name()));
}

/// A reader just behind the writer pulls away each cache line that is being written, which slows
/// both. So one that has caught up with a stream pauses, as in FastForward (Giacomoni et al.).
void let_writer_get_ahead() {
  constexpr int kPauses = 100;
  for (int pause = 0; pause < kPauses; ++pause) detail::relax();
}

[[noreturn]] void throw_too_small(const Object& ring, std::size_t size, std::size_t room) {
  throw RangeError(
      fmt::format("the next message of \"{}\" has {} bytes and the buffer only {}; receive it into "
                  "a larger one",
                  ring.name(), size, room));
}

/// Runs the specification in place of one call of a ring's reader. The specification has no memory
/// to peek at, so `peek` returns a copy. Taking the message overwrites that copy, as the writer of
/// a real ring may. Each method gives nothing if the call finds no message.
class AbstractReader {
 public:
  /// `memory` has a word that counts the words of the copy, and then the copy.
  [[gnu::cold]] AbstractReader(const Call& call, const Buffer<Word>& memory)
      : call_(call),
        copied_words_(memory.local(0)),
        copy_(memory.local_span().subspan(1, memory.size() - 1)) {}

  /// Takes the next message, which must fit in `room` bytes.
  [[nodiscard, gnu::cold]] std::optional<RingBuffer::Message> take(Word room = ~Word{0}) const {
    const auto message = perform(room);
    if (message && message->size() > room) throw_too_small(call_.object(), message->size(), room);
    if (message) overwrite_copy();
    return message;
  }

  [[nodiscard, gnu::cold]] std::optional<LocalSpan<std::byte>> peek() const {
    const auto message = perform(0);
    if (!message) return std::nullopt;
    std::vector<Word> words(1 + message->size() / sizeof(Word));
    std::ranges::copy(*message, std::as_writable_bytes(std::span(words)).begin());
    copy_.store(words);
    copied_words_.store(words.size());
    return copy_.bytes().subspan(0, message->size());
  }

 private:
  [[nodiscard, gnu::cold]] std::optional<RingBuffer::Message> perform(Word room) const {
    const std::optional<Word> message = spec::perform(call_, spec::ring_buffer(), {room}).result;
    if (!message) return std::nullopt;
    call_.returns(spec::bytes_for(*message).size());
    return spec::bytes_for(*message);
  }

  void overwrite_copy() const {
    const Word words = copied_words_.load();
    for (std::size_t index = 0; index < words; ++index) copy_[index].store(~copy_[index].load());
    if (words != 0) copied_words_.store(0);
  }

  const Call& call_;
  Local<Word> copied_words_;
  LocalSpan<Word> copy_;
};

}  // namespace

[[gnu::always_inline]] inline LocalSpan<std::byte> RingBuffer::front() const {
  const Word offset = offset_of(position_);
  const Word size = inbox_.subspan(offset, kHeaderBytes).as<Word>()[0].load();
  return inbox_.subspan(offset + kHeaderBytes, size);
}

/// Loads the head only once all known messages are taken, since a load pulls the head's cache line
/// away from the writer.
[[gnu::always_inline]] inline bool RingBuffer::has_message(Deadline deadline) {
  return position_ < limit_ || await_message(deadline);
}

bool RingBuffer::await_message(Deadline deadline) {
  if (deadline == kForEver && in_stream_) let_writer_get_ahead();
  Word head = 0;
  const auto has_arrived = [&] {
    head = head_.load();
    return head > position_;
  };
  if (!object_.node().await_write_until(deadline, has_arrived, {writer_})) return false;
  limit_ = head;
  const Word arrived = head - position_;
  in_stream_ = arrived > record_bytes(front().size()) && arrived < capacity_ / 2;
  return true;
}

void RingBuffer::report(Word tail) {
  try {
    object_.node().put(report_, tail);
  } catch (const PeerError& error) {
    if (error.rank() != writer_) throw;  // what a failed writer sent can still be read
  }
}

void RingBuffer::await_reported() {
  Node& node = object_.node();
  const auto is_last = [&](Word report) {
    return report == position_ || !is_report_due(report, position_);
  };
  try {
    node.await_write([&] { return is_last(node.read(report_)); }, {writer_});
  } catch (const PeerError& error) {
    if (error.rank() != writer_) throw;
  }
}

[[gnu::always_inline]] inline void RingBuffer::drop(std::size_t size) {
  const Word end = position_ + record_bytes(size);
  if (is_report_due(position_, end)) report(end);
  position_ = end;
  tail_.store(end);
  if (end + kLookAhead < limit_) detail::prefetch_for_load(inbox_, offset_of(end + kLookAhead));
}

[[gnu::always_inline]] inline std::size_t RingBuffer::take(std::span<std::byte> into) {
  const LocalSpan<std::byte> message = front();
  if (message.size() > into.size()) throw_too_small(object_, message.size(), into.size());
  message.load(into.first(message.size()));
  drop(message.size());
  return message.size();
}

[[gnu::always_inline]] inline void RingBuffer::note_take(int thread) {
  peeked_by(thread) = 0;
  ++taken_;
}

[[gnu::always_inline]] inline void RingBuffer::check_reader() const {
  if (object_.node().rank() == writer_) throw_not_a_reader(object_);
}

std::optional<std::vector<std::byte>> RingBuffer::receive_by(Deadline deadline, const Call& call) {
  check_reader();
  const Alone alone(caller_, call);
  take_over(alone);
  std::optional<std::vector<std::byte>> message;
  if (call.is_abstract()) {
    const auto taken = AbstractReader(call, peek_copy_).take();
    if (taken) message.emplace(taken->begin(), taken->end());
  } else if (has_message(deadline)) {
    take(message.emplace(front().size()));
  }
  if (message) note_take(alone.thread());
  return message;
}

[[gnu::always_inline]] inline std::optional<std::size_t> RingBuffer::receive_by(
    Deadline deadline, const Call& call, std::span<std::byte> into) {
  check_reader();
  const Alone alone(caller_, call);
  take_over(alone);
  std::optional<std::size_t> size;
  if (call.is_abstract()) {
    const auto taken = AbstractReader(call, peek_copy_).take(into.size());
    if (taken) size = std::ranges::copy(*taken, into.begin()).out - into.begin();
  } else if (has_message(deadline)) {
    size = take(into);
  }
  if (size) note_take(alone.thread());
  return size;
}

std::optional<LocalSpan<std::byte>> RingBuffer::peek_by(Deadline deadline, const Call& call) {
  check_reader();
  const Alone alone(caller_, call);
  take_over(alone);
  std::optional<LocalSpan<std::byte>> message;
  if (call.is_abstract()) {
    message = AbstractReader(call, peek_copy_).peek();
  } else if (has_message(deadline)) {
    message = front();
  }
  if (message) peeked_by(alone.thread()) = taken_ + 1;
  return message;
}

std::vector<std::byte> RingBuffer::receive(Where where) {
  Call call(object_, "receive", where);
  std::vector<std::byte> message = receive_by(kForEver, call).value_or(std::vector<std::byte>());
  call.returns(message.size());
  return message;
}

std::optional<std::vector<std::byte>> RingBuffer::try_receive(Where where) {
  Call call(object_, "try_receive", where);
  std::optional<std::vector<std::byte>> message = receive_by(kNoWait, call);
  call.returns(message.has_value());
  return message;
}

std::size_t RingBuffer::receive(std::span<std::byte> into, Where where) {
  if (mapped_inbox_ == nullptr || !enter_directly()) return receive_generally(into, where);
  const std::byte* const record = mapped_inbox_ + offset_of(position_);
  Word size = 0;
  if (position_ < limit_) std::memcpy(&size, record, kHeaderBytes);
  const bool is_simple = size != 0 && size <= std::min(into.size(), capacity_) &&
                         !is_report_due(position_, position_ + record_bytes(size));
  if (is_simple) {
    std::memcpy(into.data(), record + kHeaderBytes, size);
    drop(size);
    note_take(detail::this_thread.index);
  }
  caller_.leave_biased();
  return is_simple ? size : receive_generally(into, where);
}

[[gnu::noinline]] std::size_t RingBuffer::receive_generally(std::span<std::byte> into,
                                                            Where where) {
  Call call(object_, "receive", where);
  return call.returns(receive_by(kForEver, call, into).value_or(0));
}

std::optional<std::size_t> RingBuffer::try_receive(std::span<std::byte> into, Where where) {
  Call call(object_, "try_receive", where);
  const std::optional<std::size_t> size = receive_by(kNoWait, call, into);
  call.returns(size.has_value());
  return size;
}

void RingBuffer::receive_with(const std::function<void(Message)>& read, Where where) {
  const Call call(object_, "receive_in_place", where);
  check_reader();
  const Alone alone(caller_, call);
  take_over(alone);
  if (call.is_abstract()) {
    const Message message =
        spec::bytes_for(spec::perform(call, spec::ring_buffer(), {0, 0}).value());
    const std::span<std::byte> copy = staging(message.size());
    std::ranges::copy(message, copy.begin());
    read(copy);
    spec::perform(call, spec::ring_buffer(), {capacity_, 1});
  } else {
    has_message(kForEver);
    const LocalSpan<std::byte> message = front();
    if (mapped_inbox_ == nullptr) message.load(staging(message.size()));
    read(mapped_inbox_ == nullptr ? staging(message.size())
                                  : Message(message.place().address, message.size()));
    drop(message.size());
  }
  note_take(alone.thread());
}

LocalSpan<std::byte> RingBuffer::peek(Where where) {
  Call call(object_, "peek", where);
  const LocalSpan<std::byte> message = peek_by(kForEver, call).value_or(LocalSpan<std::byte>());
  call.returns(message.size());
  return message;
}

std::optional<LocalSpan<std::byte>> RingBuffer::try_peek(Where where) {
  Call call(object_, "try_peek", where);
  const std::optional<LocalSpan<std::byte>> message = peek_by(kNoWait, call);
  call.returns(message.has_value());
  return message;
}

void RingBuffer::pop(Where where) {
  const Call call(object_, "pop", where);
  check_reader();
  const Alone alone(caller_, call);
  take_over(alone);
  if (const Word peeked = std::exchange(peeked_by(alone.thread()), 0);
      peeked != 0 && peeked != taken_ + 1) {
    throw UsageError(
        fmt::format("another thread has taken the message of \"{}\" that this one peeked at; let "
                    "a thread keep its turn from peek to pop",
                    object_.name()));
  }
  if (call.is_abstract() ? !AbstractReader(call, peek_copy_).take() : !has_message(kNoWait)) {
    throw UsageError(fmt::format("\"{}\" has no message to pop; peek first", object_.name()));
  }
  if (!call.is_abstract()) drop(front().size());
  note_take(alone.thread());
}

}  // namespace farside
