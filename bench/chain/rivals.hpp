#pragma once

// The two usual ways to get a value without a chain: one-sided reads, and a message to a server
// thread. Both use the memory that the chain reads.

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstring>
#include <farside/core.hpp>
#include <string>
#include <string_view>

#include "chain/offload/layout.hpp"

namespace farside::chain::bench {

inline constexpr Rank kClient = 0;
inline constexpr Rank kServer = 1;
using Key = std::array<char, 16>;
using Payload = std::array<Word, 8>;

inline std::string_view text_of(const auto& array) {
  return {reinterpret_cast<const char*>(array.data()), sizeof(array)};
}

/// A value that verifies itself, as in Pilaf (Mitchell, Geng and Li, USENIX ATC 2013).
inline Payload payload_for(const Key& key, Word version) {
  const auto halves = std::bit_cast<std::array<Word, 2>>(key);
  Payload payload{version};
  for (Word i = 1; i < payload.size(); ++i) payload[i] = halves[i % 2] + version * (2 * i + 1);
  return payload;
}

inline bool is_intact(const Key& key, const Payload& payload) {
  return payload == payload_for(key, payload[0]);
}

/// Walks the key's bucket with `read(words, offset)`, and again if it finds no intact value. It
/// takes no lock and does not read the epoch, so it is cheaper than the chain and promises less.
template <class Read>
Payload walk(const offload::Layout& layout, const Key& key, Read read) {
  std::array<Word, offload::entry_size(sizeof(Key), sizeof(Payload)) / sizeof(Word)> entry{};
  const std::string_view text = text_of(entry).substr(offload::kKeyAt);
  for (int walks = 0; walks < 100; ++walks) {
    read(std::span(entry).first(1), layout.bucket_of(text_of(key)));
    for (std::size_t hops = 0; hops < HashTable::kMaxInBucket; ++hops) {
      const auto link = std::bit_cast<offload::EntryRef>(entry[0]);
      if (link.size != sizeof(entry) || link.offset + sizeof(entry) > layout.bytes()) break;
      read(std::span<Word>(entry), link.offset);
      if (!text.starts_with(text_of(key))) continue;
      Payload payload;
      std::memcpy(&payload, &text[sizeof(Key)], sizeof(payload));
      if (is_intact(key, payload)) return payload;
      break;
    }
  }
  throw Error("a key was not found");
}

/// A call to a server thread that does nothing else. Request and reply are each the data and then a
/// sequence number, with one doorbell.
class Mailbox {
 public:
  Mailbox(Node& node, const std::string& name)
      : node_(node), question_(node, name + "/question"), answer_(node, name + "/answer") {}

  Payload ask(const Key& key) {
    send(question_.on(kServer), key, ++asked_);
    node_.await([&] { return number_in(answer_) == asked_; });
    return answer_.local().member(&Letter<Payload>::content).load();
  }

  template <class Find>
  void serve(const Find& find, const std::atomic<bool>& stop) {
    for (Word number = 1;; ++number) {
      node_.await([&] { return number_in(question_) == number || stop; });
      if (stop) return;
      const Payload payload = find(question_.local().member(&Letter<Key>::content).load());
      answered_.store(number, std::memory_order_release);
      send(answer_.on(kClient), payload, number);
    }
  }

  [[nodiscard]] Word answered() const { return answered_; }

 private:
  template <class T>
  struct Letter {
    T content;
    Word number;
  };

  template <class T>
  void send(Remote<Letter<T>> to, const T& content, Word number) {
    const Batch batch(node_);
    node_.put(to.member(&Letter<T>::content), content);
    node_.put(to.member(&Letter<T>::number), number);
  }

  template <class T>
  static Word number_in(const Region<Letter<T>>& box) {
    return box.local().member(&Letter<T>::number).load();
  }

  Node& node_;
  Region<Letter<Key>> question_;
  Region<Letter<Payload>> answer_;
  Word asked_ = 0;
  std::atomic<Word> answered_ = 0;
};

}  // namespace farside::chain::bench
