#include "runtime/join.hpp"

#include <sys/resource.h>

#include "base/system.hpp"
#include "membership/pmix/client.hpp"
#include "membership/status.hpp"
#include "runtime/fabric_choice.hpp"
#include "runtime/options.hpp"

namespace farside::runtime {
namespace {

/// Rank 0 has a connection from every node while the job starts, and a fabric may open one to each.
/// A small job leaves the limit alone, since a program that uses `select` depends on it.
void make_room_for_descriptors(Rank size) {
  constexpr rlim_t kForTheProgram = 512;
  rlimit limit = {};
  if (size == 1 || getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  if (limit.rlim_cur >= 4 * static_cast<rlim_t>(size) + kForTheProgram) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

membership::JoinResult connect_to_others(const membership::JoinRequest& request,
                                         [[maybe_unused]] bool through_pmix) {
#ifdef FARSIDE_HAVE_PMIX
  if (through_pmix) return membership::pmix::join(request);
#endif
  return membership::join(request);
}

core::FabricChoice agree_on_fabric(const membership::JoinResult& joined) {
  std::vector<NodeInfo> node_infos;
  node_infos.reserve(joined.node_infos.size());
  for (const std::string& node_info : joined.node_infos)
    node_infos.push_back(decode_node_info(node_info));
  core::FabricChoice choice = choose_fabric(node_infos, joined.rank);
  choice.open = find_fabric(choice);
  return choice;
}

}  // namespace

Joined join(JobOptions options, const std::function<void(Rank)>& on_rank) {
  const bool is_launched = !options.rank && membership::status_descriptor() >= 0;
  const bool through_pmix = take_rank_from_launcher(options);
  if (through_pmix && options.name.empty()) {
    options.name = base::environment("FARSIDE_JOB").value_or("pmix");  // it need not be unique
  }
  options = complete(std::move(options));

  membership::JoinRequest request = join_request_of(options);
  request.is_launched = is_launched;
  if (on_rank) on_rank(request.rank);
  make_room_for_descriptors(request.size);
  const bool may_span_machines = through_pmix || !request.rendezvous.empty();
  request.node_info = encode(own_node_info(options.fabric, may_span_machines));

  membership::JoinResult joined = connect_to_others(request, through_pmix);
  core::FabricChoice fabric = agree_on_fabric(joined);
  options.fabric = fabric.name;
  return {std::move(options), std::move(joined), std::move(fabric)};
}

}  // namespace farside::runtime
