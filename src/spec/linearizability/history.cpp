// Wing and Gong's search (1993), which remembers the states that it has seen as Lowe's does (2017).
// Linearizability is local (Herlihy and Wing, 1990), so each key is searched alone.

#include "spec/linearizability/history.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "base/budget.hpp"

namespace farside::spec {
namespace {

/// The number of one of a key's values.
using Value = std::uint32_t;
constexpr Value kAbsent = 0;

/// What a call with its response demands of the key's value, and what it leaves there.
struct Transition {
  Value compared = kAbsent;
  std::optional<bool> equal = {};  ///< Whether the value must equal `compared`, or differ.
  std::optional<Value> written = {};

  [[nodiscard]] bool fits(Value value) const { return !equal || *equal == (value == compared); }
};

/// Numbers a key's values, so that a state of the search is small.
class ValueNumbers {
 public:
  Transition transition_of(const Entry& entry) {
    const bool succeeded = entry.response.succeeded;
    const auto if_so = [&](Value value) { return succeeded ? std::optional(value) : std::nullopt; };
    const Request& request = entry.request;
    switch (request.method) {
      case Method::kGet:
        return {succeeded ? number(entry.response.value) : kAbsent, true};
      case Method::kPut:
        return {.written = number(request.value)};
      case Method::kInsert:
        return {kAbsent, succeeded, if_so(number(request.value))};
      case Method::kCompareAndSet:
        return {number(request.expected), succeeded, if_so(number(request.value))};
      case Method::kErase:
        break;
    }
    return {kAbsent, !succeeded, if_so(kAbsent)};
  }

 private:
  Value number(std::string_view bytes) {
    return numbers_.try_emplace(bytes, static_cast<Value>(numbers_.size() + 1)).first->second;
  }

  std::unordered_map<std::string_view, Value> numbers_;
};

/// Searches, depth first, for an order of one key's calls that explains their responses.
class KeySearch {
 public:
  KeySearch(const History& history, const std::vector<std::size_t>& places) {
    ValueNumbers numbers;
    for (const std::size_t place : places) {
      steps_.push_back({numbers.transition_of(history[place]), history[place].interval, place});
    }
    std::ranges::sort(steps_, {}, [](const Step& step) { return step.interval.start; });
  }

  std::optional<LinearizationFailure> run() {
    Path furthest;
    for (std::vector<Path> paths(1); !paths.empty();) {
      Path path = std::move(paths.back());
      paths.pop_back();
      advance(path.state);
      const State& state = path.state;
      if (state.open.empty()) return std::nullopt;
      if (!is_new(state)) continue;
      if (state.done() >= furthest.state.done()) furthest = path;
      // The call that ends first is tried first: one that was held up may take effect much later.
      for (std::size_t index = state.open.size(); index-- > 0;) {
        const Step& step = steps_[state.open[index]];
        if (!step.transition.written || !step.transition.fits(state.value)) continue;
        State& next = paths.emplace_back(Path{state, step.place}).state;
        next.value = *step.transition.written;
        next.open.erase(next.open.begin() + static_cast<std::ptrdiff_t>(index));
      }
    }
    LinearizationFailure failure{{}, furthest.last_write, {}};
    for (const std::size_t step : furthest.state.open) failure.stuck.push_back(steps_[step].place);
    return failure;
  }

 private:
  struct Step {
    Transition transition;
    Interval interval;
    std::size_t place;
  };

  /// The calls before `started` have been put in order, except the `open` ones. So a state's size
  /// does not grow with the history.
  struct State {
    std::size_t started = 0;
    Value value = kAbsent;
    std::vector<std::size_t> open = {};  ///< Those that may come next, by their ends.

    [[nodiscard]] std::size_t done() const { return started - open.size(); }
    friend auto operator<=>(const State&, const State&) = default;
  };

  struct Path {
    State state;
    std::optional<std::size_t> last_write;
  };

  /// Opens every call that no open one precedes. One that fits and writes nothing is taken at once,
  /// since waiting gains nothing.
  void advance(State& state) const {
    const auto is_free = [&](std::size_t step) {
      return !steps_[step].transition.written && steps_[step].transition.fits(state.value);
    };
    const auto end_of = [&](std::size_t step) { return steps_[step].interval.end; };
    std::vector<std::size_t>& open = state.open;
    std::erase_if(open, is_free);
    for (std::size_t& next = state.started; next < steps_.size(); ++next) {
      if (!open.empty() && steps_[open.front()].interval.precedes(steps_[next].interval)) break;
      if (is_free(next)) continue;
      open.insert(std::ranges::upper_bound(open, end_of(next), {}, end_of), next);
    }
  }

  bool is_new(const State& state) {
    if (seen_.size() == kMaxSearchStates) {
      throw base::LimitReached(
          fmt::format("the history needs over {} states on one key; use more keys or fewer threads",
                      kMaxSearchStates));
    }
    return seen_.insert(state).second;
  }

  std::vector<Step> steps_;  ///< By their starts.
  std::set<State> seen_;
};

std::string literal(std::string_view bytes) {
  constexpr std::size_t kMostShown = 32;
  if (bytes.size() <= kMostShown) return fmt::format("{:?}", bytes);
  return fmt::format("{:?}... ({} bytes)", bytes.substr(0, kMostShown), bytes.size());
}

}  // namespace

std::optional<LinearizationFailure> find_linearization_failure(const History& history) {
  std::map<std::string_view, std::vector<std::size_t>> by_key;
  for (std::size_t place = 0; place < history.size(); ++place) {
    by_key[history[place].request.key].push_back(place);
  }
  for (const auto& [key, places] : by_key) {
    if (std::optional<LinearizationFailure> failure = KeySearch(history, places).run()) {
      failure->key = key;
      return failure;
    }
  }
  return std::nullopt;
}

std::string describe(const LinearizationFailure& failure, const History& history) {
  const auto line = [&](std::size_t place) {
    const auto& [request, response, interval] = history[place];
    return fmt::format("\n  {}, from {} to {}", describe(request, response), interval.start,
                       interval.end);
  };
  std::string text = "not linearizable: the longest order that works ";
  text += failure.last_write ? "has as its last write" + line(*failure.last_write) + "\n"
                             : "has no write, ";
  text += "and cannot go on with any of";
  constexpr std::size_t kMostShown = 20;
  const std::size_t shown = std::min(failure.stuck.size(), kMostShown);
  for (std::size_t index = 0; index < shown; ++index) text += line(failure.stuck[index]);
  if (shown < failure.stuck.size())
    text += fmt::format("\n  or {} more", failure.stuck.size() - shown);
  return text;
}

std::string describe(const Request& request, const Response& response) {
  const std::string key = literal(request.key);
  const std::string value = literal(request.value);
  switch (request.method) {
    case Method::kGet:
      return fmt::format("get({}) -> {}", key,
                         response.succeeded ? literal(response.value) : "nothing");
    case Method::kPut:
      return fmt::format("put({}, {})", key, value);
    case Method::kInsert:
      return fmt::format("insert({}, {}) -> {}", key, value, response.succeeded);
    case Method::kCompareAndSet:
      return fmt::format("compare_and_set({}, {}, {}) -> {}", key, literal(request.expected), value,
                         response.succeeded);
    case Method::kErase:
      break;
  }
  return fmt::format("erase({}) -> {}", key, response.succeeded);
}

}  // namespace farside::spec
