#include "farside/notifier.hpp"

#include <tuple>

#include "core/backend.hpp"
#include "core/lane.hpp"

namespace farside {

Notifier::Notifier(Node& node) : node_(node), notifying_(node.backend().make_notifier()) {}

Notifier::~Notifier() {
  if (notifying_->is_inherited()) std::ignore = notifying_.release();
}

int Notifier::descriptor() const { return notifying_->descriptor(); }

bool Notifier::arm_erased(detail::Predicate ready, Peers depends_on, Where where) {
  const auto [in_call, lane] = core::Entry(node_, where);
  auto attempt = [&] {
    return node_.await_write_until(
        Deadline::min(), [&] { return ready(); }, depends_on, where);
  };
  return notifying_->arm(lane, detail::Predicate(attempt));
}

}  // namespace farside
