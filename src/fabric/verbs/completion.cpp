// The other half of Connection: taking completions, and breaking.

#include <fmt/core.h>

#include <array>
#include <string_view>
#include <utility>

#include "fabric/verbs/connection.hpp"

namespace farside::fabric::verbs {
namespace {

std::string_view advice(ibv_wc_status status) {
  switch (status) {
    case IBV_WC_RETRY_EXC_ERR:
      return "; the node has left or the network does not reach it: check the link, "
             "FARSIDE_VERBS_GID_INDEX and FARSIDE_VERBS_MTU, or raise FARSIDE_VERBS_TIMEOUT";
    case IBV_WC_REM_ACCESS_ERR:
      return "; the node no longer has that memory";
    case IBV_WC_LOC_PROT_ERR:
      return "; a buffer was destroyed while a request was using it";
    default:
      return "";
  }
}

}  // namespace

bool Connection::poll() {
  std::array<ibv_wc, 8> batch;
  ibv_wc_status status = IBV_WC_SUCCESS;
  int count = 0;
  do {
    count = ibv_poll_cq(completions_.get(), batch.size(), batch.data());
    if (count < 0 && status == IBV_WC_SUCCESS) status = IBV_WC_GENERAL_ERR;
    for (int i = 0; i < count; ++i) {
      const ibv_wc& completion = batch[static_cast<std::size_t>(i)];
      if (status == IBV_WC_SUCCESS && completion.status == IBV_WC_SUCCESS) {
        done_ = completion.wr_id + 1;
      } else if (status == IBV_WC_SUCCESS || status == IBV_WC_WR_FLUSH_ERR) {
        status = completion.status;  // a flush error only says that something else went wrong
      }
    }
  } while (status == IBV_WC_WR_FLUSH_ERR && count > 0);
  after_completion();
  if (status == IBV_WC_SUCCESS) return count != 0;
  fail_with(status);
  return true;
}

void Connection::fail_with(ibv_wc_status status) {
  if (status == IBV_WC_WR_FLUSH_ERR) check_events();
  went_unanswered_ = status == IBV_WC_RETRY_EXC_ERR;
  fail(fmt::format("a request on {} failed: {}{}", device_.name(), ibv_wc_status_str(status),
                   advice(status)));
}

void Connection::check_events() {
  const char* event = device_.take_events();
  if (event == nullptr) event = alarm_;
  if (event != nullptr) fail(fmt::format("{} reported a fatal event: {}", device_.name(), event));
}

void Connection::fail(std::string cause) {
  if (broken()) return;
  pair_.close();
  completions_.reset();
  cause_ = std::move(cause);
  first_lost_ = ticket_of(done_ == end_ ? end_ - 1 : done_);
  done_ = signalled_end_ = again_end_ = end_;
  first_held_ = held_end_ = 0;
  dirty_ = has_passable_write_ = false;
}

}  // namespace farside::fabric::verbs
