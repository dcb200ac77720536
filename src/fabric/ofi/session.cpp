#include "fabric/ofi/session.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "farside/detail/direct.hpp"

namespace farside::fabric::ofi {
namespace {

using Kind = Record::Kind;

constexpr std::size_t padded(std::size_t size) { return base::round_up(size, sizeof(Word)); }

Record request(Kind kind, Target target, std::size_t size) {
  return {kind, static_cast<std::uint16_t>(target.key), static_cast<std::uint32_t>(size),
          target.address};
}

std::size_t payload_of(const Record& record) {
  if (record.kind == Kind::kPut || record.kind == Kind::kReply) return padded(record.size);
  return record.kind == Kind::kGet ? 0 : sizeof(Operands);
}

/// Moves a T off the front of `bytes`, if there is one.
template <class T>
bool take(std::span<const std::byte>& bytes, T& value) {
  if (bytes.size() < sizeof value) return false;
  std::memcpy(&value, bytes.data(), sizeof value);
  bytes = bytes.subspan(sizeof value);
  return true;
}

}  // namespace

void Session::put(Target to, WordReader& from, std::size_t size) {
  from.read(append(request(Kind::kPut, to, size), size), size);
  last_put_ = latest();
  // Asking for an acknowledgement at half the limit keeps a stream of puts from stalling.
  if (sent_ - std::max(acknowledged_, std::min(last_ack_request_, sent_)) >=
      kMostUnacknowledged / 2) {
    last_ack_request_ = latest();
  }
}

void Session::get(std::byte* to, Target from, std::size_t size,
                  std::shared_ptr<WordWriter> writer) {
  append(request(Kind::kGet, from, size), 0);
  expect_reply({{to, size}, std::move(writer)});
}

void Session::atomic(std::byte* old, Target at, Atomic operation) {
  const Kind kind =
      operation.kind == Atomic::Kind::kFetchAdd ? Kind::kFetchAdd : Kind::kCompareSwap;
  const Operands operands = {operation.operand, operation.desired};
  std::memcpy(append(request(kind, at, sizeof(Word)), sizeof operands), &operands, sizeof operands);
  expect_reply({{old, sizeof(Word)}});
}

void Session::expect_reply(Reply reply) {
  reply_bytes_due_ += sizeof(Record) + reply.to.size();
  replies_due_.push_back(std::move(reply));
  last_ack_request_ = latest();
}

void Session::request_ack(Sequence message) {
  if (is_acknowledged(message) || last_ack_request_ >= message || broken()) return;
  open_message();
  last_ack_request_ = latest();
}

void Session::open_message() {
  if (open_ != nullptr) return;
  open_ = &connection_.take_buffer();
  open_->size = sizeof(Header);
}

/// Adds a record to the open message, and returns where its payload goes.
std::byte* Session::append(Record record, std::size_t payload) {
  const std::size_t size = sizeof record + padded(payload);
  if (open_ != nullptr && open_->size + size > kMessageBytes) send_open_message();
  open_message();
  std::byte* start = open_->bytes.data() + open_->size;
  open_->size += size;
  std::memset(start + size - sizeof(Word), 0, sizeof(Word));  // the padding
  std::memcpy(start, &record, sizeof record);
  return start + sizeof record;
}

void Session::send_open_message() {
  if (open_ == nullptr) return;
  ++sent_;
  const Header header = {.acknowledged = received_,
                         .wants_ack = last_ack_request_ == sent_ ? 1U : 0U};
  std::memcpy(open_->bytes.data(), &header, sizeof header);
  connection_.send(*std::exchange(open_, nullptr));
}

void Session::receive(std::span<const std::byte> message) {
  Header header = {};
  bool valid = take(message, header) && header.acknowledged <= sent_;
  while (valid && !message.empty()) {
    Record record = {};
    valid = take(message, record) && record.size <= kLargestPayload &&
            payload_of(record) <= message.size() && carry_out(record, message.data());
    if (valid) message = message.subspan(payload_of(record));
  }
  if (!valid) return connection_.close("it sent a message that is malformed or out of bounds");

  detail::fence();  // keeps the writes before the acknowledgement that reports them
  ++received_;
  acknowledged_ = std::max(acknowledged_, header.acknowledged);
  if (header.wants_ack != 0) {
    open_message();
    send_open_message();
  }
}

bool Session::carry_out(const Record& record, const std::byte* payload) {
  if (record.kind == Kind::kReply) return take_reply({payload, record.size});
  std::byte* place = segments_.find(record.segment, record.offset, record.size);
  if (place == nullptr) return false;
  ++requests_served_;
  const Record reply = {Kind::kReply, 0, record.size, 0};
  switch (record.kind) {
    case Kind::kPut:
      base::copy_words(place, payload, record.size, base::Shared::kDestination);
      if (Word word = 0; record.size == sizeof word) {
        std::memcpy(&word, payload, sizeof word);
        detail::wake(segments_.sleepers(), word);
      } else {
        detail::wake(segments_.sleepers());
      }
      return true;
    case Kind::kGet:
      detail::fence();  // keeps earlier puts before the get's loads
      base::copy_words(append(reply, record.size), place, record.size, base::Shared::kSource);
      return true;
    case Kind::kFetchAdd:
    case Kind::kCompareSwap: {
      if (record.size != sizeof(Word) || record.offset % sizeof(Word) != 0) return false;
      Operands operands = {};
      std::memcpy(&operands, payload, sizeof operands);
      const auto kind =
          record.kind == Kind::kFetchAdd ? Atomic::Kind::kFetchAdd : Atomic::Kind::kCompareSwap;
      const Word old = Atomic{kind, operands[0], operands[1]}.apply_to(place);
      std::memcpy(append(reply, sizeof old), &old, sizeof old);
      detail::wake(segments_.sleepers());
      return true;
    }
    default:
      return false;
  }
}

bool Session::take_reply(std::span<const std::byte> reply) {
  if (replies_due_.empty() || replies_due_.front().to.size() != reply.size()) return false;
  if (const Reply& due = replies_due_.front(); due.writer) {
    due.writer->write(reply.data(), reply.size());
  } else {
    base::copy_words(due.to.data(), reply.data(), reply.size(), base::Shared::kDestination);
  }
  replies_due_.pop_front();
  detail::wake(segments_.sleepers());
  reply_bytes_due_ -= sizeof(Record) + reply.size();
  return true;
}

}  // namespace farside::fabric::ofi
