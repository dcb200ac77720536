#include "check/native/builds.hpp"

#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <utility>

#include "check/native/memory.hpp"
#include "core/misuse.hpp"

namespace farside::checker {

Builds::Build& Builds::join(Rank rank, const core::Declaration& declaration, Where where) {
  const std::string& name = declaration.name;
  std::uint64_t key = XXH3_64bits(name.data(), name.size());
  for (const Rank participant : declaration.participants) {
    key = mix(key, static_cast<std::uint64_t>(participant));
  }

  for (std::size_t index = 0; index < count_; ++index) {
    Build& build = builds_[index];
    const core::Declaration& theirs = build.declaration;
    if (theirs.name != name) continue;
    Part& mine = build.parts[static_cast<std::size_t>(rank)];
    if (mine == Part::kHeld) core::throw_name_in_use(name, rank);
    if (mine == Part::kLetGo && theirs.participants == declaration.participants) key = mix(key, 0);
    if (mine != Part::kAwaited) continue;
    if (theirs.kind != declaration.kind || theirs.participants != declaration.participants ||
        theirs.hosts != declaration.hosts) {
      core::throw_disagreement(name, rank, declaration.signature(), build.first_builder,
                               theirs.signature());
    }
    mine = Part::kHeld;
    return build;
  }

  if (builds_.size() == count_) builds_.emplace_back();
  Build& build = builds_[count_++];
  build.declaration = declaration;
  build.key = key;
  build.first_builder = rank;
  build.where = where;
  build.parts.assign(static_cast<std::size_t>(nodes_), Part::kNone);
  for (const Rank participant : declaration.participants) {
    build.parts[static_cast<std::size_t>(participant)] =
        participant == rank ? Part::kHeld : Part::kAwaited;
  }
  return build;
}

void Builds::let_go(Rank rank, Build& build) {
  const auto seat = static_cast<std::size_t>(rank);
  const bool was_held = std::exchange(build.parts[seat], Part::kLetGo) == Part::kHeld;
  if (!was_held || !build.declaration.hosts.empty()) return;
  const std::string& whole = build.declaration.name;
  for (std::size_t index = 0; index < count_; ++index) {
    Build& other = builds_[index];
    const std::string& name = other.declaration.name;
    if (other.parts[seat] == Part::kHeld && name.starts_with(whole) && name[whole.size()] == '/') {
      other.parts[seat] = Part::kLetGo;
    }
  }
}

std::optional<std::string> Builds::unfinished() const {
  for (std::size_t index = 0; index < count_; ++index) {
    const Build& build = builds_[index];
    const auto missing = std::ranges::find(build.parts, Part::kAwaited);
    if (missing == build.parts.end()) continue;
    return fmt::format(
        "{}:{}: rank {} waits to build \"{}\", which rank {} never builds; build it on every "
        "participant, in the same order, or list the participants in its options",
        build.where.file_name(), build.where.line(), build.first_builder, build.declaration.name,
        missing - build.parts.begin());
  }
  return std::nullopt;
}

}  // namespace farside::checker
