#include "fabric/verbs/endpoint.hpp"

#include <algorithm>
#include <cstring>

#include "base/backoff.hpp"
#include "fabric/word_stream.hpp"

namespace farside::fabric::verbs {
namespace {

/// Calls `post(far, offset, size)` on pieces of at most `limit` bytes, so that no piece and no
/// packet ends inside a remote word. An empty transfer is one piece.
template <class Post>
void in_pieces(const Connection& connection, Target far, std::size_t size, std::size_t limit,
               Post post) {
  std::size_t offset = 0;
  do {
    const std::size_t rest = size - offset;
    const std::size_t most = far.address % sizeof(Word) == 0 ? limit : connection.packet_size();
    const std::size_t piece = rest <= most ? rest : most - (far.address + most) % sizeof(Word);
    post(far, offset, piece);
    far.address += piece;
    offset += piece;
  } while (offset != size);
}

std::size_t staged_limit(const Connection& connection) {
  return std::min(Staging::kLargest, connection.max_message());
}

/// True if any way of cutting the transfer into packets splits a word at one of its ends.
bool must_be_staged(const Connection& connection, Place near, Target far, std::size_t size) {
  return size > connection.packet_size() &&
         (reinterpret_cast<std::uintptr_t>(near.address) - far.address) % sizeof(Word) != 0;
}

}  // namespace

VerbsEndpoint::VerbsEndpoint(Device& device, Control& control, ReplyOrder reply_order)
    : device_(device),
      control_(control),
      reply_order_(reply_order),
      ticket_(device.settings().first_sequence),
      by_rank_(static_cast<std::size_t>(control.size())) {
  busy_.reserve(by_rank_.size());
  broken_.reserve(by_rank_.size());
}

Ticket VerbsEndpoint::put_word(Target to, Word value) {
  if (TrackedConnection* connection = find(to.rank); connection != nullptr && !batching_) {
    if (!connection->has_room()) wait_for_room(*connection, &Connection::has_room);
    if (connection->put_word(to, value)) return ticket_;
  }
  return put_value(to, &value, sizeof value);
}

void VerbsEndpoint::post_flush(TrackedConnection& connection) {
  connection.flush(begin_request(connection), staging_->scratch());
  end_request(connection);
}

inline VerbsEndpoint::TrackedConnection& VerbsEndpoint::ordered_connection_to(Rank peer) {
  TrackedConnection& connection = connection_to(peer);
  if (connection.in_order()) return connection;
  if (connection.has_unordered_write()) post_flush(connection);
  connection.fence();
  return connection;
}

/// IBV_SEND_FENCE waits only for reads and atomics, so a read must come between the two writes.
inline VerbsEndpoint::TrackedConnection& VerbsEndpoint::connection_for_put(Rank peer) {
  TrackedConnection& connection = ordered_connection_to(peer);
  if (connection.may_pass_fence()) [[unlikely]] {
    if (connection.in_order() && connection.needs_flush()) post_flush(connection);
    connection.fence_after_flush();
  }
  return connection;
}

/// `fill(copy, offset, size)` provides each piece, in ascending order.
template <class Fill>
Ticket VerbsEndpoint::put_staged(TrackedConnection& connection, Target to, std::size_t size,
                                 Fill fill) {
  const auto post = [&](Target far, std::size_t offset, std::size_t piece) {
    const Place copy = stage(far, piece);
    fill(copy.address, offset, piece);
    const Ticket ticket = begin_request(connection);
    if (connection.can_inline(piece)) {
      connection.write_inline(ticket, far, copy.address, piece);
    } else {
      connection.write(ticket, far, copy, piece);
    }
    end_request(connection);
  };
  in_pieces(connection, to, size, staged_limit(connection), post);
  return ticket_;
}

/// `drain(copy, offset, size)` takes each piece, in ascending order.
template <class Drain>
void VerbsEndpoint::read_staged(TrackedConnection& connection, Target from, std::size_t size,
                                Drain drain) {
  const auto post = [&](Target far, std::size_t offset, std::size_t piece) {
    const Place copy = stage(far, piece);
    connection.read(begin_request(connection), copy, far, piece);
    wait(ticket_, far.rank);
    drain(copy.address, offset, piece);
  };
  in_pieces(connection, from, size, staged_limit(connection), post);
}

Ticket VerbsEndpoint::put_value(Target to, const void* from, std::size_t size) {
  TrackedConnection& connection = connection_for_put(to.rank);
  if (size == 0 || (!batching_ && connection.can_inline(size))) {
    connection.write_inline(begin_request(connection), to, from, size);
    end_request(connection);
    if (!batching_) connection.open_word_queue();
    return ticket_;
  }
  return put_staged(connection, to, size,
                    [from](std::byte* copy, std::size_t offset, std::size_t piece) {
                      std::memcpy(copy, static_cast<const std::byte*>(from) + offset, piece);
                    });
}

Ticket VerbsEndpoint::put(Target to, Place from, std::size_t size) {
  TrackedConnection& connection = connection_for_put(to.rank);
  if (must_be_staged(connection, from, to, size)) [[unlikely]] {
    // The CPU reads the source, and must do so after earlier requests and stores, as the NIC would.
    wait(ticket_, to.rank);
    detail::fence();
    WordReader source({from.address, size});
    return put_staged(connection, to, size, [&](std::byte* copy, std::size_t, std::size_t piece) {
      source.read(copy, piece);
    });
  }
  const auto post = [&](Target far, std::size_t offset, std::size_t piece) {
    connection.write(begin_request(connection), far, from + offset, piece);
    end_request(connection);
  };
  in_pieces(connection, to, size, connection.max_message(), post);
  return ticket_;
}

Ticket VerbsEndpoint::get(Place to, Target from, std::size_t size) {
  if (size == 0) [[unlikely]] {
    // Like any get, it must show that earlier writes have landed.
    post_flush(connection_to(from.rank));
    return ticket_;
  }
  TrackedConnection& connection = ordered_connection_to(from.rank);
  if (must_be_staged(connection, to, from, size)) [[unlikely]] {
    WordWriter result({to.address, size});
    read_staged(connection, from, size, [&](const std::byte* copy, std::size_t, std::size_t piece) {
      result.write(copy, piece);
    });
    detail::fence();  // makes the result visible before the get counts as done
    return ticket_;
  }
  const auto post = [&](Target far, std::size_t offset, std::size_t piece) {
    connection.read(begin_request(connection), to + offset, far, piece);
    end_request(connection);
  };
  in_pieces(connection, from, size, connection.max_message(), post);
  return ticket_;
}

Ticket VerbsEndpoint::atomic(Place old, Target at, Atomic operation) {
  if (reply_order_ == ReplyOrder::kSwapped) [[unlikely]] {
    // The CPU must swap the reply's bytes, and store it before any later result lands.
    const Word reply = atomic_now(at, operation);
    __atomic_store_n(reinterpret_cast<Word*>(old.address), reply, __ATOMIC_SEQ_CST);
    return ticket_;
  }
  TrackedConnection& connection = connection_to(at.rank);
  connection.atomic(begin_request(connection), old, at, operation);
  end_request(connection);
  return ticket_;
}

void VerbsEndpoint::read(void* to, Target from, std::size_t size) {
  if (size == 0) return wait(get({}, from, 0), from.rank);
  read_staged(ordered_connection_to(from.rank), from, size,
              [to](const std::byte* copy, std::size_t offset, std::size_t piece) {
                std::copy_n(copy, piece, static_cast<std::byte*>(to) + offset);
              });
}

Word VerbsEndpoint::atomic_now(Target at, Atomic operation) {
  TrackedConnection& connection = connection_to(at.rank);
  const Place copy = stage(at, sizeof(Word));
  connection.atomic(begin_request(connection), copy, at, operation);
  wait(ticket_, at.rank);
  Word reply = 0;
  std::memcpy(&reply, copy.address, sizeof reply);
  return reply_order_ == ReplyOrder::kHost ? reply : __builtin_bswap64(reply);
}

void VerbsEndpoint::remote_fence(Rank peer) {
  if (TrackedConnection* connection = find(peer)) connection->fence_after_writes();
}

Ticket VerbsEndpoint::flush(Rank peer) {
  ++ticket_;
  if (TrackedConnection* connection = find(peer)) {
    add_flush(*connection);
    end_request(*connection);
  }
  return ticket_;
}

Ticket VerbsEndpoint::flush_all() {
  ++ticket_;
  // A connection that breaks here must not keep the others from being flushed: `test` reports it.
  for (TrackedConnection* connection : busy_) add_flush(*connection);
  if (!batching_) send_held();
  return ticket_;
}

void VerbsEndpoint::add_flush(TrackedConnection& connection) {
  if (!connection.needs_flush()) return;
  if (!connection.has_room_to_flush()) wait_for_room(connection, &Connection::has_room_to_flush);
  // Waiting may have broken it, which leaves nothing to flush.
  if (connection.needs_flush()) connection.flush(ticket_, staging_->scratch());
}

void VerbsEndpoint::set_batching(bool batching) {
  batching_ = batching;
  for (TrackedConnection* connection : busy_) connection->close_word_queue();
  if (!batching) send_held();
}

Counters VerbsEndpoint::counters(Rank peer) const {
  const TrackedConnection* connection = find(peer);
  return connection != nullptr ? connection->counters() : Counters{};
}

/// Returns staging memory for the next request, and waits for some to come free if it must.
Place VerbsEndpoint::stage(Target far, std::size_t size) {
  if (!staging_->fits(size)) {
    const Staging::Users users = staging_->users_of_next_block();
    for (base::Backoff backoff; !progress(users.last, users.peers);) backoff.pause();
    staging_->next_block();
  }
  return staging_->take(ticket_ + 1, far, size);
}

}  // namespace farside::fabric::verbs
