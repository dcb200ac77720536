#include "runtime/cards.hpp"

#include <sys/utsname.h>

#include <tuple>

#include "base/host_identity.hpp"
#include "base/wire.hpp"
#include "farside/job.hpp"
#include "runtime/fabrics.hpp"

namespace farside::runtime {
namespace {

std::string own_host_name() {
  utsname system = {};
  uname(&system);
  return system.nodename;
}

}  // namespace

Card own_card(const std::string& forced, bool may_span_hosts) {
  Card card{.host_name = own_host_name(),
            .host_id = base::host_identity(),
            .forced = forced,
            .usable = {}};
  if (!forced.empty()) std::ignore = find_fabric(forced);
  for (const std::string_view name : fabric_names()) {
    if (name != "verbs" || name == forced ||
        (forced.empty() && may_span_hosts && has_rdma_device()))
      card.usable.emplace_back(name);
  }
  return card;
}

std::string encode(const Card& card) {
  base::Writer out;
  out.text(card.host_name).text(card.host_id).text(card.forced).number(card.usable.size());
  for (const std::string& name : card.usable) out.text(name);
  return out.take();
}

Card decode_card(std::string_view bytes) {
  base::Reader in(bytes);
  Card card{std::string(in.text()), std::string(in.text()), std::string(in.text()), {}};
  for (std::uint64_t left = in.number(); left > 0; --left) card.usable.emplace_back(in.text());
  return card;
}

}  // namespace farside::runtime
