// Views, buffers and accesses that are not one word.

#include <array>
#include <cstring>
#include <numeric>
#include <vector>

#include "cases.hpp"

namespace natural {

/// Rank 1 registers its own vector as a Buffer, gets a row into it, and sums the vector. The row is
/// there once the get is waited for, and before that the vector may still hold zeros.
int buffer_over_vector(Arguments args) {
  const bool bug = args[0] == "bug";
  return farside::run([bug](farside::Node& node) {
    farside::Region<Word> row(node, "row", 4, {.hosts = {0}});
    farside::Barrier published(node, "published");
    if (node.rank() == 0) row.local_span().store(std::vector<Word>{1, 2, 3, 4});
    published.arrive_and_wait();
    if (node.rank() == 0) return;

    std::vector<Word> mine(row.size());
    const farside::Buffer<Word> registered(node, std::span(mine));
    const farside::Work work = node.get(registered.local_span(), row.span_on(0));
    if (!bug) node.wait(work);
    farside::expect(std::accumulate(mine.begin(), mine.end(), Word{0}) == 10, "the row is here");
  });
}

namespace {

constexpr Word kUpperHalf = ~Word{0} << 32;

}  // namespace

/// The lower half of a word is a lock, and rank 1 puts a hint into the upper half. A compare-swap
/// that expects the whole word to be 0 then fails for ever: a deadlock, in a deterministic program.
int half_word_deadlock(Arguments args) {
  const bool bug = args[0] == "bug";
  return farside::run([bug](farside::Node& node) {
    farside::Region<Word> state(node, "state", 1, {.hosts = {0}});
    if (node.rank() == 1) {
      node.put(state.span_on(0).as<std::uint32_t>()[1], 9);
      return;
    }
    node.await([&] {
      const Word unlocked = bug ? 0 : state.local().load() & kUpperHalf;
      return state.local().compare_swap(unlocked, unlocked | 1) == unlocked;
    });
  });
}

namespace {

farside::Buffer<Word> fetch(farside::Node& node, farside::Remote<Word> from) {
  farside::Buffer<Word> copy(node);
  node.wait(node.get(copy.local(), from));
  return copy;
}

}  // namespace

/// A function fetches a word into a new Buffer, and its caller keeps only a Local of that buffer. A
/// Local is valid only while its buffer lives, and a later buffer may get the same memory.
int local_outlives_buffer(Arguments args) {
  const bool bug = args[0] == "bug";
  return farside::run([bug](farside::Node& node) {
    farside::Region<Word> prices(node, "prices", 2);
    farside::Barrier published(node, "published");
    prices.local(0).store(30);
    prices.local(1).store(12);
    published.arrive_and_wait();
    if (node.rank() == 0) return;

    const farside::Buffer<Word> kept = fetch(node, prices.on(0, 0));
    const farside::Local<Word> first = bug ? fetch(node, prices.on(0, 0)).local() : kept.local();
    node.global_fence();
    const farside::Buffer<Word> second = fetch(node, prices.on(0, 1));
    farside::expect(first.load() + second.local().load() == 42, "the prices add up");
  });
}

namespace {

constexpr Word kWhole = Word{1234} << 32 | 77;

}  // namespace

/// Rank 0 puts 1234 to the upper half of a word and then 77 to the lower, and rank 1 loads the
/// word. It fails only by seeing the upper half alone, so the step for its load must show that
/// value.
int mixed_size_trace(Arguments args) {
  const bool bug = args[0] == "bug";
  return farside::run([bug](farside::Node& node) {
    farside::Region<Word> header(node, "header");
    if (node.rank() == 1) {
      const Word seen = header.local().load();
      farside::expect(seen == 0 || seen == kWhole, "the header is whole");
    } else if (bug) {
      const farside::RemoteSpan<std::uint32_t> halves = header.span_on(1).as<std::uint32_t>();
      node.put(halves[1], 1234);
      node.put(halves[0], 77);
    } else {
      node.put(header.on(1), kWhole);
    }
  });
}

namespace {

struct Address {
  std::uint16_t high, middle, low;
};
struct alignas(8) PaddedAddress {
  std::uint16_t high, middle, low, unused = 0;
};

template <class T>
void watch(farside::Node& node, Word rounds) {
  farside::Region<T> current(node, "current", 1, {.hosts = {0}});
  for (Word round = 1; round <= rounds; ++round) {
    if (node.rank() == 0) {
      const auto part = static_cast<std::uint16_t>(round);
      current.local().store({part, part, part});
    } else {
      const T seen = node.read(current.on(0));
      farside::expect(seen.high == seen.low, "the address is whole");
    }
  }
}

}  // namespace

/// Rank 0 keeps changing a 6-byte address, and rank 1 expects to read only whole ones. It lies
/// inside one word, so it never tears, padded or not. The second argument is the number of rounds.
int six_byte_value(Arguments args) {
  const auto body = args[0] == "padded" ? watch<PaddedAddress> : watch<Address>;
  return farside::run(
      [body, rounds = number(args[1])](farside::Node& node) { body(node, rounds); });
}

namespace {

struct Quote {
  Word version;
  std::array<char, 72> name;
  Word price;
  std::array<Word, 53> history;
};

void follow(farside::Node& node, bool whole, Word stores, Word loads) {
  farside::Region<Quote> region(node, "quote");
  farside::Region<Word> stop(node, "stop");
  const farside::Local<Quote> quote = region.local();
  const farside::Thread writer = node.spawn([&] {
    for (Word round = 1; round <= stores && stop.local().load() == 0; ++round) {
      quote.member(&Quote::price).store(round);
      quote.member(&Quote::version).store(round);
    }
  });
  bool fresh = true;
  for (Word round = 1; round <= loads && fresh; ++round) {
    const Word earlier = whole ? 0 : quote.member(&Quote::version).load();
    const Quote seen = quote.load();
    fresh = seen.price >= (whole ? seen.version : earlier);
  }
  stop.local().store(1);
  farside::expect(fresh, "the price is as new as the version");
}

}  // namespace

/// One thread stores a price and then its version, and another loads both as one struct of 512
/// bytes, or the version apart. A load goes in ascending order, so either is right. The further
/// arguments are the most stores and the number of loads.
int struct_load_order(Arguments args) {
  return farside::run(
      [whole = args[0] == "whole", stores = number(args[1]),
       loads = number(args[2])](farside::Node& node) { follow(node, whole, stores, loads); });
}

namespace {

struct Colour {
  std::uint8_t red, green, blue;
};

template <class Variable>
void fade(farside::Node& node, Word rounds) {
  Variable colour(node, "colour");
  for (Word round = 1; round <= rounds; ++round) {
    if (node.rank() == 0) {
      const auto shade = static_cast<std::uint8_t>(round);
      colour.store({shade, shade, shade});
      colour.broadcast();
    } else {
      const Colour seen = colour.load();
      farside::expect(seen.red == seen.blue, "the colour is a grey");
    }
  }
}

}  // namespace

/// Rank 0 broadcasts shades of grey in a variable of 3 bytes, and rank 1 expects to see only greys.
/// Even a SharedVar keeps such a value whole. The second argument is the number of rounds.
int three_byte_shared_var(Arguments args) {
  const auto body =
      args[0] == "owned" ? fade<farside::OwnedVar<Colour>> : fade<farside::SharedVar<Colour>>;
  return farside::run(
      [body, rounds = number(args[1])](farside::Node& node) { body(node, rounds); });
}

namespace {

constexpr char kText[16] = "open the gates!";

}  // namespace

/// Rank 0 copies a text into a buffer through a view, puts it, and wipes the buffer with memset.
/// The NIC may read a put's source until the put is waited for, so an early wipe can send zeros.
int view_with_memcpy(Arguments args) {
  const bool bug = args[0] == "bug";
  return farside::run([bug](farside::Node& node) {
    farside::Region<char> inbox(node, "inbox", sizeof kText);
    farside::Barrier sent(node, "sent");
    farside::Buffer<char> outbox(node, sizeof kText);
    if (node.rank() == 0) {
      const std::span<char> text = outbox.local_span().view();
      std::memcpy(text.data(), kText, sizeof kText);
      const farside::Work work = node.put(inbox.span_on(1), outbox.local_span());
      if (!bug) node.wait(work);
      std::memset(text.data(), 0, text.size());
    }
    sent.arrive_and_wait();
    if (node.rank() == 0) return;

    const std::span<char> text = inbox.local_span().view();
    farside::expect(std::memcmp(text.data(), kText, sizeof kText) == 0, "the text is intact");
  });
}

}  // namespace natural
