// Each reader has a copy of the ring. The writer puts records into it, and then the head: the end
// of what it has sent. A reader's tail is the end of what it has taken. It reports that to the
// writer about eight times a lap. Positions count bytes, and only grow.
//
// A record is a word with the message's size, and the message padded to words. One that starts near
// the end of a lap runs on into spare memory behind it, so none is split. Only one such record is
// in the ring at a time, since two would span more than a lap. Records fill at most the capacity,
// but an empty ring takes any one.
//
// No fence is needed. One thread's puts to a peer land in order, so a head follows its records. A
// reader's loads come before its later stores and puts, so a tail follows the reading.
//
// Two threads' puts have no order. So a thread that takes over from another reads the far side
// until that shows the other's last head or report.

#include "farside/objects/ring_buffer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "farside/detail/in_place.hpp"
#include "farside/error.hpp"
#include "farside/objects/detail/arguments.hpp"

namespace farside {
namespace {

constexpr Word kReportsInRing = 8;

// A node's cache lines. On the writer, the reports are indexed like the participants.
constexpr std::size_t kHeadLine = 0;
constexpr std::size_t kTailLine = 1;
constexpr std::size_t kFirstReportLine = 2;

std::string ring_kind(std::string_view name, const RingOptions& options) {
  if (options.capacity == 0 || options.capacity > RingBuffer::kMaxCapacity) {
    throw UsageError(fmt::format("the capacity of \"{}\" is {} bytes; choose from 1 to {}", name,
                                 options.capacity, RingBuffer::kMaxCapacity));
  }
  return fmt::format("RingBuffer(writer={}, capacity={})", options.writer, options.capacity);
}

Ranks all_but(Ranks ranks, Rank rank) {
  std::erase(ranks, rank);
  return ranks;
}

}  // namespace

RingBuffer::RingBuffer(Node& node, std::string_view name, const RingOptions& options, Where where)
    : object_(node, name, ring_kind(name, options), options.participants, where),
      writer_(detail::checked_participant(object_, "writer", options.writer)),
      capacity_(options.capacity),
      ring_bytes_(std::bit_ceil(capacity_)),
      report_interval_(std::bit_floor(capacity_ / kReportsInRing)),
      records_(object_, "records", ring_bytes_ + record_bytes(capacity_),
               {.hosts = all_but(object_.participants(), writer_)}, where),
      lines_(object_, "lines", kFirstReportLine + object_.participants().size(), {}, where),
      head_(lines_.local(kHeadLine).member(&CacheLine::word)),
      tail_(lines_.local(kTailLine).member(&CacheLine::word)),
      peek_copy_(node, object_.abstract_identity() == 0 ? 1 : 2 + capacity_ / sizeof(Word), where),
      peeked_(static_cast<std::size_t>(node.max_threads())) {
  const auto report_line = [&](Rank rank) { return kFirstReportLine + object_.index_of(rank); };
  report_ = lines_.on(writer_, report_line(node.rank())).member(&CacheLine::word);
  if (node.rank() != writer_) {
    inbox_ = records_.local_span();
    mapped_inbox_ = detail::in_place(inbox_);
    return;
  }
  for (const Rank rank : all_but(object_.participants(), writer_)) {
    readers_.push_back({.records = records_.span_on(rank),
                        .head = lines_.on(rank, kHeadLine).member(&CacheLine::word),
                        .tail = lines_.on(rank, kTailLine).member(&CacheLine::word),
                        .report = lines_.local(report_line(rank)).member(&CacheLine::word)});
  }
}

std::span<std::byte> RingBuffer::staging(std::size_t size) {
  // Not zeroes, so that a program that counts on them fails under the checker too.
  constexpr Word kAnything = 0xa5a5'a5a5'a5a5'a5a5;
  staging_.resize(std::max(staging_.size(), 1 + size / sizeof(Word)), kAnything);
  return std::as_writable_bytes(std::span(staging_)).first(size);
}

void RingBuffer::take_over_slowly(int thread) {
  if (last_thread_ != thread && last_thread_ >= 0 && object_.abstract_identity() == 0) {
    object_.node().rank() == writer_ ? await_sent() : await_reported();
  }
  last_thread_ = thread;
}

}  // namespace farside
