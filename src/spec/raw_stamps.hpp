#pragma once

// The stamps of the raw operations: a put is NLR then NRW, a get NRR then NLW, and an atomic NAR,
// then NRW and NLW in no order. Their rules and edges are the memory model's own.

#include "farside/spec/stamp.hpp"
#include "model/event.hpp"

namespace farside::spec {

/// `peer` is that of the event's operation.
constexpr Stamp stamp_of(model::Kind kind, Rank peer) {
  using enum model::Kind;
  switch (kind) {
    case kLocalRead:
      return CR;
    case kLocalWrite:
      return CW;
    case kUpdateRead:
    case kUpdateWrite:
      return CAS;
    case kFence:
      return MF;
    case kWait:
    case kChoice:
      return WT;
    case kNicLocalRead:
      return NLR(peer);
    case kNicRemoteWrite:
    case kNicAtomicWrite:
      return NRW(peer);
    case kNicAtomicRead:
      return NAR(peer);
    case kNicRemoteRead:
      return NRR(peer);
    case kNicLocalWrite:
      return NLW(peer);
    case kNicFence:
      return RF(peer);
  }
  return WT;
}

}  // namespace farside::spec
