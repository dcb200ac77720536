// `compile`: runs the passes in order.

#include "farside/chain/program.hpp"

#include <fmt/format.h>

#include "chain/compile/passes.hpp"
#include "farside/chain/builder.hpp"

namespace farside::chain {
namespace compiler {
namespace {

constexpr std::size_t kMostRequests = std::size_t{1} << 18;

Compiled translate(const source::Tree& tree, const CompileOptions& options,
                   const TestOptions& testing) {
  Flow flow = flow_of(tree);
  simplify(flow);

  Compiled out;
  out.image.call_size = tree.call_size;
  out.image.max_reply_size = tree.max_reply;
  Layout layout(tree, out);

  std::vector<Lap> laps(flow.size());
  std::size_t requests = 0;
  for (BlockId id = 0; id < flow.size(); ++id) {
    laps[id] = order(lower(flow, id, layout, options), layout, testing);
    recycle(laps[id], id, layout);
    for (Phase& phase : laps[id]) {
      pack(phase);
      requests += phase.barrier.size() + phase.instructions.size();
      check_size(requests, options);
    }
  }

  for (BlockId id = 0; id < flow.size(); ++id) {
    encode(std::move(laps[id]), layout.jump_counter_of(id), testing, out);
  }
  encode_receive_queue(layout.arguments(), testing, out);
  check_size(out.debug.requests.size(), options);
  return out;
}

}  // namespace

void check_size(std::size_t requests, const CompileOptions& options) {
  if (requests <= options.max_requests) return;
  throw CompileError(
      fmt::format("the chain needs more than {} work requests: unroll less, or raise max_requests",
                  options.max_requests));
}

}  // namespace compiler

Program::Program(std::shared_ptr<const Compiled> compiled) : compiled_(std::move(compiled)) {
  if (compiled_ == nullptr) throw UsageError("a program was made from a null pointer");
}

std::size_t Program::requests() const { return compiled_->debug.requests.size(); }

std::size_t Program::queues() const { return compiled_->image.queues.size(); }

Program compile(const Builder& builder, const CompileOptions& options, const TestOptions& testing) {
  if (options.max_requests > compiler::kMostRequests) {
    throw UsageError(fmt::format("max_requests is {}, and may be at most {}", options.max_requests,
                                 compiler::kMostRequests));
  }
  return Program(std::make_shared<Compiled>(compiler::translate(builder.tree(), options, testing)));
}

Program compile(const Builder& builder, const CompileOptions& options) {
  return compile(builder, options, {});
}

}  // namespace farside::chain
