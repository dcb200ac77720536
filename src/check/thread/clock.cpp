#include "check/thread/clock.hpp"

#include <algorithm>
#include <map>

#include "x86/cpu.hpp"

namespace farside::checker {
namespace {

__extension__ using Wide = __int128;

/// Every reading lies between the nominal time and this bound, which is 73 years.
constexpr std::int64_t kLongest = std::int64_t{1} << 61;

/// The most that `reading - from` can be, for each reading, by Bellman and Ford's algorithm.
/// Nothing if the constraints contradict each other.
std::optional<std::map<Reading, Wide>> upper_bounds(std::vector<Constraint> all, Reading from,
                                                    Reading to) {
  std::map<Reading, Wide> bounds = {{0, 0}, {from, 0}, {to, 0}};
  for (const Constraint& each : all) bounds[each.later] = bounds[each.earlier] = 0;
  for (auto& [reading, bound] : bounds) {
    if (reading != from) bound = 4 * Wide{kLongest};
    if (reading == 0) continue;
    all.push_back({reading, 0, kLongest});
    all.push_back({0, reading, -static_cast<std::int64_t>(kNominalTime)});
  }
  // Most constraints form a chain, which one pass in the right direction settles.
  for (std::size_t pass = 0; pass <= bounds.size(); ++pass, std::ranges::reverse(all)) {
    bool has_changed = false;
    for (const auto& [later, earlier, most] : all) {
      const Wide through = bounds[earlier] + most;
      if (through < bounds[later]) bounds[later] = through, has_changed = true;
    }
    if (!has_changed) return bounds;
  }
  return std::nullopt;
}

std::optional<Wide> most_of(std::span<const Constraint> known, Reading later, Reading earlier) {
  const auto bounds = upper_bounds({known.begin(), known.end()}, earlier, later);
  return bounds ? std::optional(bounds->at(later)) : std::nullopt;
}

Wide nominal(x86::Tag tag) {
  return Wide{tag.plus != 0 ? kNominalTime : 0} - (tag.minus != 0 ? kNominalTime : 0);
}

Wide as_signed(Word value) { return static_cast<std::int64_t>(value); }

}  // namespace

std::vector<Case> cases_of(const x86::Comparison& comparison, unsigned condition,
                           std::span<const Constraint> known, std::uint32_t thread) {
  const auto& [left, right, left_tag, right_tag] = comparison;
  const x86::Tag tag = left_tag + -right_tag;
  if (tag.kind == x86::Tag::kOpaque) return {};
  if (!tag) return {{x86::compare(left, right, condition), {}}};

  // The result can change only where the sides are equal, or where the one that varies is 0.
  const auto plus = static_cast<Reading>(tag.plus);
  const auto minus = static_cast<Reading>(tag.minus);
  const Wide equal = nominal(tag) - as_signed(left) + as_signed(right);
  const Wide zero = nominal(tag) + (left_tag ? -as_signed(left) : as_signed(right));
  const Wide end = most_of(known, plus, minus).value_or(0) + 1;
  std::vector<Wide> starts = {equal, equal + 1, end};
  if (!left_tag || !right_tag) starts.insert(starts.end(), {zero, zero + 1});
  std::ranges::sort(starts);

  std::vector<Case> cases;
  Wide start = -most_of(known, minus, plus).value_or(0);
  for (const Wide next : starts) {
    if (next <= start || next > end) continue;
    const auto change = static_cast<Word>(start - nominal(tag));
    // If both sides vary, only the later one is advanced, so an overflowed deadline stays so.
    const bool moves_left = left_tag && (!right_tag || start >= nominal(tag));
    const bool holds = moves_left ? x86::compare(left + change, right, condition)
                                  : x86::compare(left, right - change, condition);
    if (cases.empty() || cases.back().holds != holds) {
      cases.push_back({holds, {{{minus, plus, static_cast<std::int64_t>(-start)}}}});
    }
    cases.back().constraints[1] = {plus, minus, static_cast<std::int64_t>(next - 1)};
    start = next;
  }
  const auto recency = [&](Reading it) {
    return std::pair(it != 0 && thread_of(it) == thread, it);
  };
  if (recency(plus) > recency(minus)) std::ranges::reverse(cases);
  return cases;
}

std::optional<Constraint> not_before(Reading reading, Word time, x86::Tag tag) {
  if (tag.kind != x86::Tag::kLinear || tag.minus != 0) return std::nullopt;
  const Wide delay = std::min<Wide>(as_signed(time) - kNominalTime, kLongest / 1024);
  return Constraint{static_cast<Reading>(tag.plus), reading, static_cast<std::int64_t>(-delay)};
}

bool allows_no_more(std::span<const Constraint> before, std::span<const Constraint> after,
                    const std::set<Reading>& kept, Reading shift) {
  const Reading first = *kept.begin() - shift;
  if (most_of(before, first, first - 1) < kAnyTime) return false;
  for (const Reading a : kept) {
    for (const Reading b : kept) {
      const std::optional<Wide> was = most_of(before, a - shift, b - shift);
      if (was < kAnyTime && was < most_of(after, a, b)) return false;
    }
  }
  return true;
}

bool are_satisfiable(std::span<const Constraint> constraints) {
  return most_of(constraints, 0, 0).has_value();
}

}  // namespace farside::checker
