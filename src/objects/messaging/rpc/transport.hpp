#pragma once

#include <cstdint>
#include <functional>

#include "farside/objects/detail/rpc_core.hpp"

namespace farside::rpc {

using detail::ByteSpan;
using detail::CallId;
using detail::Outcome;

/// How calls reach a server and its answers leave it: over connections, or by the specification.
/// One thread uses it.
class Transport {
 public:
  using Dispatch = std::function<void(CallId call, std::uint8_t procedure, ByteSpan request)>;

  virtual ~Transport() = default;

  /// True if `advance` has something to do. It changes nothing.
  [[nodiscard]] virtual bool is_ready() const = 0;

  /// Takes the next step of each caller, and dispatches the requests that are whole then.
  virtual void advance(const Dispatch& dispatch) = 0;

  /// Copies the answer. It does not wait for the caller, nor mind if that has failed.
  virtual void answer(CallId call, Outcome outcome, ByteSpan bytes) = 0;

  /// Returns when every answer has been sent, or its caller has gone.
  virtual void finish_answers() = 0;

  /// Drops the answers that have not been sent, and all later ones.
  virtual void discard_answers() = 0;

  /// Fails every call whose answer has not been sent, and all later ones.
  virtual void close() = 0;
};

}  // namespace farside::rpc
