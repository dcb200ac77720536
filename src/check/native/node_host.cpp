#include "check/native/node_host.hpp"

#include <fmt/core.h>

#include "base/system.hpp"
#include "check/native/traps.hpp"
#include "core/misuse.hpp"

namespace farside::checker {
namespace {

using detail::Address;

class BuildLease final : public core::Lease {
 public:
  BuildLease(Builds& builds, Builds::Build& build, Rank rank, Memory& memory)
      : builds_(builds), build_(build), rank_(rank), memory_(memory) {}
  BuildLease(const BuildLease&) = delete;
  BuildLease& operator=(const BuildLease&) = delete;
  ~BuildLease() override {
    builds_.let_go(rank_, build_);
    if (start_ != 0) memory_.let_go(start_, rank_);
  }

  void hold(Address start) {
    start_ = start;
    if (start_ != 0) memory_.hold(start_, rank_, build_.declaration.hosts);
  }

  [[nodiscard]] const Ranks& participants() const { return build_.declaration.participants; }

 private:
  Builds& builds_;
  Builds::Build& build_;
  Rank rank_;
  Memory& memory_;
  Address start_ = 0;
};

}  // namespace

class NativeProgram::Joiner final : public core::Running {
 public:
  Joiner(NativeProgram& program, model::ThreadId thread) : program_(program), thread_(thread) {}
  Joiner(const Joiner&) = delete;
  Joiner& operator=(const Joiner&) = delete;

  ~Joiner() override {
    if (!joined_) program_.running().lane.node->without_throwing([&] { join(); });
  }

  void join() override {
    joined_ = true;
    program_.join(thread_, "join");
  }

 private:
  NativeProgram& program_;
  model::ThreadId thread_;
  bool joined_ = false;
};

/// Each of a daemon's waits either ends with work, or is its last. The last ends once the bodies of
/// all participants have, which is the latest that they can let go.
class NativeProgram::Dismissal final : public Daemon {
 public:
  Dismissal(NativeProgram& program, const Ranks& participants)
      : program_(program), participants_(participants) {}

 private:
  bool await_erased(detail::Predicate ready, Where where) override {
    Thread& daemon = program_.running();
    daemon.lane.where = where;
    if (daemon.lane.strand().abandoned()) return false;
    if (daemon.lane.choose(2, "await") == 0) {
      daemon.awaits_work = true;
      daemon.lane.node->await(ready, {}, where);
      daemon.awaits_work = false;
      return !daemon.lane.strand().abandoned();
    }
    daemon.awaits_dismissal = true;
    for (const Rank rank : participants_)
      program_.join(static_cast<model::ThreadId>(rank), "await");
    if (ready()) {  // then this was not the last
      daemon.lane.strand().issue(model::Op::kBlock, "await");
      daemon.lane.strand().sync();
    }
    daemon.awaits_dismissal = false;
    return false;
  }

  NativeProgram& program_;
  const Ranks& participants_;
};

core::Grant NativeProgram::NodeHost::enrol(core::Lane& lane, const core::Declaration& declaration) {
  Builds::Build& build = program_.builds_.join(node_.rank(), declaration, lane.where);
  core::Grant grant{.lease = std::make_unique<BuildLease>(program_.builds_, build, node_.rank(),
                                                          program_.stage_.memory)};
  if (!declaration.hosts.empty()) {
    const Address start = reserve(
        {build.key, declaration.name, lane.where, declaration.bytes, declaration.element_size});
    static_cast<BuildLease&>(*grant.lease).hold(start);
    grant.starts.resize(static_cast<std::size_t>(node_.size()));
    for (const Rank host : declaration.hosts) {
      grant.starts[static_cast<std::size_t>(host)] = start + Memory::on(host);
    }
    grant.local = place_at(grant.starts[static_cast<std::size_t>(node_.rank())]);
  }
  const Abstraction& abstraction = program_.stage_.abstraction;
  if (abstraction.is_on && declaration.name != abstraction.real_object) {
    grant.abstract_identity = build.key | 1;
  }
  if (program_.building_waits_) wait_for_participants(build);
  return grant;
}

void NativeProgram::NodeHost::wait_for_participants(const Builds::Build& build) {
  Thread& thread = program_.running();
  const Where where = thread.lane.where;
  const Address flags =
      reserve({mix(build.key, 1), build.declaration.name + " (built)", where,
               sizeof(Word) * static_cast<std::size_t>(node_.size()), sizeof(Word)});
  const auto flag = [&](Rank host, Rank builder) {
    return flags + Memory::on(host) + sizeof(Word) * static_cast<Address>(builder);
  };
  const Ranks participants = build.declaration.participants;
  for (const Rank rank : participants) {
    if (rank != node_.rank()) thread.lane.store_word(flag(rank, node_.rank()), 1);
  }
  thread.is_building = true;
  for (const Rank rank : participants) {
    if (rank == node_.rank()) continue;
    node_.await([&] { return thread.lane.load_word(flag(node_.rank(), rank)) != 0; }, {}, where);
  }
  thread.is_building = false;
}

core::Grant NativeProgram::NodeHost::allocate(std::size_t bytes, std::size_t alignment) {
  Thread& thread = program_.running();
  const Address start = reserve(
      {mix(~thread.key, thread.lane.count_buffer()), {}, thread.lane.where, bytes, alignment});
  return {.local = place_at(start + Memory::on(node_.rank()))};
}

Address NativeProgram::NodeHost::reserve(const Memory::Allocation& allocation) {
  if (allocation.bytes > Memory::kMaxAllocationBytes) {
    cannot_model("more than " + base::format_bytes(Memory::kMaxAllocationBytes) + " in one piece");
  }
  const Address start = program_.stage_.memory.reserve(allocation);
  if (start == 0)
    cannot_model(fmt::format("more than {} regions and buffers", Memory::kMaxAllocations));
  return start;
}

core::Grant NativeProgram::NodeHost::pin(std::span<std::byte> /*memory*/) {
  cannot_model(
      "memory that the program registers, since it does not see accesses through plain "
      "pointers; use a Buffer that owns its memory");
  return {};
}

std::unique_ptr<core::Attached> NativeProgram::NodeHost::attach() {
  Traps::note_foreign_thread();
  throw UsageError("the checker cannot model a thread that the program attaches; use Node::spawn");
}

void NativeProgram::NodeHost::cannot_model(std::string_view what) {
  VirtualLane& lane = program_.running().lane;
  lane.strand().halt({std::nullopt, fmt::format("{}: the checker cannot model {}",
                                                core::locate(lane.where), what)});
}

std::unique_ptr<core::Running> NativeProgram::NodeHost::spawn(std::function<void()> body) {
  return std::make_unique<Joiner>(program_, program_.spawn(std::move(body)).id);
}

void NativeProgram::NodeHost::spawn_daemon(const core::Lease& object,
                                           std::function<void(Daemon&)> body) {
  const Ranks& participants = static_cast<const BuildLease&>(object).participants();
  const auto serve = [this, participants, body = std::move(body)] {
    Dismissal daemon(program_, participants);
    body(daemon);
  };
  program_.spawn(serve);
}

Counters NativeProgram::NodeHost::counters(Rank peer) const {
  // Only the caller's: what other threads have done by now depends on the schedule.
  return static_cast<const core::Lane&>(program_.running().lane).counters(peer);
}

}  // namespace farside::checker
