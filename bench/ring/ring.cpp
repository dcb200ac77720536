// A stream through a RingBuffer of the default capacity. Run it with `farside run -n 2`.

#include "farside/core.hpp"
#include "farside/objects/barrier.hpp"
#include "farside/objects/ring_buffer.hpp"
#include "stream.hpp"

namespace farside::cli::bench {
namespace {

class RingSide {
 public:
  explicit RingSide(Node& node)
      : writes_(node.rank() == 0), ring_(node, "ring"), barrier_(node, "barrier") {}

  void spread(std::span<Word> message) {
    if (writes_) {
      ring_.send(std::as_bytes(message));
    } else {
      ring_.receive(std::as_writable_bytes(message));
    }
  }

  template <class Build>
  void send(Build build) {
    ring_.send_in_place(kLongMessageWords * sizeof(Word), [&](std::span<std::byte> bytes) {
      build(LongMessage(reinterpret_cast<Word*>(bytes.data()), kLongMessageWords));
    });
  }

  template <class Read>
  void receive(Read read) {
    ring_.receive_in_place([&](RingBuffer::Message bytes) {
      if (bytes.size() != kLongMessageWords * sizeof(Word)) validate(false, "a size is wrong");
      read(ConstLongMessage(reinterpret_cast<const Word*>(bytes.data()), kLongMessageWords));
    });
  }

  void barrier() { barrier_.arrive_and_wait(); }

 private:
  bool writes_;
  RingBuffer ring_;
  Barrier barrier_;
};

}  // namespace
}  // namespace farside::cli::bench

int main(int argc, char** argv) {
  return farside::run([&](farside::Node& node) {
    farside::cli::bench::RingSide side(node);
    if (argc > 1 && std::string_view(argv[1]).ends_with("in-place")) {
      return farside::cli::bench::time_stream_in_place(side, node.rank(), {argv, argv + argc});
    }
    farside::cli::bench::time_stream(side, node.rank(), {argv, argv + argc});
  });
}
