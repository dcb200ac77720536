// The sentence on which reordering happened, and what prevents it.

#include <fmt/core.h>

#include "check/native/story/plot.hpp"

namespace farside::checker {

using model::Event;
using model::Kind;
using model::Op;
using model::Operation;

namespace {

/// "put to data on rank 1 (bug.cpp:14)".
std::string access_text(const Transcript& transcript, const Event& event) {
  const Operation& operation = transcript.graph().operation(event.operation);
  std::string text = transcript.noun(event.operation);
  // The remote side names an operation of the NIC's.
  const Event& target = transcript.graph().event(operation.op == Op::kPut ? operation.first_write()
                                                                          : operation.first);
  if (!transcript.is_internal(event.operation) && target.location != model::kNone) {
    const model::Location location =
        event.kind == Kind::kNicLocalRead || event.kind == Kind::kNicLocalWrite ? target.location
                                                                                : event.location;
    const bool only_writes = operation.op == Op::kPut || operation.op == Op::kStore;
    text += only_writes ? " to " : " of ";
    text += is_nic(operation.op) ? transcript.full_name(location) : transcript.name(location);
  }
  return fmt::format("{} ({})", text, transcript.line(event.operation));
}

std::string_view what_is_late(Kind kind) {
  switch (kind) {
    case Kind::kLocalWrite:
      return "was still in the store buffer";
    case Kind::kNicLocalRead:
      return "had not read its source yet";
    case Kind::kNicLocalWrite:
      return "had not delivered its result yet";
    default:
      return is_read(kind) ? "had not read yet" : "had not landed yet";
  }
}

std::string remedy(const Transcript& transcript, const Event& first, const Event& second) {
  const Operation& early = transcript.graph().operation(first.operation);
  const Operation& late = transcript.graph().operation(second.operation);
  const Journal::Visit* visit = transcript.visit(second.operation);
  if (visit != nullptr && visit != transcript.visit(first.operation) && visit->method == "unlock" &&
      transcript.is_internal(second.operation)) {
    return fmt::format(
        "a {} does not protect that access, so use a StrongLock, or call "
        "global_fence() before unlocking",
        visit->kind.substr(0, visit->kind.find('(')));
  }
  if (first.kind == Kind::kLocalWrite) return "call memory_fence() between them";
  if (first.kind == Kind::kNicRemoteWrite || first.kind == Kind::kNicAtomicWrite) {
    return "call global_fence() between them, since even a wait does not mean that a write has "
           "landed";
  }
  std::string wait = fmt::format("wait for the {} first", transcript.noun(first.operation));
  if (early.op == Op::kPut || !is_nic(late.op) || late.peer != early.peer) return wait;
  return fmt::format("call remote_fence({}) between them, or {}", early.peer, wait);
}

std::string tell_overtaking(const Transcript& transcript, const Event& first, const Event& second) {
  return fmt::format("{}'s {} overtook its earlier {}, which {}; {}", transcript.who(first.thread),
                     access_text(transcript, second), access_text(transcript, first),
                     what_is_late(first.kind), remedy(transcript, first, second));
}

std::string tell_split(const Transcript& transcript, const Event& atomic, const Event& write) {
  return fmt::format(
      "{}'s {} came between the read and the write of {}'s {}, which erased it; a remote atomic is "
      "atomic only against other remote atomics, so {}",
      transcript.who(write.thread), access_text(transcript, write), transcript.who(atomic.thread),
      access_text(transcript, atomic),
      write.kind == Kind::kUpdateWrite || write.kind == Kind::kUpdateRead
          ? "use a remote atomic on the word's own node too"
          : "write the word with a remote compare_swap");
}

std::string tell_tearing(const Transcript& transcript, const Event& early, const Event& between,
                         const Event& late) {
  const bool is_get = is_read(late.kind);
  return fmt::format(
      "{}'s {} ({}) was torn: it {} {} before {}, and {}'s {} came in between; the words of one "
      "{}, "
      "or an OwnedVar",
      transcript.who(late.thread), transcript.noun(late.operation), transcript.line(late.operation),
      is_get ? "read" : "wrote", transcript.name(early.location), transcript.name(late.location),
      transcript.who(between.thread), access_text(transcript, between),
      is_get ? "get are read in any order, so use two gets with a wait between them"
             : "put land in any order, so use two puts, the flag last");
}

}  // namespace

std::string tell_reordering(const Transcript& transcript, const Plot& plot) {
  if (!plot.reordering) return {};
  const Event& first = transcript.graph().event(plot.reordering->first);
  const Event& second = transcript.graph().event(plot.reordering->second);
  switch (plot.reordering->kind) {
    case Reordering::Kind::kOvertaking:
      return tell_overtaking(transcript, first, second);
    case Reordering::Kind::kSplit:
      return tell_split(transcript, first, second);
    case Reordering::Kind::kTearing:
      return tell_tearing(transcript, transcript.graph().event(plot.reordering->word), second,
                          first);
  }
  return {};
}

}  // namespace farside::checker
