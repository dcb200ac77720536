#pragma once

#include "check/native/native_program.hpp"

namespace farside::checker {

/// What one node stands on under the checker.
class NativeProgram::NodeHost final : public core::Host {
 public:
  NodeHost(NativeProgram& program, Identity identity)
      : program_(program), identity_(std::move(identity)), node_(*this) {}

  [[nodiscard]] Node& node() { return node_; }

  /// The next index for a thread. None is reused, since that would depend on the schedule.
  int take_index() { return threads_++; }

  [[nodiscard]] const Identity& identity() const override { return identity_; }
  core::Grant enrol(core::Lane& lane, const core::Declaration& declaration) override;
  core::Grant allocate(std::size_t bytes, std::size_t alignment) override;
  core::Grant pin(std::span<std::byte> memory) override;
  std::unique_ptr<core::Attached> attach() override;
  std::unique_ptr<core::Running> spawn(std::function<void()> body) override;
  void spawn_daemon(const core::Lease& object, std::function<void(Daemon&)> body) override;
  bool await(core::Lane& lane, const core::Await& await) override {
    return static_cast<VirtualLane&>(lane).await(await);
  }
  void attend(core::Lane& /*lane*/) override {}
  void fail(const std::exception_ptr& error) noexcept override { program_.fail(error); }
  void check_health(Peers /*ranks*/) override {}  // a failure ends the execution
  Ranks failed_ranks() override { return {}; }
  void acknowledge(Rank /*rank*/) override {}
  void evict(Rank /*rank*/, Where where) override {
    program_.running().lane.where = where;
    cannot_model("evict, since no node fails under it; test that path with farside run");
  }
  bool observe(std::string_view name, Word value) override {
    std::uint64_t& observed = program_.running().observed;
    observed = mix(mix(observed, std::hash<std::string_view>()(name)), value);
    return program_.outcome_.emplace(name, value).second;
  }
  [[nodiscard]] Counters counters(Rank peer) const override;

 private:
  detail::Address reserve(const Memory::Allocation& allocation);
  void wait_for_participants(const Builds::Build& build);
  void cannot_model(std::string_view what);

  NativeProgram& program_;
  Identity identity_;
  Node node_;
  int threads_ = 0;
};

}  // namespace farside::checker
