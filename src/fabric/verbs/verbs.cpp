#include "fabric/verbs/verbs.hpp"

#include <cstring>
#include <mutex>
#include <vector>

#include "base/wire.hpp"
#include "fabric/verbs/endpoint.hpp"
#include "fabric/verbs/responder.hpp"

namespace farside::fabric::verbs {
namespace {

class VerbsSegment final : public Segment {
 public:
  explicit VerbsSegment(std::shared_ptr<Pages> pages) : pages_(std::move(pages)) {}

  [[nodiscard]] Place place() const override { return pages_->place(); }

  [[nodiscard]] std::string descriptor() const override {
    const Window window = pages_->window();
    return base::Writer().number(window.base).number(window.key).take();
  }

 private:
  std::shared_ptr<Pages> pages_;
};

class VerbsFabric final : public Fabric {
 public:
  VerbsFabric(Control& control, const Settings& settings)
      : control_(control),
        device_(settings),
        reply_order_(probe_atomics(device_)),
        responder_(device_) {}

  [[nodiscard]] std::string nic() const override { return device_.name(); }

  std::unique_ptr<Segment> allocate(std::size_t size, const Prepare& prepare) override {
    base::Mapping mapping(size);
    if (prepare) prepare({mapping.data(), size});
    auto pages = std::make_shared<Pages>(device_, std::move(mapping), Reach::kPeers);
    const std::scoped_lock lock(mutex_);
    return std::make_unique<VerbsSegment>(segments_.emplace_back(std::move(pages)));
  }

  std::unique_ptr<Memory> pin(std::span<std::byte> memory) override {
    return std::make_unique<Registration>(device_, memory, Reach::kThisNode);
  }

  Window import(Rank /*owner*/, std::string_view descriptor, std::size_t /*size*/) override {
    base::Reader reader(descriptor);
    return {.base = reader.number(), .key = reader.number()};
  }

  std::unique_ptr<Endpoint> open_endpoint() override {
    return std::make_unique<VerbsEndpoint>(device_, control_, reply_order_);
  }

  void shut_out(Rank peer) override { responder_.shut_out(peer); }

  /// An empty request only asks whether this node is there.
  std::string answer(Rank from, std::string_view request) override {
    return request.empty() ? std::string() : encode(responder_.accept(from, decode(request)));
  }

 private:
  Control& control_;
  Device device_;
  ReplyOrder reply_order_;
  std::mutex mutex_;
  /// A segment stays registered until the queue pairs that reach it have closed.
  std::vector<std::shared_ptr<Pages>> segments_;
  Responder responder_;
};

}  // namespace

std::unique_ptr<Fabric> open(Control& control) {
  return open_with(control, settings_from_environment());
}

std::unique_ptr<Fabric> open_with(Control& control, const Settings& settings) {
  return std::make_unique<VerbsFabric>(control, settings);
}

}  // namespace farside::fabric::verbs
