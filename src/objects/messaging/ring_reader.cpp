// A reader's side of a RingBuffer.

#include <fmt/core.h>

#include <utility>

#include "farside/detail/prefetch.hpp"
#include "farside/error.hpp"
#include "farside/objects/ring_buffer.hpp"
#include "objects/messaging/abstract_reader.hpp"

namespace farside {
namespace {

using detail::AbstractReader;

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

[[gnu::always_inline]] inline void RingBuffer::drop(LocalSpan<std::byte> message) {
  const Word end = position_ + record_bytes(message.size());
  if (is_report_due(position_, end)) report(end);
  position_ = end;
  tail_.store(end);
  if (end + kLookAhead < limit_) {
    detail::prefetch_for_load(inbox_, offset_of(end + kLookAhead));
  }
}

[[gnu::always_inline]] inline std::size_t RingBuffer::take(std::span<std::byte> into) {
  const LocalSpan<std::byte> message = front();
  if (message.size() > into.size()) detail::throw_too_small(object_, message.size(), into.size());
  message.load(into.first(message.size()));
  drop(message);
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
    message = AbstractReader(call, peek_copy_).take();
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
    size = AbstractReader(call, peek_copy_).take(into);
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
  Call call(object_, "receive", where);
  return call.returns(receive_by(kForEver, call, into).value_or(0));
}

std::optional<std::size_t> RingBuffer::try_receive(std::span<std::byte> into, Where where) {
  Call call(object_, "try_receive", where);
  const std::optional<std::size_t> size = receive_by(kNoWait, call, into);
  call.returns(size.has_value());
  return size;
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
  if (!call.is_abstract()) drop(front());
  note_take(alone.thread());
}

}  // namespace farside
