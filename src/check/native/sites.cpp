#include "check/native/sites.hpp"

#include <fmt/core.h>

#include "check/native/memory.hpp"

namespace farside::checker {
namespace {

std::uint64_t hash_of(Where where) {
  return mix(reinterpret_cast<std::uintptr_t>(where.file_name()),
             std::uint64_t{where.line()} << 32 | where.column());
}

std::string text_of(Where where) {
  if (where.line() == 0) return "the start of a thread";
  return fmt::format("{}:{}", where.file_name(), where.line());
}

}  // namespace

std::uint32_t Sites::current(Where where) {
  const Call* call = Call::current();
  while (call != nullptr && call->outer() != nullptr) call = call->outer();
  const std::uint64_t hash =
      call == nullptr ? hash_of(where) : mix(hash_of(where), hash_of(call->where()));
  Recent& recent = recent_[hash % recent_.size()];
  if (recent.hash != hash || recent.site == model::kNone)
    recent = {hash, number(hash, where, call)};
  return recent.site;
}

[[gnu::noinline]] std::uint32_t Sites::number(std::uint64_t hash, Where where, const Call* call) {
  const auto [entry, is_new] =
      numbers_.try_emplace(hash, static_cast<std::uint32_t>(sites_.size()));
  if (is_new)
    sites_.push_back({where, call == nullptr ? std::nullopt : std::optional(call->where())});
  return entry->second;
}

std::string Sites::line(std::uint32_t site) const {
  return text_of(sites_[site].caller.value_or(sites_[site].where));
}

std::string Sites::lines(std::uint32_t site) const {
  const std::string inner = text_of(sites_[site].where);
  return sites_[site].caller ? fmt::format("{} (called from {})", inner, line(site)) : inner;
}

}  // namespace farside::checker
