#include "farside/thread.hpp"

#include <utility>

#include "core/host.hpp"
#include "core/lane.hpp"
#include "core/misuse.hpp"
#include "farside/object.hpp"

namespace farside {
namespace {

void prepare_to_spawn(Node& node, bool has_body, Where where) {
  if (!has_body) core::misuse(where, "this thread has no body; pass a function");
  node.global_fence(where);  // the new thread's queue pairs must not overtake this one's
  detail::this_thread.changed = true;
}

}  // namespace

Thread Node::spawn(std::function<void()> body, Where where) {
  prepare_to_spawn(*this, static_cast<bool>(body), where);
  return Thread(host_.spawn(std::move(body)));
}

void Node::spawn_daemon(const Object& object, std::function<void(Daemon&)> body, Where where) {
  if (&object.node() != this) {
    core::misuse(where, "this object is another node's; spawn its daemon there");
  }
  prepare_to_spawn(*this, static_cast<bool>(body), where);
  host_.spawn_daemon(object.lease(), std::move(body));
}

Thread::Thread(std::unique_ptr<core::Running> running) : running_(std::move(running)) {}
Thread::Thread(Thread&& other) noexcept = default;
Thread& Thread::operator=(Thread&& other) noexcept = default;
Thread::~Thread() = default;

void Thread::join() {
  if (const std::unique_ptr<core::Running> running = std::move(running_)) running->join();
}

Attachment::Attachment(Node& node)
    : attached_(core::find_lane(node) == nullptr ? node.host().attach() : nullptr) {}

Attachment::~Attachment() = default;

}  // namespace farside
