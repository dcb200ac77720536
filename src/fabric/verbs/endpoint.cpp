#include "fabric/verbs/endpoint.hpp"

#include <algorithm>
#include <cstring>

#include "base/backoff.hpp"
#include "fabric/word_stream.hpp"

namespace farside::fabric::verbs {
namespace {

/// Calls `post(far, offset, size)` on pieces of at most `limit` bytes, so that no piece and no
/// packet ends inside one of the far end's words. No bytes are one piece.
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
  Link* link = find(to.rank);
  if (link == nullptr || !link->can_write_again()) [[unlikely]] {
    return put_word_slowly(to, value);
  }
  if (!link->write_again(++ticket_, to, value)) end_request(*link);
  return ticket_;
}

[[gnu::noinline]] Ticket VerbsEndpoint::put_word_slowly(Target to, Word value) {
  return put_value(to, &value, sizeof value);
}

inline VerbsEndpoint::Link& VerbsEndpoint::reach_in_order(Rank peer) {
  Link& link = reach(peer);
  if (link.in_order()) return link;
  if (link.has_passable_write()) {
    link.flush(begin_request(link), staging_->sink());
    end_request(link);
  }
  link.fence();
  return link;
}

/// `fill(copy, offset, size)` provides each piece, in ascending order.
template <class Fill>
Ticket VerbsEndpoint::put_staged(Link& link, Target to, std::size_t size, Fill fill) {
  const auto post = [&](Target far, std::size_t offset, std::size_t piece) {
    const Place copy = stage(far, piece);
    fill(copy.address, offset, piece);
    const Ticket ticket = begin_request(link);
    if (link.can_inline(piece)) {
      link.write_inline(ticket, far, copy.address, piece);
    } else {
      link.write(ticket, far, copy, piece);
    }
    end_request(link);
  };
  in_pieces(link, to, size, staged_limit(link), post);
  return ticket_;
}

/// `drain(copy, offset, size)` takes each piece, in ascending order.
template <class Drain>
void VerbsEndpoint::read_staged(Link& link, Target from, std::size_t size, Drain drain) {
  const auto post = [&](Target far, std::size_t offset, std::size_t piece) {
    const Place copy = stage(far, piece);
    link.read(begin_request(link), copy, far, piece);
    wait(ticket_, far.rank);
    drain(copy.address, offset, piece);
  };
  in_pieces(link, from, size, staged_limit(link), post);
}

Ticket VerbsEndpoint::put_value(Target to, const void* from, std::size_t size) {
  Link& link = reach_in_order(to.rank);
  if (size == 0 || (!batching_ && link.can_inline(size))) {
    link.write_inline(begin_request(link), to, from, size);
    end_request(link);
    if (!batching_) link.allow_writing_again();
    return ticket_;
  }
  return put_staged(link, to, size, [from](std::byte* copy, std::size_t offset, std::size_t piece) {
    std::memcpy(copy, static_cast<const std::byte*>(from) + offset, piece);
  });
}

Ticket VerbsEndpoint::put(Target to, Place from, std::size_t size) {
  Link& link = reach_in_order(to.rank);
  if (must_be_staged(link, from, to, size)) [[unlikely]] {
    // The CPU reads the source in the NIC's stead: after earlier requests and earlier stores.
    wait(ticket_, to.rank);
    detail::fence();
    WordReader source({from.address, size});
    return put_staged(link, to, size, [&](std::byte* copy, std::size_t, std::size_t piece) {
      source.read(copy, piece);
    });
  }
  const auto post = [&](Target far, std::size_t offset, std::size_t piece) {
    link.write(begin_request(link), far, from + offset, piece);
    end_request(link);
  };
  in_pieces(link, to, size, link.max_message(), post);
  return ticket_;
}

Ticket VerbsEndpoint::get(Place to, Target from, std::size_t size) {
  if (size == 0) [[unlikely]] {
    // Like any get, it must show that earlier writes have landed.
    Link& link = reach(from.rank);
    link.flush(begin_request(link), staging_->sink());
    end_request(link);
    return ticket_;
  }
  Link& link = reach_in_order(from.rank);
  if (must_be_staged(link, to, from, size)) [[unlikely]] {
    WordWriter result({to.address, size});
    read_staged(link, from, size, [&](const std::byte* copy, std::size_t, std::size_t piece) {
      result.write(copy, piece);
    });
    detail::fence();  // the result is out before the get counts as done
    return ticket_;
  }
  const auto post = [&](Target far, std::size_t offset, std::size_t piece) {
    link.read(begin_request(link), to + offset, far, piece);
    end_request(link);
  };
  in_pieces(link, from, size, link.max_message(), post);
  return ticket_;
}

Ticket VerbsEndpoint::atomic(Place old, Target at, Atomic operation) {
  if (reply_order_ == ReplyOrder::kSwapped) [[unlikely]] {
    // The CPU must turn the reply round, and before any later result is written.
    const Word reply = atomic_now(at, operation);
    __atomic_store_n(reinterpret_cast<Word*>(old.address), reply, __ATOMIC_SEQ_CST);
    return ticket_;
  }
  Link& link = reach(at.rank);
  link.atomic(begin_request(link), old, at, operation);
  end_request(link);
  return ticket_;
}

void VerbsEndpoint::read(void* to, Target from, std::size_t size) {
  if (size == 0) return wait(get({}, from, 0), from.rank);
  read_staged(reach_in_order(from.rank), from, size,
              [to](const std::byte* copy, std::size_t offset, std::size_t piece) {
                std::copy_n(copy, piece, static_cast<std::byte*>(to) + offset);
              });
}

Word VerbsEndpoint::atomic_now(Target at, Atomic operation) {
  Link& link = reach(at.rank);
  const Place copy = stage(at, sizeof(Word));
  link.atomic(begin_request(link), copy, at, operation);
  wait(ticket_, at.rank);
  Word reply = 0;
  std::memcpy(&reply, copy.address, sizeof reply);
  return reply_order_ == ReplyOrder::kHost ? reply : __builtin_bswap64(reply);
}

void VerbsEndpoint::remote_fence(Rank peer) {
  if (Link* link = find(peer)) link->fence();
}

Ticket VerbsEndpoint::flush(Rank peer) {
  ++ticket_;
  if (Link* link = find(peer)) {
    add_flush(*link);
    end_request(*link);
  }
  return ticket_;
}

Ticket VerbsEndpoint::flush_all() {
  ++ticket_;
  // A link that breaks here must not keep the others from being flushed: `test` reports it.
  for (Link* link : busy_) add_flush(*link);
  if (!batching_) send_held();
  return ticket_;
}

void VerbsEndpoint::add_flush(Link& link) {
  if (link.dirty() && !link.has_room_to_flush()) {
    wait_for_room(link, &Connection::has_room_to_flush);
  }
  if (link.dirty()) link.flush(ticket_, staging_->sink());
}

void VerbsEndpoint::set_batching(bool batching) {
  batching_ = batching;
  for (Link* link : busy_) link->forbid_writing_again();
  if (!batching) send_held();
}

Counters VerbsEndpoint::counters(Rank peer) const {
  const Link* link = find(peer);
  return link != nullptr ? link->counters() : Counters{};
}

/// Staging for the next request.
Place VerbsEndpoint::stage(Target far, std::size_t size) {
  if (!staging_->fits(size)) {
    const Staging::Users users = staging_->users_of_next_block();
    for (base::Backoff backoff; !progress(users.last, users.peers);) backoff.pause();
    staging_->next_block();
  }
  return staging_->take(ticket_ + 1, far, size);
}

}  // namespace farside::fabric::verbs
