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
    farside::cli::bench::time_stream(side, node.rank(), {argv, argv + argc});
  });
}
