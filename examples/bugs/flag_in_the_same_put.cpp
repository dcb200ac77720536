// The words of one put land in any order, so a flag at its end does not vouch for the data before
// it. Two puts to one node do land in order.
// Reduced from Derecho-Project/derecho#47.
//
//   farside check -n 2 flag_in_the_same_put [repaired]

#include "example.hpp"

namespace {

void body(Node& node, bool repaired) {
  struct Message {
    Word data;
    Word flag;
  };
  const Region<Message> inbox(node, "inbox");
  if (node.rank() == 1) {
    node.await([&] { return inbox.local().member(&Message::flag).load() == 1; });
    farside::expect(inbox.local().member(&Message::data).load() == 42, "the data is here");
  } else if (repaired) {
    node.put(inbox.on(1).member(&Message::data), 42);
    node.put(inbox.on(1).member(&Message::flag), 1);
  } else {
    node.put(inbox.on(1), Message{.data = 42, .flag = 1});
  }
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, 2, body); }
