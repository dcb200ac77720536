#include "farside/chain/service.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "chain/serve/instance.hpp"
#include "chain/serve/wire.hpp"
#include "farside/objects/detail/arguments.hpp"

namespace farside::chain {
namespace {

constexpr std::uint64_t kSlice = 512;  // steps; a lookup fits in one
constexpr std::size_t kMaxCallBytes = std::size_t{64} << 10;
constexpr std::size_t kMaxDepth = 64;

/// The server's daemon. It takes calls off the wire, and gives each caller's instance a slice of
/// steps in turn, so that a long loop delays other calls but does not block them. It owns all that
/// it uses, since it may outlive the Service.
class Executor {
 public:
  Executor(Node& node, std::shared_ptr<Wire> wire, BoundProgram bound, std::uint64_t step_budget)
      : node_(node),
        wire_(std::move(wire)),
        bound_(std::move(bound)),
        step_budget_(step_budget),
        published_(node) {}

  void serve(Daemon& daemon) {
    while (daemon.await_write([this] { return has_work(); })) {
      if (wire_->has_connect_request()) {
        for (const Wire::Connection& connection : wire_->accept()) {
          callers_.push_back({connection, Instance(bound_, {.step_budget = step_budget_})});
        }
      }
      for (Caller& caller : callers_) {
        try {
          run_slice(caller);
        } catch (const PeerError& error) {
          if (error.rank() != caller.connection.rank || error.rank() == node_.rank()) throw;
          caller.has_failed = true;
        }
      }
      std::erase_if(callers_, [](const Caller& caller) { return caller.has_failed; });
    }
  }

  /// Any thread of the server may ask.
  [[nodiscard]] Counts counts() const { return published_.local().load(); }

 private:
  struct Caller {
    Wire::Connection connection;
    Instance instance;
    bool is_running = false;
    bool has_failed = false;
  };

  [[nodiscard]] bool has_work() const {
    return wire_->has_connect_request() ||
           std::ranges::any_of(callers_, [this](const Caller& caller) {
             return wire_->has_call(caller.connection);
           });
  }

  void run_slice(Caller& caller) {
    if (caller.is_running) {
      // Without this, a dead caller's loop would spend its whole budget.
      node_.check_alive({caller.connection.rank});
    } else {
      if (!wire_->has_call(caller.connection)) return;
      wire_->read_call(caller.connection, call_);
      caller.instance.begin(call_);
    }
    caller.is_running = !caller.instance.advance(kSlice);
    if (!caller.is_running) answer(caller);
  }

  void answer(Caller& caller) {
    caller.instance.add_to(counts_);
    published_.local().store(counts_);
    if (const std::optional<CallError>& error = caller.instance.error()) {
      const std::string_view cause = error->what();
      wire_->send_answer(caller.connection, std::as_bytes(std::span(cause)), error->kind());
    } else {
      wire_->send_answer(caller.connection, caller.instance.reply(), std::nullopt);
    }
  }

  Node& node_;
  std::shared_ptr<Wire> wire_;
  BoundProgram bound_;
  std::uint64_t step_budget_;
  std::vector<Caller> callers_;
  std::vector<std::byte> call_;
  Counts counts_;
  Buffer<Counts> published_;
};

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
  const BoundProgram bound(program, grants);
  const Instance trial(bound, {});
  const Image& image = bound.image();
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
  state_->executor = std::make_shared<Executor>(node, state_->wire, BoundProgram(program, grants),
                                                options.step_budget);
  node.spawn_device(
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
  // Without this wait, the call could overwrite one that the server has not read.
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
