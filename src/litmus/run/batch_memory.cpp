#include "litmus/run/batch_memory.hpp"

#include <algorithm>
#include <map>

namespace farside::litmus {
namespace {

/// Cache lines on each node: few enough to fit in a cache and in the usual limit on locked memory.
constexpr std::size_t kLinesPerBatch = 4096;
constexpr std::size_t kMostIterationsPerBatch = 1000;

std::vector<std::size_t> lines_of(const model::Script& script) {
  std::map<Rank, std::size_t> used;
  std::vector<std::size_t> lines;
  lines.reserve(script.variables.size());
  for (const auto& variable : script.variables) lines.push_back(used[variable.home]++);
  return lines;
}

std::size_t most_registers(const model::Script& script) {
  std::size_t most = 0;
  for (const auto& thread : script.threads) most = std::max(most, thread.registers.size());
  return most;
}

}  // namespace

BatchMemory::BatchMemory(Node& node, const model::Script& script, std::uint64_t iterations)
    : node_(node),
      script_(script),
      lines_(lines_of(script)),
      lines_per_iteration_(lines_.empty() ? 1 : std::ranges::max(lines_) + 1),
      capacity_(std::clamp<std::size_t>(kLinesPerBatch / lines_per_iteration_, 1,
                                        std::min(iterations, kMostIterationsPerBatch))),
      results_per_thread_(capacity_ * (1 + most_registers(script))),
      locations_(node, "locations", capacity_ * lines_per_iteration_ * kLineWords),
      fresh_(node, "fresh"),
      results_(node, "results", script.threads.size() * results_per_thread_, {.hosts = {0}}) {}

std::size_t BatchMemory::index_of(std::size_t iteration, model::Location location) const {
  return (iteration * lines_per_iteration_ + lines_[location]) * kLineWords;
}

void BatchMemory::find_addresses(std::size_t iteration, Addresses& addresses) const {
  addresses.local.clear();
  addresses.remote.clear();
  for (model::Location location = 0; location < lines_.size(); ++location) {
    const Rank home = script_.variables[location].home;
    const std::size_t index = index_of(iteration, location);
    addresses.local.push_back(home == node_.rank() ? locations_.local(index) : Local<Word>());
    addresses.remote.push_back(locations_.on(home, index));
  }
  for (auto rank = static_cast<Rank>(addresses.fresh.size()); rank < node_.size(); ++rank) {
    addresses.fresh.push_back(fresh_.on(rank));
  }
}

void BatchMemory::report(model::ThreadId thread, std::span<const Word> results) const {
  if (thread >= script_.threads.size()) return;
  node_.put(results_.span_on(0).subspan(thread * results_per_thread_, results.size()), results);
}

void BatchMemory::reset() const {
  std::map<Rank, std::vector<Word>> images;
  for (model::Location location = 0; location < lines_.size(); ++location) {
    const model::Script::Variable& variable = script_.variables[location];
    std::vector<Word>& image = images[variable.home];
    image.resize(locations_.size());
    for (std::size_t iteration = 0; iteration < capacity_; ++iteration) {
      image[index_of(iteration, location)] = variable.initial;
    }
  }
  for (const auto& [home, image] : images) node_.put(locations_.span_on(home), std::span(image));
}

void BatchMemory::count_states(std::size_t iterations, Observations& observations) const {
  std::map<Rank, std::vector<Word>> images;
  for (const auto& variable : script_.variables) images[variable.home].resize(locations_.size());
  for (auto& [home, image] : images) node_.read(std::span(image), locations_.span_on(home));

  model::FinalState state = {std::vector<Word>(lines_.size()),
                             std::vector<std::vector<Word>>(script_.threads.size())};
  for (std::size_t iteration = 0; iteration < iterations; ++iteration) {
    for (model::Location location = 0; location < lines_.size(); ++location) {
      state.memory[location] =
          images[script_.variables[location].home][index_of(iteration, location)];
    }
    bool ended = true;
    for (model::ThreadId thread = 0; thread < script_.threads.size(); ++thread) {
      std::vector<Word>& registers = state.registers[thread];
      registers.resize(script_.threads[thread].registers.size());
      std::size_t index = thread * results_per_thread_ + iteration * (1 + registers.size());
      ended &= results_.local(index).load() != 0;
      for (Word& value : registers) value = results_.local(++index).load();
    }
    ++(ended ? observations.counts[state] : observations.blocked);
  }
}

}  // namespace farside::litmus
