// Each node is a process, with its own globals, addresses and `main`.

#include <array>
#include <cassert>
#include <optional>

#include "cases.hpp"

namespace natural {

/// Each node builds the index first if it has heard that the data is large, and else the table
/// first. Rank 1 may look before the news lands; then each node waits for the other's second
/// object.
int build_order_by_value(Arguments args) {
  const bool bug = args[0] == "bug";
  return farside::run([bug](farside::Node& node) {
    farside::Region<Word> large(node, "large");
    if (node.rank() == 0) {
      large.local().store(1);
      node.put(large.on(1), 1);
    }
    if (!bug) node.await([&] { return large.local().load() == 1; });

    const bool index_first = large.local().load() == 1;
    farside::Region<Word> first(node, index_first ? "index" : "table");
    farside::Region<Word> second(node, index_first ? "table" : "index");
  });
}

/// Rank 0 chooses a block size in a variable of main, and all use it after a barrier. Every node is
/// a process with a variable of its own, so the others see the choice only if it is sent to them.
int captured_variable(Arguments args) {
  const bool bug = args[0] == "bug";
  Word block_size = 0;
  return farside::run([&](farside::Node& node) {
    farside::Region<Word> setting(node, "setting");
    farside::Barrier chosen(node, "chosen");
    if (node.rank() == 0) {
      block_size = 4096;
      setting.local().store(block_size);
    }
    chosen.arrive_and_wait();
    if (!bug) block_size = node.read(setting.on(0));
    farside::expect(block_size == 4096, "every node knows the block size");
  });
}

namespace {

bool first_caller_leads(farside::Node& node) {
  static const farside::Rank leader = node.rank();
  return leader == node.rank();
}

bool winner_leads(farside::Atomic& ballot) {
  static const bool won = ballot.compare_swap(0, 1) == 0;
  return won;
}

}  // namespace

/// The first caller of a function is remembered in a static and taken for the leader. Every node is
/// a process with a static of its own, so each elects itself. The fixed form caches a real
/// election.
int function_local_static(Arguments args) {
  const bool bug = args[0] == "bug";
  return farside::run([bug](farside::Node& node) {
    farside::Atomic ballot(node, "ballot");
    farside::Atomic leaders(node, "leaders");
    if (bug ? first_caller_leads(node) : winner_leads(ballot)) {
      farside::expect(leaders.fetch_add(1) == 0, "there is one leader");
    }
  });
}

namespace {

using Handler = Word (*)(Word);

Word twice(Word n) { return 2 * n; }
Word square(Word n) { return n * n; }
constexpr std::array<Handler, 2> kHandlers = {twice, square};

struct Request {
  Handler handler;
  Word index;
};

}  // namespace

/// Rank 0 asks for a call by sending the function's address. Each process may be loaded at another
/// address, so rank 1 can jump to the wrong place. The fixed form sends an index into a table.
int function_pointer_in_message(Arguments args) {
  const bool bug = args[0] == "bug";
  return farside::run([bug](farside::Node& node) {
    farside::Region<Request> inbox(node, "inbox");
    farside::Barrier sent(node, "sent");
    if (node.rank() == 0) node.put(inbox.on(1), Request{bug ? square : nullptr, 1});
    sent.arrive_and_wait();
    if (node.rank() == 0) return;

    const Request request = inbox.local().load();
    const Handler handler = bug ? request.handler : kHandlers.at(request.index);
    farside::expect(handler(7) == 49, "the function that was asked for is called");
  });
}

namespace {

Word next_id = 1;

}  // namespace

/// Each node takes a transaction id from a global counter and swaps it into a table on rank 0.
/// Every node is a process with a counter of its own, so the ids collide unless they include the
/// rank.
int global_transaction_ids(Arguments args) {
  const bool bug = args[0] == "bug";
  return farside::run([bug](farside::Node& node) {
    farside::Region<Word> active(node, "active", 1, {.hosts = {0}});
    const Word id = bug ? next_id++ : next_id++ * node.size() + node.rank();
    const Word other = node.compare_swap(active.on(0), 0, id);
    farside::expect(other != id, "no two transactions have one id");
  });
}

/// A program that owns main makes a Job, and each node sends its neighbour data and a flag. Puts to
/// one peer land in order, so the data is there if it was put first, and else may be missing.
int job_in_main(Arguments args) {
  const bool bug = args[0] == "bug";
  farside::Job job;
  farside::Node& node = job.node();
  {
    farside::Region<Word> data(node, "data");
    farside::Region<Word> ready(node, "ready");
    const farside::Rank next = (node.rank() + 1) % node.size();
    if (bug) node.put(ready.on(next), 1);
    node.put(data.on(next), 42);
    if (!bug) node.put(ready.on(next), 1);

    node.await([&] { return ready.local().load() == 1; });
    farside::expect(data.local().load() == 42, "the data came before the flag");
  }
  job.finish();
  return 0;
}

/// Every node draws a ticket and observes it under the same name, once, which a real run accepts.
/// The tickets differ if they are drawn with fetch_add, but not with a read and a put.
int observe_on_every_rank(Arguments args) {
  const bool bug = args[0] == "bug";
  return farside::run([bug](farside::Node& node) {
    farside::Region<Word> next(node, "next", 1, {.hosts = {0}});
    farside::Region<Word> holders(node, "holders", node.size(), {.hosts = {0}});
    const Word ticket = bug ? node.read(next.on(0)) : node.fetch_add(next.on(0), 1);
    if (bug) node.put(next.on(0), ticket + 1);
    farside::observe("ticket", ticket);
    farside::expect(node.fetch_add(holders.on(0, ticket), 1) == 0, "a ticket has one holder");
  });
}

namespace {

struct Message {
  std::string_view view;
  std::array<char, 16> characters;
};

}  // namespace

/// Rank 0 sends a message that holds a string_view of its own text. The address means nothing in
/// another process, so rank 1 crashes or reads something else. The fixed form sends the characters.
int pointer_in_message(Arguments args) {
  const bool bug = args[0] == "bug";
  return farside::run([bug](farside::Node& node) {
    farside::Region<Message> inbox(node, "inbox");
    farside::Barrier step(node, "step");
    const std::string key = "user-" + std::to_string(node.rank());
    if (node.rank() == 0) {
      Message message{};
      if (bug) message.view = key;
      if (!bug) key.copy(message.characters.data(), key.size());
      node.put(inbox.on(1), message);
    }
    step.arrive_and_wait();
    if (node.rank() == 1) {
      const Message message = inbox.local().load();
      const std::string_view text = bug ? message.view : message.characters.data();
      farside::expect(text == "user-0", "the key has arrived");
    }
    step.arrive_and_wait();
  });
}

/// The body leaves a number in a variable of main, which asserts on it after run. Without the
/// await, rank 1 can read before the put lands, and its process then aborts.
int result_used_after_run(Arguments args) {
  const bool bug = args[0] == "bug";
  std::optional<Word> answer;
  const int status = farside::run([&](farside::Node& node) {
    farside::Region<Word> inbox(node, "inbox");
    if (node.rank() == 0) {
      node.put(inbox.on(1), 42);
      return;
    }
    if (!bug) node.await([&] { return inbox.local().load() != 0; });
    answer = inbox.local().load();
  });
  assert(!answer || *answer == 42);
  return status;
}

}  // namespace natural
