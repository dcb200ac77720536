// The writer's side of a RingBuffer.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "farside/detail/prefetch.hpp"
#include "farside/error.hpp"
#include "farside/objects/detail/arguments.hpp"
#include "farside/objects/ring_buffer.hpp"
#include "farside/spec/library.hpp"
#include "farside/spec/perform.hpp"

namespace farside {
namespace {

[[noreturn]] void throw_too_large(const Object& ring, std::size_t size, std::size_t capacity) {
  throw RangeError(fmt::format(
      "a message of {} bytes is larger than \"{}\", whose capacity is {}; split it, or raise "
      "RingOptions::capacity",
      size, ring.name(), capacity));
}

/// A short message is copied behind its size, since that costs less than a second put.
[[gnu::always_inline]] inline void put_record(Node& node, RemoteSpan<std::byte> to,
                                              RingBuffer::Message message) {
  std::array<Word, 32> record;
  if (to.size() > sizeof record) {
    node.put(to.as<Word>().start(), message.size());
    node.put(to.subspan(sizeof(Word), message.size()), message);
    return;
  }
  record[to.size() / sizeof(Word) - 1] = 0;  // the padding
  record[0] = message.size();
  if (!message.empty()) std::memcpy(&record[1], message.data(), message.size());
  node.put(to, std::as_bytes(std::span(record)).first(to.size()));
}

[[gnu::cold]] bool send_abstractly(const Call& call, RingBuffer::Message message) {
  return spec::perform(call, spec::ring_buffer(), {spec::word_for(message)}).value<bool>();
}

}  // namespace

inline void RingBuffer::check_message(Message message) const {
  if (object_.node().rank() != writer_) detail::check_caller(object_, "writer", writer_);
  if (message.size() > capacity_) throw_too_large(object_, message.size(), capacity_);
}

void RingBuffer::await_sent() {
  Node& node = object_.node();
  node.check_alive(object_.participants());
  abandoned_.throw_if_any();
  for (const Reader& reader : readers_) {
    node.await_write([&] { return node.read(reader.head) == position_; }, object_.participants());
  }
}

/// A reader's last report, or its tail itself if that report is below `needed` and no other is due.
Word RingBuffer::tail_of(const Reader& reader, Word needed) const {
  const Word reported = reader.report.load();
  if (reported >= needed || is_report_due(reported, position_)) return reported;
  return object_.node().read(reader.tail);
}

[[gnu::always_inline]] inline bool RingBuffer::make_room(Message message, Deadline deadline) {
  Node& node = object_.node();
  if (!detail::is_direct(&node)) node.check_alive(object_.participants());  // else none has failed
  abandoned_.throw_if_any();
  const Word end = position_ + record_bytes(message.size());
  return end <= limit_ || await_room(end, deadline);
}

bool RingBuffer::await_room(Word end, Deadline deadline) {
  const Word needed = std::min(end - std::min(end, capacity_), position_);
  Word slowest = 0;
  const auto has_room = [&] {
    slowest = position_;
    return std::ranges::all_of(readers_, [&](const Reader& reader) {
      slowest = std::min(slowest, tail_of(reader, needed));
      return slowest >= needed;
    });
  };
  if (!object_.node().await_write_until(deadline, has_room, object_.participants())) return false;
  limit_ = slowest + capacity_;
  return true;
}

[[gnu::always_inline]] inline void RingBuffer::post(std::span<const Message> messages) {
  Node& node = object_.node();
  const Word start = position_;
  Word end = start;
  for (const Message message : messages) end += record_bytes(message.size());

  for (const Reader& reader : readers_) {
    try {
      Word position = start;
      for (const Message message : messages) {
        const Word bytes = record_bytes(message.size());
        put_record(node, reader.records.subspan(offset_of(position), bytes), message);
        position += bytes;
      }
      node.put(reader.head, end);
      if (end + kLookAhead < limit_) {
        detail::prefetch_for_put(node, reader.records, offset_of(end + kLookAhead));
      }
    } catch (const PeerError& error) {
      if (error.rank() == reader.head.rank()) continue;  // the next send reports it
      abandoned_.record(object_);
      throw;
    } catch (...) {
      abandoned_.record(object_);  // some readers may have the message, and others not
      throw;
    }
  }
  position_ = end;
}

void RingBuffer::send(Message message, Where where) {
  const Call call(object_, "send", where, {message.size()});
  check_message(message);
  const Alone alone(caller_, call);
  take_over(alone);
  if (call.is_abstract()) return void(send_abstractly(call, message));
  make_room(message, kForEver);
  post({&message, 1});
}

bool RingBuffer::try_send(Message message, Where where) {
  Call call(object_, "try_send", where, {message.size()});
  check_message(message);
  const Alone alone(caller_, call);
  take_over(alone);
  if (call.is_abstract()) return send_abstractly(call, message);
  if (!make_room(message, kNoWait)) return call.returns(false);
  post({&message, 1});
  return call.returns(true);
}

void RingBuffer::send_batch(std::span<const Message> messages, Where where) {
  const Call call(object_, "send_batch", where, {messages.size()});
  detail::check_caller(object_, "writer", writer_);
  for (const Message message : messages) check_message(message);
  const Alone alone(caller_, call);
  take_over(alone);
  if (call.is_abstract()) {
    for (const Message message : messages) send_abstractly(call, message);
    return;
  }
  while (!messages.empty()) {
    make_room(messages.front(), kForEver);
    Word end = position_ + record_bytes(messages.front().size());
    std::size_t count = 1;
    for (; count < messages.size(); ++count) {
      end += record_bytes(messages[count].size());
      if (end > limit_) break;
    }
    const Batch batch(object_.node());
    post(messages.first(count));
    messages = messages.subspan(count);
  }
}

}  // namespace farside
