#pragma once

// How calls and replies travel between a Service's callers and its server.

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "farside/chain/service.hpp"
#include "farside/region.hpp"

namespace farside::chain {

/// Stands in for SEND and RECV, with puts. Each thread of each participant has a connection to the
/// server, with `depth` slots in each direction. A message is a put of its bytes and then a put of
/// one word, its marker. Call n of a connection uses slot n modulo `depth`, and so does its answer.
///
/// The server polls only connections that it knows of. A thread follows its first call with a
/// connect request: it puts its number into a word that all share. One request may overwrite
/// another, but no number comes twice, so the word changes, and then the server looks at every
/// connection.
class Wire {
 public:
  /// The server's end of a connection.
  struct Connection {
    std::size_t index;
    Rank rank;
    std::uint64_t answered = 0;
  };

  Wire(const Object& service, const ServiceOptions& options, Where where);

  // The callers' side. `number` counts the calling thread's calls from 0.

  /// The answer to call `number - depth` must have arrived.
  void send_call(std::uint64_t number, std::span<const std::byte> call);
  void await_answer(std::uint64_t number);

  /// The answer must have arrived. If the call failed, returns how, and `reply` holds the cause.
  std::optional<CallError::Kind> read_answer(std::uint64_t number, Reply& reply) const;

  // The server's side, for one thread.

  [[nodiscard]] bool has_connect_request() const {
    return connect_request_.local().load() != last_request_;
  }

  /// The connections that have been opened since the last time.
  std::vector<Connection> accept();

  /// True from when a call arrives until it is answered.
  [[nodiscard]] bool has_call(const Connection& from) const {
    return call_marker(from.index, from.answered).sequence == sequence_of(from.answered);
  }
  void read_call(const Connection& from, std::vector<std::byte>& call) const;

  /// Cuts `reply` to the size of a slot. Throws PeerError if the caller has failed.
  void send_answer(Connection& to, std::span<const std::byte> reply,
                   std::optional<CallError::Kind> failure);

 private:
  /// Announces a message. It is one word, so it never tears.
  struct Marker {
    Word sequence : 32;
    Word size : 28;
    Word failure : 4;  ///< A CallError::Kind plus 1, or 0.
  };

  /// Where a long reply waits for the NIC.
  struct SendBuffer {
    SendBuffer(Node& node, std::size_t room) : bytes(node, room) {}

    Buffer<std::byte> bytes;
    Work sending;
  };

  void put_reply(RemoteSpan<std::byte> to, std::span<const std::byte> reply,
                 std::size_t slot_index);

  static std::uint32_t sequence_of(std::uint64_t number) {
    return static_cast<std::uint32_t>(number + 1);
  }
  [[nodiscard]] std::size_t thread() const {
    return static_cast<std::size_t>(node_.thread_index());
  }
  [[nodiscard]] std::size_t slot(std::size_t owner, std::uint64_t number) const {
    return owner * depth_ + number % depth_;
  }
  [[nodiscard]] std::size_t marker(std::size_t owner, std::uint64_t number) const {
    return owner * marker_stride_ + number % depth_;
  }
  [[nodiscard]] Marker call_marker(std::size_t connection, std::uint64_t number) const {
    return call_markers_.local(marker(connection, number)).load();
  }

  Node& node_;
  Rank server_;
  Ranks participants_;
  std::size_t threads_;
  std::size_t first_connection_;  ///< The index of the connection of this node's thread 0.
  std::size_t depth_;
  std::size_t marker_stride_;
  std::size_t call_room_;
  std::size_t reply_room_;

  Region<Word> connect_request_;
  Region<Marker> call_markers_;
  Region<std::byte> calls_;
  Region<Marker> reply_markers_;
  Region<std::byte> replies_;

  Word last_request_ = 0;
  std::vector<bool> is_open_;
  std::map<std::size_t, SendBuffer> send_buffers_;  ///< By slot, for those that have needed one.
};

}  // namespace farside::chain
