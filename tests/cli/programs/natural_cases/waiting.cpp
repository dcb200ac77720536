// Loops, failed `await` attempts and clocks.

#include <chrono>

#include "cases.hpp"

namespace natural {

/// Rank 1 counts its attempts in the predicate, and stops waiting for a flag after a hundred. The
/// sender can be slower than that, and rank 1 then reads data that has not arrived.
int await_counts_attempts(Arguments args) {
  const bool bug = args[0] == "bug";
  return farside::run([bug](farside::Node& node) {
    farside::Region<Word> data(node, "data");
    farside::Region<Word> ready(node, "ready");
    if (node.rank() == 0) {
      node.put(data.on(1), 42);
      node.put(ready.on(1), 1);
      return;
    }
    int attempts = 0;
    node.await([&] { return ready.local().load() == 1 || (bug && ++attempts == 100); });
    farside::expect(data.local().load() == 42, "the data has arrived");
  });
}

/// While it waits for its turn, rank 1 fetches the server's progress into the buffer that holds its
/// prepared request. Any attempt that fails overwrites the request, which is sent afterwards.
int await_get_left_behind(Arguments args) {
  const bool bug = args[0] == "bug";
  return farside::run([bug](farside::Node& node) {
    farside::Region<Word> open(node, "open");
    farside::Region<Word> progress(node, "progress");
    farside::Region<Word> inbox(node, "inbox");
    farside::Barrier sent(node, "sent");
    if (node.rank() == 0) {
      open.local().store(1);
    } else {
      farside::Buffer<Word> scratch(node, 2);
      scratch.local(0).store(42);
      node.await([&] {
        if (node.read(open.on(0)) == 1) return true;
        node.wait(node.get(scratch.local(bug ? 0 : 1), progress.on(0)));
        return false;
      });
      node.wait(node.put(inbox.on(0), scratch.local(0)));
    }
    sent.arrive_and_wait();
    if (node.rank() == 0) farside::expect(inbox.local().load() == 42, "the request is intact");
  });
}

namespace {

constexpr std::byte kNotice{1};
constexpr std::byte kReply{2};

}  // namespace

/// The reader receives inside await_until until the reply comes. A failed attempt has then taken
/// the notice that was sent first out of the ring, and it is lost. The fixed form keeps each
/// message.
int await_until_drops_message(Arguments args) {
  const bool bug = args[0] == "bug";
  return farside::run([bug](farside::Node& node) {
    farside::RingBuffer ring(node, "ring", {.writer = 0, .capacity = 1024});
    if (node.rank() == 0) {
      ring.send({&kNotice, 1});
      ring.send({&kReply, 1});
      return;
    }
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(10);
    int notices = 0;
    for (std::byte kind{}; kind != kReply;) {
      const bool in_time = node.await_until(deadline, [&] {
        return ring.try_receive({&kind, 1}) && (!bug || kind == kReply);
      });
      if (!in_time) return;
      if (kind == kNotice) ++notices;
    }
    farside::expect(notices == 1, "the notice came before the reply");
  });
}

/// Each node takes a lock on rank 0 in a plain loop of compare-swaps, and raises a counter on rank
/// 1. Without a global fence before the release, the next holder can read the old count.
int compare_swap_spin_lock(Arguments args) {
  const bool bug = args[0] == "bug";
  return farside::run([bug](farside::Node& node) {
    farside::Region<Word> lock(node, "lock", 1, {.hosts = {0}});
    farside::Region<Word> count(node, "count", 1, {.hosts = {1}});
    farside::Barrier finished(node, "finished");

    while (node.compare_swap(lock.on(0), 0, 1) != 0) {
    }
    node.put(count.on(1), node.read(count.on(1)) + 1);
    if (!bug) node.global_fence(1);
    node.compare_swap(lock.on(0), 1, 0);

    finished.arrive_and_wait();
    farside::expect(node.read(count.on(1)) == Word(node.size()), "no update is lost");
  });
}

namespace {

using Clock = std::chrono::steady_clock;

constexpr auto kLease = std::chrono::seconds(1);
constexpr Word kToken = 1 << 16;  // a record is a token and, below it, a value

}  // namespace

/// Rank 0 writes a record if its lease is still good, and rank 1 takes over once the lease is given
/// back or long expired. Rank 0 may pause between the clock and the write, and so overwrite its
/// successor. In the fixed form a token in the record makes the late compare-swap fail.
int lease_expires(Arguments args) {
  const bool bug = args[0] == "bug";
  return farside::run([bug](farside::Node& node) {
    farside::Region<Word> record(node, "record", 1, {.hosts = {1}});
    farside::Region<Word> released(node, "released", 1, {.hosts = {1}});
    farside::Barrier step(node, "step");
    const auto asked_at = Clock::now();
    step.arrive_and_wait();
    if (node.rank() == 0) {
      if (Clock::now() < asked_at + kLease) {
        if (bug) node.put(record.on(1), 10);
        if (!bug) node.compare_swap(record.on(1), 0, 10);
      }
      node.put(released.on(1), 1);
    } else {
      const auto expired_at = Clock::now() + 2 * kLease;
      node.await([&] { return released.local().load() == 1 || Clock::now() > expired_at; });
      const Word fenced = node.fetch_add(record.on(1), kToken) + kToken;
      node.compare_swap(record.on(1), fenced, kToken + 20);
    }
    step.arrive_and_wait();
    farside::expect(node.read(record.on(1)) == kToken + 20, "the new holder's write stands");
  });
}

/// Rank 1 waits for a flag in a loop of plain loads, or of short timed waits. A put lands in time,
/// so each loop ends; the data is there if it was put first, and a flag that is never put is a
/// hang.
int polling_a_flag(Arguments args) {
  const std::string_view form = args[0];
  const bool timed = args[1] == "timed";
  return farside::run([=](farside::Node& node) {
    farside::Region<Word> data(node, "data");
    farside::Region<Word> flag(node, "flag");
    if (node.rank() == 0) {
      if (form == "bug") node.put(flag.on(1), 1);
      node.put(data.on(1), 42);
      if (form == "fixed") node.put(flag.on(1), 1);
      return;
    }
    if (timed) {
      const auto raised = [&] { return flag.local().load() == 1; };
      while (!node.await_until(std::chrono::steady_clock::now() + std::chrono::milliseconds(10),
                               raised)) {
      }
    } else {
      while (flag.local().load() == 0) {
      }
    }
    farside::expect(data.local().load() == 42, "the data came before the flag");
  });
}

/// Rank 1 posts two gets and polls with test until they are done, which they are in time. If it
/// polls only the first, it can read the second result before that has arrived.
int polling_with_test(Arguments args) {
  const bool bug = args[0] == "bug";
  return farside::run([bug](farside::Node& node) {
    farside::Region<Word> parts(node, "parts", 2);
    farside::Barrier published(node, "published");
    parts.local(0).store(30);
    parts.local(1).store(12);
    published.arrive_and_wait();
    if (node.rank() == 0) return;

    farside::Buffer<Word> copy(node, 2);
    const farside::Work first = node.get(copy.local(0), parts.on(0, 0));
    const farside::Work second = node.get(copy.local(1), parts.on(0, 1));
    const farside::Work work = bug ? first : first | second;
    while (!node.test(work)) {
    }
    farside::expect(copy.local(0).load() + copy.local(1).load() == 42, "both parts have arrived");
  });
}

/// Rank 1 prices 1,000 items, and loads the same rate for each. The loop ends by itself, so it is
/// no spin. Without the barrier the rate may land late, and then the total is wrong.
int thousand_loads(Arguments args) {
  const bool bug = args[0] == "bug";
  return farside::run([bug](farside::Node& node) {
    farside::Region<Word> rate(node, "rate");
    farside::Barrier published(node, "published");
    if (node.rank() == 0) node.put(rate.on(1), 3);
    if (!bug) published.arrive_and_wait();
    if (node.rank() == 0) return;

    Word total = 0;
    for (Word item = 1; item <= 1000; ++item) total += item * rate.local().load();
    farside::expect(total == 3 * 500'500, "every item has the published rate");
  });
}

/// A worker takes jobs in a loop until it sees a stop flag, which is put after the last job. If it
/// looks at the flag after the jobs, both can land in between, and a job is left undone.
int worker_until_stop(Arguments args) {
  const bool bug = args[0] == "bug";
  return farside::run([bug](farside::Node& node) {
    farside::Region<Word> posted(node, "posted");
    farside::Region<Word> stop(node, "stop");
    if (node.rank() == 0) {
      node.put(posted.on(1), 1);
      node.put(posted.on(1), 2);
      node.put(stop.on(1), 1);
      return;
    }
    Word done = 0;
    for (bool stopping = false; !stopping;) {
      if (!bug) stopping = stop.local().load() == 1;
      while (done < posted.local().load()) ++done;
      if (bug) stopping = stop.local().load() == 1;
    }
    farside::expect(done == 2, "every job is done");
  });
}

}  // namespace natural
