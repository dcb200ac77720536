// The writer's side of a RingBuffer.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "farside/detail/in_place.hpp"
#include "farside/detail/prefetch.hpp"
#include "farside/error.hpp"
#include "farside/objects/detail/arguments.hpp"
#include "farside/objects/ring_buffer.hpp"
#include "farside/spec/library.hpp"
#include "farside/spec/perform.hpp"

namespace farside {
namespace {

constexpr Word kMostPrefetchedBytes = 4096;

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

[[gnu::cold]] bool send_abstractly(const Call& call, RingBuffer::Message message, Word step = 0) {
  return spec::perform(call, spec::ring_buffer(), {spec::word_for(message), step}).value<bool>();
}

}  // namespace

inline void RingBuffer::check_message(std::size_t size) const {
  if (object_.node().rank() != writer_) detail::check_caller(object_, "writer", writer_);
  if (size > capacity_) throw_too_large(object_, size, capacity_);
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

[[gnu::always_inline]] inline bool RingBuffer::make_room(std::size_t size, Deadline deadline) {
  Node& node = object_.node();
  if (!detail::is_direct(&node)) node.check_alive(object_.participants());  // else none has failed
  abandoned_.throw_if_any();
  const Word end = position_ + record_bytes(size);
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
  if (!is_mapped_) map_readers();
  return true;
}

void RingBuffer::map_readers() {
  for (Reader& reader : readers_) {
    reader.mapped_records = detail::in_place(object_.node(), reader.records);
    reader.mapped_head = detail::direct_word(&object_.node(), reader.head.pack());
    if (reader.mapped_records == nullptr || reader.mapped_head.word == nullptr) return;
  }
  is_mapped_ = true;
}

/// Does what the puts of `post` would do on shm. The message may be in its record already.
[[gnu::always_inline]] inline void RingBuffer::store_message(Message message) {
  const Word size = message.size();
  const Word offset = offset_of(position_);
  const Word end = position_ += record_bytes(size);
  for (const Reader& reader : readers_) {
    std::byte* const record = reader.mapped_records + offset;
    std::memcpy(record, &size, kHeaderBytes);
    if (size != 0 && message.data() != record + kHeaderBytes) {
      std::memcpy(record + kHeaderBytes, message.data(), size);
    }
    detail::publish(reader.head.rank(), record_bytes(size), reader.mapped_head, end);
    if (end + kLookAhead < limit_) {
      detail::prefetch_for_store(reader.mapped_records + offset_of(end + kLookAhead));
    }
  }
}

[[gnu::always_inline]] inline void RingBuffer::post(std::span<const Message> messages) {
  Node& node = object_.node();
  if (is_mapped_ && detail::is_direct(&node)) {
    for (const Message message : messages) store_message(message);
    return;
  }
  const Word start = position_;
  Word end = start;
  for (const Message message : messages) end += record_bytes(message.size());

  const auto abandon = [&] {  // some readers may have the message, and others not
    abandoned_.record(object_);
    is_mapped_ = false;
  };
  for (const Reader& reader : readers_) {
    try {
      Word position = start;
      for (const Message message : messages) {
        const Word bytes = record_bytes(message.size());
        put_record(node, reader.records.subspan(offset_of(position), bytes), message);
        position += bytes;
      }
      node.put(reader.head, end);
    } catch (const PeerError& error) {
      if (error.rank() == reader.head.rank()) continue;  // the next send reports it
      abandon();
      throw;
    } catch (...) {
      abandon();
      throw;
    }
  }
  position_ = end;
}

void RingBuffer::send(Message message, Where where) {
  if (enter_directly()) {
    const bool fits = is_mapped_ && position_ + record_bytes(message.size()) <= limit_;
    if (fits) store_message(message);
    caller_.leave_biased();
    if (fits) return;
  }
  send_generally(message, where);
}

[[gnu::noinline]] void RingBuffer::send_generally(Message message, Where where) {
  const Call call(object_, "send", where, {message.size()});
  check_message(message.size());
  const Alone alone(caller_, call);
  take_over(alone);
  if (call.is_abstract()) return void(send_abstractly(call, message));
  make_room(message.size(), kForEver);
  post({&message, 1});
}

bool RingBuffer::try_send(Message message, Where where) {
  Call call(object_, "try_send", where, {message.size()});
  check_message(message.size());
  const Alone alone(caller_, call);
  take_over(alone);
  if (call.is_abstract()) return send_abstractly(call, message);
  if (!make_room(message.size(), kNoWait)) return call.returns(false);
  post({&message, 1});
  return call.returns(true);
}

void RingBuffer::send_built(std::size_t size,
                            const std::function<void(std::span<std::byte>)>& build, Where where) {
  const Call call(object_, "send_in_place", where, {size});
  check_message(size);
  const Alone alone(caller_, call);
  take_over(alone);
  if (call.is_abstract()) {
    send_abstractly(call, staging(size));
    build(staging(size));
    return void(send_abstractly(call, staging(size), 1));
  }
  make_room(size, kForEver);
  // Several readers get copies, since a reader's memory goes when it fails.
  const bool is_in_place = is_mapped_ && readers_.size() == 1;
  const std::span<std::byte> bytes =
      is_in_place
          ? std::span(readers_.front().mapped_records + offset_of(position_) + kHeaderBytes, size)
          : staging(size);
  build(bytes);
  static_cast<void>(object_.node().thread_index());  // throws a kept error before anything is sent
  const Message message = bytes;
  post({&message, 1});

  // The next message is likely to be as long, and `build` would wait for each of its cache lines.
  const Word ahead = std::min<Word>(size, kMostPrefetchedBytes);
  if (!is_in_place || ahead <= kLookAhead || position_ + ahead >= limit_) return;
  for (Word at = 0; at < ahead; at += 2 * sizeof(CacheLine)) {
    detail::prefetch_for_store(readers_.front().mapped_records + offset_of(position_ + at));
  }
}

void RingBuffer::send_batch(std::span<const Message> messages, Where where) {
  const Call call(object_, "send_batch", where, {messages.size()});
  detail::check_caller(object_, "writer", writer_);
  for (const Message message : messages) check_message(message.size());
  const Alone alone(caller_, call);
  take_over(alone);
  if (call.is_abstract()) {
    for (const Message message : messages) send_abstractly(call, message);
    return;
  }
  while (!messages.empty()) {
    make_room(messages.front().size(), kForEver);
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
