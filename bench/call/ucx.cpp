// Calls as a pair of UCX's active messages, with a single-threaded worker that polls.

#include <ucp/api/ucp.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>

#include "peer.hpp"

namespace farside::cli::bench {
namespace {

constexpr unsigned kMessageId = 0;

struct WorkerAddress {
  std::atomic<bool> is_ready;
  std::array<std::byte, 4096> bytes;
};
using Addresses = std::array<WorkerAddress, 2>;

class UcxEnd {
 public:
  UcxEnd(Addresses& addresses, int rank) {
    const ucp_params_t features = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                                   .features = UCP_FEATURE_AM};
    ucp_context_h context = nullptr;
    const ucp_worker_params_t threads = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                         .thread_mode = UCS_THREAD_MODE_SINGLE};
    const ucp_am_handler_param_t handler = {.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID |
                                                          UCP_AM_HANDLER_PARAM_FIELD_CB |
                                                          UCP_AM_HANDLER_PARAM_FIELD_ARG,
                                            .id = kMessageId,
                                            .cb = on_message,
                                            .arg = this};
    ucp_address_t* address = nullptr;
    std::size_t size = 0;
    validate(ucp_init(&features, nullptr, &context) == UCS_OK &&
                 ucp_worker_create(context, &threads, &worker_) == UCS_OK &&
                 ucp_worker_set_am_recv_handler(worker_, &handler) == UCS_OK &&
                 ucp_worker_get_address(worker_, &address, &size) == UCS_OK &&
                 size <= sizeof(WorkerAddress::bytes),
             "cannot start UCX");
    std::memcpy(addresses[rank].bytes.data(), address, size);
    addresses[rank].is_ready = true;

    const WorkerAddress& other = addresses[1 - rank];
    sleep_until_done([&] { return other.is_ready.load(); });
    const ucp_ep_params_t peer = {
        .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
        .address = reinterpret_cast<const ucp_address_t*>(other.bytes.data())};
    validate(ucp_ep_create(worker_, &peer, &endpoint_) == UCS_OK, "cannot connect");
  }
  UcxEnd(const UcxEnd&) = delete;
  UcxEnd& operator=(const UcxEnd&) = delete;
  ~UcxEnd() = default;

  void send(const CallMessage& message) {
    const ucp_request_param_t defaults = {};
    void* request =
        ucp_am_send_nbx(endpoint_, kMessageId, nullptr, 0, &message, sizeof message, &defaults);
    if (request == nullptr) return;
    validate(!UCS_PTR_IS_ERR(request), "cannot send");
    while (ucp_request_check_status(request) == UCS_INPROGRESS) ucp_worker_progress(worker_);
    ucp_request_free(request);
  }

  CallMessage receive() {
    while (!has_arrived_) ucp_worker_progress(worker_);
    has_arrived_ = false;
    return message_;
  }

 private:
  static ucs_status_t on_message(void* end, const void* /*header*/, std::size_t /*header_size*/,
                                 void* data, std::size_t /*size*/,
                                 const ucp_am_recv_param_t* /*parameters*/) {
    auto& self = *static_cast<UcxEnd*>(end);
    std::memcpy(&self.message_, data, sizeof self.message_);
    self.has_arrived_ = true;
    return UCS_OK;
  }

  ucp_worker_h worker_ = nullptr;
  ucp_ep_h endpoint_ = nullptr;
  CallMessage message_ = {};
  bool has_arrived_ = false;
};

int run(std::span<char*> arguments) {
  // NOLINTBEGIN(concurrency-mt-unsafe): there is one thread so far
  setenv("UCX_TLS", wants_tcp(arguments) ? "tcp" : "sm", 1);
  if (wants_tcp(arguments)) setenv("UCX_NET_DEVICES", "lo", 1);
  // NOLINTEND(concurrency-mt-unsafe)
  auto& addresses = make_shared_across_fork<Addresses>();
  return run_calls(arguments, [&](int rank) { return UcxEnd(addresses, rank); });
}

}  // namespace
}  // namespace farside::cli::bench

int main(int argc, char** argv) { return farside::cli::bench::run({argv, argv + argc}); }
