#pragma once

#include <infiniband/verbs.h>

#include <memory>

namespace farside::fabric::verbs {

struct Release {
  void operator()(ibv_device** list) const { ibv_free_device_list(list); }
  void operator()(ibv_context* context) const { ibv_close_device(context); }
  void operator()(ibv_pd* domain) const { ibv_dealloc_pd(domain); }
  void operator()(ibv_td* domain) const { ibv_dealloc_td(domain); }
  void operator()(ibv_mr* region) const { ibv_dereg_mr(region); }
  void operator()(ibv_cq* queue) const { ibv_destroy_cq(queue); }
  void operator()(ibv_qp* pair) const { ibv_destroy_qp(pair); }
};

/// Owns something of libibverbs. Members are declared in the opposite order to that of closing.
template <class T>
using Handle = std::unique_ptr<T, Release>;

/// The devices that libibverbs knows of.
class DeviceList {
 public:
  DeviceList() : list_(ibv_get_device_list(&count_)) {}

  [[nodiscard]] ibv_device** begin() const { return list_.get(); }
  [[nodiscard]] ibv_device** end() const { return list_ ? list_.get() + count_ : nullptr; }

 private:
  int count_ = 0;
  Handle<ibv_device*> list_;
};

}  // namespace farside::fabric::verbs
