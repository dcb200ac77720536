// The bytes that the host of an empty RangeStore of default size registers with its card for it.
// The linker sends the library's registrations through this file.
//
//   farside emulate -- farside run -n 2 --fabric verbs range_registered

#include <infiniband/verbs.h>

#include <atomic>
#include <farside/farside.hpp>
#include <iostream>

namespace {
std::atomic<std::size_t> registered_bytes = 0;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
extern "C" {
ibv_mr* __real_ibv_reg_mr_iova2(ibv_pd*, void*, std::size_t, std::uint64_t, unsigned);

ibv_mr* __wrap_ibv_reg_mr_iova2(ibv_pd* domain, void* address, std::size_t size, std::uint64_t iova,
                                unsigned access) {
  registered_bytes += size;
  return __real_ibv_reg_mr_iova2(domain, address, size, iova, access);
}

ibv_mr* __wrap_ibv_reg_mr(ibv_pd* domain, void* address, std::size_t size, unsigned access) {
  return __wrap_ibv_reg_mr_iova2(domain, address, size, reinterpret_cast<std::uintptr_t>(address),
                                 access);
}
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)

int main() {
  return farside::run([](farside::Node& node) {
    farside::Barrier used(node, "used");
    const std::size_t before = registered_bytes;
    farside::expect(before > 0, "the fabric is verbs, and its registrations are counted");
    farside::RangeStore store(node, "store");
    store.put("key", "value");
    store.erase("key");
    used.arrive_and_wait();
    farside::expect(store.scan_from("").empty());
    used.arrive_and_wait();
    if (node.rank() == 0) std::cout << R"({"bytes": )" << registered_bytes - before << "}\n";
  });
}
