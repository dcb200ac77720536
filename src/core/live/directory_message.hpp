#pragma once

#include "base/codec.hpp"
#include "core/live/directory.hpp"

namespace farside::core {

/// What the directories of two nodes send each other.
struct Directory::Message {
  enum Kind : std::uint8_t {
    kAnnounce,
    kWithdraw,  ///< The sender has given up its claim on that name.
    kDecline,   ///< In answer: the sender never took the receiver's announcement.
    kLetGo,
    kPoison,
    kShutOut,  ///< The sender has shut out the rank in `argument`.
    kBuildsNoMore,
    kLetGoOfAll,
  };

  std::uint8_t kind = kAnnounce;
  std::string text = {};  ///< A name, or the cause of a poisoning.
  Announcement about = {};
  std::optional<Word> argument = {};

  [[nodiscard]] std::string encode() const { return kPrefix + base::encode(*this); }

  MSGPACK_DEFINE(kind, text, argument, about.claim, about.attempt, about.signature,
                 about.participants, about.refusal, about.location.start,
                 about.location.block.segment, about.location.block.segment_size,
                 about.location.block.offset, about.location.block.descriptor,
                 about.location.sleepers.segment, about.location.sleepers.segment_size,
                 about.location.sleepers.offset, about.location.sleepers.descriptor)
};

}  // namespace farside::core
