// The threads of one node, and what they share.

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "cases.hpp"

namespace natural {

/// A std::thread and a std::jthread attach to rank 1, and each counts a hit on rank 0. With a read
/// and a put one hit can be lost; with fetch_add both have landed when the attachments end.
int attached_threads(Arguments args) {
  const bool bug = args[0] == "bug";
  return farside::run([bug](farside::Node& node) {
    farside::Region<Word> hits(node, "hits", 1, {.hosts = {0}});
    if (node.rank() == 0) return;

    const auto count_hit = [&] {
      const farside::Attachment attachment(node);
      if (bug) node.put(hits.on(0), node.read(hits.on(0)) + 1);
      if (!bug) node.fetch_add(hits.on(0), 1);
    };
    {
      const std::jthread first(count_hit);
      std::thread second(count_hit);
      second.join();
    }
    farside::expect(node.read(hits.on(0)) == 2, "both hits are counted");
  });
}

/// The body makes one put, and a thread that it joins makes two. Counters cover all of a node's
/// threads, so they rise by three, and a program that expects one fails.
int counters_of_all_threads(Arguments args) {
  const bool bug = args[0] == "bug";
  return farside::run([bug](farside::Node& node) {
    farside::Region<Word> slots(node, "slots", 3);
    if (node.rank() != 0) return;

    const farside::Counters before = node.counters();
    farside::Thread worker = node.spawn([&] {
      node.put(slots.on(1, 0), 1);
      node.put(slots.on(1, 1), 1);
    });
    node.put(slots.on(1, 2), 1);
    worker.join();
    farside::expect((node.counters() - before).puts == (bug ? 1 : 3), "the puts are as planned");
  });
}

/// A daemon on rank 0 doubles numbers, but every node destroys the daemon's object before the call.
/// The daemon may then end at once, and rank 1 waits for its answer for ever.
int daemon_object_dies_early(Arguments args) {
  const bool bug = args[0] == "bug";
  return farside::run([bug](farside::Node& node) {
    const auto mail = std::make_shared<farside::Region<Word>>(node, "mail");
    auto service = std::make_unique<farside::Object>(node, "doubler", "Doubler");
    if (node.rank() == 0) {
      node.spawn_daemon(*service, [&node, mail](farside::Daemon& daemon) {
        if (daemon.await([&] { return mail->local().load() != 0; })) {
          node.put(mail->on(1), 2 * mail->local().load());
        }
      });
    }
    if (bug) service.reset();

    if (node.rank() == 1) {
      node.put(mail->on(0), 21);
      node.await([&] { return mail->local().load() == 42; });
    }
  });
}

namespace {

std::mutex journal_mutex;
std::vector<Word> journal;

}  // namespace

/// Two threads take turns, under a std::mutex, to raise a remote counter and note it in a vector. A
/// mutex does not wait for the NIC, so without a fence the second thread can read the old count.
int mutex_around_calls(Arguments args) {
  const bool bug = args[0] == "bug";
  return farside::run([bug](farside::Node& node) {
    farside::Region<Word> count(node, "count", 1, {.hosts = {0}});
    if (node.rank() == 0) return;

    const auto raise = [&] {
      const std::scoped_lock lock(journal_mutex);
      journal.push_back(node.read(count.on(0)) + 1);
      node.put(count.on(0), journal.back());
      if (!bug) node.global_fence(0);
    };
    farside::Thread first = node.spawn(raise);
    farside::Thread second = node.spawn(raise);
    first.join();
    second.join();
    farside::expect(journal == std::vector<Word>{1, 2}, "each thread sees the other's count");
  });
}

/// Two threads each fetch a chunk and push it to a vector under a std::mutex. Either may get the
/// mutex first, so the chunks are in order only if they are sorted afterwards.
int mutex_order(Arguments args) {
  const bool bug = args[0] == "bug";
  return farside::run([bug](farside::Node& node) {
    farside::Region<Word> file(node, "file", 2);
    file.local(0).store(1);
    file.local(1).store(2);

    std::mutex mutex;
    std::vector<Word> chunks;
    const auto download = [&](std::size_t index) {
      const Word chunk = node.read(file.on(0, index));
      const std::scoped_lock lock(mutex);
      chunks.push_back(chunk);
    };
    farside::Thread first = node.spawn([&] { download(0); });
    farside::Thread second = node.spawn([&] { download(1); });
    first.join();
    second.join();
    if (!bug) std::ranges::sort(chunks);
    farside::expect(chunks == std::vector<Word>{1, 2}, "the chunks are in order");
  });
}

namespace {

struct Range {
  long first;
  long last;
};

}  // namespace

/// Two threads of the owner store to one OwnedVar at once, though it allows one writer at a time.
/// The value can then tear, so the specification must not verify what the code cannot keep.
int owned_var_two_writers(Arguments args) {
  const bool bug = args[0] == "bug";
  return farside::run([bug](farside::Node& node) {
    farside::OwnedVar<Range> window(node, "window");
    farside::Thread first = node.spawn([&] { window.store({10, 15}); });
    if (!bug) first.join();
    farside::Thread second = node.spawn([&] { window.store({20, 25}); });
    first.join();
    second.join();
    const Range seen = window.load();
    farside::expect(seen.last == seen.first + 5, "the range is one that was stored");
  });
}

/// Two threads of one node each fetch a word and add it to one ordinary variable. That is a data
/// race, which can lose an update, so it must not be verified. The fixed form adds after the joins.
int plain_data_race(Arguments args) {
  const bool bug = args[0] == "bug";
  return farside::run([bug](farside::Node& node) {
    farside::Region<Word> parts(node, "parts", 2);
    parts.local(0).store(30);
    parts.local(1).store(12);

    Word left = 0;
    Word right = 0;
    Word& other = bug ? left : right;
    farside::Thread first = node.spawn([&] { left += node.read(parts.on(0, 0)); });
    farside::Thread second = node.spawn([&] { other += node.read(parts.on(0, 1)); });
    first.join();
    second.join();
    farside::expect(left + right == 42, "both parts are counted");
  });
}

/// Two threads claim slots of a log with a std::atomic, by a load and then a store. Both can load
/// the same number, so an entry can be lost. The fixed form claims with fetch_add.
int std_atomic_interleaving(Arguments args) {
  const bool bug = args[0] == "bug";
  return farside::run([bug](farside::Node& node) {
    farside::Region<Word> log(node, "log", 2);
    std::atomic<std::size_t> next = 0;
    const auto append = [&] {
      const std::size_t slot = bug ? next.load() : next.fetch_add(1);
      if (bug) next.store(slot + 1);
      node.put(log.on(0, slot), 1);
    };
    farside::Thread first = node.spawn(append);
    farside::Thread second = node.spawn(append);
    first.join();
    second.join();
    farside::expect(log.local(0).load() + log.local(1).load() == 2, "both entries are there");
  });
}

/// Two tasks run one after the other, and each leaves its result in the slot of its thread index.
/// An index is free again after the join, so the second task can overwrite the first's result.
int thread_index_reuse(Arguments args) {
  const bool bug = args[0] == "bug";
  return farside::run([bug](farside::Node& node) {
    farside::Region<Word> results(node, "results", node.max_threads());
    for (int task = 0; task < 2; ++task) {
      node.spawn([&] { results.local(bug ? node.thread_index() : task).store(10); }).join();
    }
    Word total = 0;
    for (std::size_t slot = 0; slot < results.size(); ++slot) total += results.local(slot).load();
    farside::expect(total == 20, "both results are there");
  });
}

namespace {

thread_local std::size_t current_tenant = 0;

}  // namespace

/// The body notes its tenant in a thread_local, and a thread that it spawns bills that tenant. A
/// new thread has a thread_local of its own, which is 0 unless the thread sets it.
int thread_local_context(Arguments args) {
  const bool bug = args[0] == "bug";
  return farside::run([bug](farside::Node& node) {
    farside::Region<Word> bills(node, "bills", 4);
    current_tenant = 3;
    farside::Thread worker = node.spawn([&, tenant = current_tenant] {
      if (!bug) current_tenant = tenant;
      node.fetch_add(bills.on(0, current_tenant), 5);
    });
    worker.join();
    farside::expect(bills.local(3).load() == 5, "the right tenant is billed");
  });
}

}  // namespace natural
