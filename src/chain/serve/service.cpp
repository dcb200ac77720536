#include "farside/chain/service.hpp"

#include <fmt/format.h>

#include "chain/serve/executor.hpp"
#include "farside/objects/detail/arguments.hpp"

namespace farside::chain {
namespace {

constexpr std::size_t kMaxCallBytes = std::size_t{64} << 10;
constexpr std::size_t kMaxDepth = 64;

[[noreturn]] void refuse(std::string_view service, std::string_view cause) {
  throw UsageError(fmt::format("the service \"{}\" {}", service, cause));
}

void check_fit(std::string_view name, const Program& program, const Grants& grants,
               const ServiceOptions& options) {
  for (const Grant& grant : grants) {
    if (!grant.is_borrowed()) continue;
    refuse(name, fmt::format("may outlive the bytes granted to {:?}; grant a std::shared_ptr or a "
                             "SharedMemory",
                             grant.memory()));
  }
  const Installation installation(program, grants);
  const Instance trial(installation, {});
  const Image& image = installation.image();
  if (image.call_size > options.max_call_bytes || image.max_reply_size > options.max_reply_bytes) {
    refuse(name, fmt::format("needs a max_call_bytes of {} and a max_reply_bytes of {} for its "
                             "program, but has {} and {}",
                             image.call_size, image.max_reply_size, options.max_call_bytes,
                             options.max_reply_bytes));
  }
}

/// Makes every check before the name is claimed, so that a server which is refused can try again.
std::string service_kind(const Node& node, std::string_view name, const Program* program,
                         const Grants& grants, const ServiceOptions& options) {
  if (node.fabric() == "check") {
    refuse(name,
           "cannot be checked, since the checker does not see what a chain loads and stores; test "
           "the chain in a Runner with adversarial seeds");
  }
  if (options.max_call_bytes > kMaxCallBytes || options.max_reply_bytes > Image::kMaxTransfer ||
      options.depth == 0 || options.depth > kMaxDepth || options.step_budget == 0) {
    refuse(name, fmt::format("takes a max_call_bytes up to {}, a max_reply_bytes up to {}, a depth "
                             "from 1 to {} and a step_budget from 1",
                             kMaxCallBytes, Image::kMaxTransfer, kMaxDepth));
  }
  if (node.rank() == options.server) {
    if (program == nullptr) refuse(name, "needs a program on its server");
    check_fit(name, *program, grants, options);
  }
  return fmt::format("Service(server={}, max_call_bytes={}, max_reply_bytes={}, depth={})",
                     options.server, options.max_call_bytes, options.max_reply_bytes,
                     options.depth);
}

}  // namespace

struct Service::State {
  State(const Object& service, ServiceOptions chosen, Where where)
      : options(std::move(chosen)),
        wire(std::make_shared<Wire>(service, options, where)),
        posted(service.node()) {}

  ServiceOptions options;
  std::shared_ptr<Wire> wire;
  PerThread<std::uint64_t> posted;
  std::shared_ptr<Executor> executor;  ///< On the server.
};

Service::Service(Node& node, std::string_view name, const ServiceOptions& options, Where where)
    : object_(node, name, service_kind(node, name, nullptr, {}, options), options.participants,
              where),
      state_(std::make_unique<State>(object_, options, where)) {}

Service::Service(Node& node, std::string_view name, const Program& program, const Grants& grants,
                 const ServiceOptions& options, Where where)
    : object_(node, name, service_kind(node, name, &program, grants, options), options.participants,
              where),
      state_(std::make_unique<State>(object_, options, where)) {
  if (node.rank() != options.server) return;
  state_->executor = std::make_shared<Executor>(node, state_->wire, Installation(program, grants),
                                                options.step_budget);
  node.spawn_daemon(
      object_, [executor = state_->executor](Daemon& daemon) { executor->serve(daemon); }, where);
}

Service::~Service() = default;

Reply Service::call(std::span<const std::byte> arguments, Where where) {
  const Call call(object_, "call", where, {arguments.size()});
  Reply reply;
  collect(post(arguments, where), reply, where);
  return reply;
}

Service::Ticket Service::post(std::span<const std::byte> arguments, Where where) {
  const Call call(object_, "post", where, {arguments.size()});
  const ServiceOptions& options = state_->options;
  if (arguments.size() > options.max_call_bytes) {
    throw CallError(CallError::Kind::kOversizedCall,
                    fmt::format("a call of {} bytes is too long for \"{}\", which carries {}",
                                arguments.size(), object_.name(), options.max_call_bytes));
  }
  std::uint64_t& posted = state_->posted.mine();
  // Or this call lands on one that the server has not read.
  if (posted >= options.depth) state_->wire->await_answer(posted - options.depth);
  state_->wire->send_call(posted, arguments);
  Ticket ticket;
  ticket.caller_ = &posted;
  ticket.number_ = posted++;
  return ticket;
}

void Service::collect(Ticket ticket, Reply& reply, Where where) {
  const Call call(object_, "collect", where, {ticket.number_});
  const std::uint64_t& posted = state_->posted.mine();
  if (ticket.caller_ != &posted || ticket.number_ >= posted) {
    refuse(object_.name(), "did not give that ticket to this thread");
  }
  if (posted - ticket.number_ > state_->options.depth) {
    refuse(object_.name(), fmt::format("no longer has that reply: its depth is {}; collect sooner",
                                       state_->options.depth));
  }
  state_->wire->await_answer(ticket.number_);
  if (const auto failure = state_->wire->read_answer(ticket.number_, reply)) {
    const std::string_view cause(reinterpret_cast<const char*>(reply.data()), reply.size());
    throw CallError(*failure, fmt::format("a call to \"{}\" failed: {}", object_.name(), cause));
  }
}

Counts Service::counts(Where where) const {
  const Call call(object_, "counts", where);
  detail::check_caller(object_, "server", state_->options.server);
  return state_->executor->counts();
}

}  // namespace farside::chain
