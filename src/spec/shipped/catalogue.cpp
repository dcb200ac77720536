#include "spec/shipped/catalogue.hpp"

#include <mutex>
#include <utility>

namespace farside::spec {

Cases all_cases() {
  Cases all;
  for (const auto family : {barrier_cases, lock_cases, ring_cases, variable_cases, atomic_cases,
                            group_cases, rpc_cases}) {
    for (Case& each : family()) all.push_back(std::move(each));
  }
  return all;
}

Subject with_mutex_on_first_move(Subject subject) {
  struct Guarded {
    Guarded(Node& of, std::shared_ptr<void> built) : node(of), object(std::move(built)) {}

    Node& node;
    std::shared_ptr<void> object;
    std::mutex mutex;
  };
  subject.build = [build = subject.build](Node& node, std::string_view name) {
    return std::make_shared<Guarded>(node, build(node, name));
  };
  for (bool is_first = true; AnyMove & move : subject.moves) {
    move.call = [call = move.call, locks = std::exchange(is_first, false)](void* any, Word value) {
      Guarded& it = *static_cast<Guarded*>(any);
      if (!locks) return call(it.object.get(), value);
      const std::scoped_lock lock(it.mutex);
      // A mutex is a memory fence, but the checker omits that one if no store precedes it.
      it.node.memory_fence();
      return call(it.object.get(), value);
    };
  }
  return subject;
}

}  // namespace farside::spec
