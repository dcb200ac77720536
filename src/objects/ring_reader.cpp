// A reader's side of a RingBuffer.

#include <fmt/core.h>

#include "farside/detail/prefetch.hpp"
#include "farside/error.hpp"
#include "farside/objects/ring_buffer.hpp"
#include "objects/abstract_reader.hpp"

namespace farside {
namespace {

using detail::AbstractReader;

/// A reader on the writer's heels takes from it each cache line that it is about to write, and both
/// crawl. So one that has caught up with a stream pauses, as in FastForward (Giacomoni et al.).
void let_writer_get_ahead() {
  constexpr int kPauses = 100;
  for (int pause = 0; pause < kPauses; ++pause) detail::relax();
}

}  // namespace

[[gnu::always_inline]] inline LocalSpan<std::byte> RingBuffer::front() const {
  const LocalSpan<std::byte> records = records_.local_span();
  const Word offset = offset_of(tail_.load());
  const Word size = records.subspan(offset, kHeaderBytes).as<Word>()[0].load();
  return records.subspan(offset + kHeaderBytes, size);
}

/// Looks at the head only when all that it last showed is taken, since a look takes the head's
/// cache line from the writer.
[[gnu::always_inline]] inline bool RingBuffer::has_message(Deadline deadline) {
  if (object_.node().rank() == writer_) detail::throw_not_a_reader(object_);
  const Word tail = tail_.load();
  return tail < limit_.load() || await_message(tail, deadline);
}

bool RingBuffer::await_message(Word tail, Deadline deadline) {
  if (deadline == kForEver && in_stream_.load() != 0) let_writer_get_ahead();
  Word head = 0;
  const auto has_arrived = [&] {
    head = head_.load();
    return head > tail;
  };
  if (!object_.node().await_write_until(deadline, has_arrived, {writer_})) return false;
  limit_.store(head);
  const Word arrived = head - tail;
  in_stream_.store(arrived > record_bytes(front().size()) && arrived < capacity_ / 2 ? 1 : 0);
  return true;
}

void RingBuffer::report(Word tail) {
  try {
    object_.node().put(report_, tail);
  } catch (const PeerError& error) {
    if (error.rank() != writer_) throw;  // what a failed writer sent can still be read
  }
}

[[gnu::always_inline]] inline void RingBuffer::drop(LocalSpan<std::byte> message) {
  const Word start = tail_.load();
  const Word end = start + record_bytes(message.size());
  if (is_report_due(start, end)) report(end);
  tail_.store(end);
  if (end + kLookAhead < limit_.load()) {
    detail::prefetch_for_load(records_.local_span(), offset_of(end + kLookAhead));
  }
}

[[gnu::always_inline]] inline std::size_t RingBuffer::take(std::span<std::byte> into) {
  const LocalSpan<std::byte> message = front();
  if (message.size() > into.size()) detail::throw_too_small(object_, message.size(), into.size());
  message.load(into.first(message.size()));
  drop(message);
  return message.size();
}

std::vector<std::byte> RingBuffer::take() {
  std::vector<std::byte> message(front().size());
  take(message);
  return message;
}

std::vector<std::byte> RingBuffer::receive(Where where) {
  Call call(object_, "receive", where);
  if (call.is_abstract())
    return AbstractReader(call, writer_, own_).take().value_or(std::vector<std::byte>());
  has_message(kForEver);
  std::vector<std::byte> message = take();
  call.returns(message.size());
  return message;
}

std::optional<std::vector<std::byte>> RingBuffer::try_receive(Where where) {
  Call call(object_, "try_receive", where);
  if (call.is_abstract()) return AbstractReader(call, writer_, own_).take();
  if (!call.returns(has_message(kNoWait))) return std::nullopt;
  return take();
}

std::size_t RingBuffer::receive(std::span<std::byte> into, Where where) {
  Call call(object_, "receive", where);
  if (call.is_abstract()) return AbstractReader(call, writer_, own_).take(into).value_or(0);
  has_message(kForEver);
  return call.returns(take(into));
}

std::optional<std::size_t> RingBuffer::try_receive(std::span<std::byte> into, Where where) {
  Call call(object_, "try_receive", where);
  if (call.is_abstract()) return AbstractReader(call, writer_, own_).take(into);
  if (!call.returns(has_message(kNoWait))) return std::nullopt;
  return take(into);
}

LocalSpan<std::byte> RingBuffer::peek(Where where) {
  Call call(object_, "peek", where);
  if (call.is_abstract())
    return AbstractReader(call, writer_, own_).peek().value_or(LocalSpan<std::byte>());
  has_message(kForEver);
  const LocalSpan<std::byte> message = front();
  call.returns(message.size());
  return message;
}

std::optional<LocalSpan<std::byte>> RingBuffer::try_peek(Where where) {
  Call call(object_, "try_peek", where);
  if (call.is_abstract()) return AbstractReader(call, writer_, own_).peek();
  if (!call.returns(has_message(kNoWait))) return std::nullopt;
  return front();
}

void RingBuffer::pop(Where where) {
  const Call call(object_, "pop", where);
  if (call.is_abstract() ? !AbstractReader(call, writer_, own_).take() : !has_message(kNoWait)) {
    throw UsageError(fmt::format("\"{}\" has no message to pop; peek first", object_.name()));
  }
  if (!call.is_abstract()) drop(front());
}

}  // namespace farside
