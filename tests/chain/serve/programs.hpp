#pragma once

#include <algorithm>
#include <farside/chain.hpp>
#include <numeric>
#include <optional>

#include "chain/compile/compiled.hpp"
#include "chain/wqe.hpp"

namespace farside::testing::served {

/// Takes `laps`, `at` and `size`. Counts to `laps`, and replies with that range of "table".
inline chain::Program slow_slicer(std::size_t max_reply = 4096) {
  chain::Builder source({.max_reply = max_reply});
  const chain::Value laps = source.argument("laps");
  const chain::Value at = source.argument("at");
  const chain::Value size = source.argument("size");
  const chain::Slot count = source.variable("count");
  source.loop_while(count != laps, [&] { source.add(count, 1); });
  source.reply({source.memory("table").bytes(at, size)});
  return chain::compile(source);
}

/// Adds `n` to the word at `at` in "cells", and replies with the sum.
inline chain::Program accumulator() {
  chain::Builder source;
  const chain::Slot cell = source.writable_memory("cells").word(source.argument("at"));
  source.add(cell, source.argument("n"));
  source.reply({cell});
  return chain::compile(source);
}

/// A chain for one call, written out, since the compiler lets no argument reach an opcode. Its
/// one-byte call becomes the opcode of a request that has the shape of a SEND of "hi".
inline chain::Program opcode_from_call() {
  namespace wqe = chain::wqe;
  chain::Compiled compiled;
  chain::Image& image = compiled.image;
  image.memory.resize(512);
  const auto post = [&](std::ptrdiff_t at, const std::vector<std::byte>& request) {
    std::ranges::copy(request, image.memory.begin() + at);
  };
  post(0, wqe::encode_receive(std::array{wqe::Data{0, 384 + wqe::kOpcodeAt, 1}}));
  post(256, wqe::encode({.opcode = wqe::Opcode::kWait, .index = 1, .number = 0}));
  post(320, wqe::encode({.opcode = wqe::Opcode::kEnable, .index = 1, .number = 2}));
  post(384, wqe::encode(
                {.opcode = wqe::Opcode::kSend, .inline_bytes = {std::byte{'h'}, std::byte{'i'}}}));
  image.keys = {{.size = 512, .is_writable = true}};
  image.queues = {{.kind = chain::Image::QueueKind::kReceive, .enabled = 1},
                  {.offset = 256, .size = 2, .completion_queue = 1, .enabled = 2},
                  {.offset = 384, .is_managed = true, .completion_queue = 1}};
  image.completion_queues = {0, 0};
  image.call_size = 1;
  image.max_reply_size = 2;
  return chain::Program(std::make_shared<chain::Compiled>(std::move(compiled)));
}

/// The kind of the CallError that a Runner or a Service throws for `call`, if any.
template <class Callee, class Element>
std::optional<chain::CallError::Kind> failure_of(Callee& callee, const std::vector<Element>& call) {
  try {
    callee.call(std::as_bytes(std::span(call)));
  } catch (const chain::CallError& error) {
    return error.kind();
  }
  return std::nullopt;
}

}  // namespace farside::testing::served
