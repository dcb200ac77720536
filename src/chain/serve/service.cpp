#include "farside/chain/service.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "chain/serve/instance.hpp"
#include "farside/objects/detail/arguments.hpp"
#include "farside/objects/rpc.hpp"

namespace farside::chain {
namespace {

constexpr std::uint64_t kSlice = 512;  // steps; a lookup fits in one
constexpr std::size_t kMaxCallBytes = std::size_t{64} << 10;
constexpr std::size_t kMaxDepth = 64;

/// An answer is a reply or the cause of an error, and then a byte: 0, or the error's kind plus 1.
using Message = std::vector<std::byte>;
using Calls = Rpc<Message(Message)>;

RpcOptions rpc_options(const Object& service, const ServiceOptions& options) {
  return {.servers = {detail::checked_participant(service, "server", options.server)},
          .serving = Serving::kManual,
          .max_calls = options.depth,
          .participants = service.participants()};
}

/// The server's daemon. It gives each caller's instance a slice of steps in turn, so that a long
/// loop delays other calls but does not block them. It owns all that it uses, since it may outlive
/// the Service.
class Executor {
 public:
  Executor(const Object& service, BoundProgram bound, const ServiceOptions& options, Where where)
      : node_(service.node()),
        bound_(std::move(bound)),
        step_budget_(options.step_budget),
        published_(node_),
        calls_(
            node_, service.part("calls"),
            [this](std::span<const std::byte> arguments, Responder<Message> responder) {
              enqueue(arguments, std::move(responder));
            },
            rpc_options(service, options), where) {}

  void serve(Daemon& daemon) {
    const auto is_busy = [](const auto& caller) { return !caller.second.calls.empty(); };
    while (daemon.await_write(
        [&] { return calls_.has_calls() || std::ranges::any_of(callers_, is_busy); })) {
      calls_.serve();
      for (auto& [connection, caller] : callers_) run_slice(caller);
      std::erase_if(callers_, [](const auto& caller) { return caller.second.has_failed; });
    }
  }

  // Any thread of the server may use these.

  [[nodiscard]] Calls& calls() { return calls_; }
  [[nodiscard]] Counts counts() const { return published_.local().load(); }

 private:
  struct WaitingCall {
    Message arguments;
    Responder<Message> responder;
  };

  struct Caller {
    Caller(const BoundProgram& bound, std::uint64_t step_budget)
        : instance(bound, {.step_budget = step_budget}) {}

    Instance instance;
    std::deque<WaitingCall> calls;
    bool is_running = false;  ///< The first of them has begun.
    bool has_failed = false;
  };

  void enqueue(std::span<const std::byte> arguments, Responder<Message> responder) {
    Caller& caller =
        callers_.try_emplace(responder.connection(), bound_, step_budget_).first->second;
    caller.calls.push_back({{arguments.begin(), arguments.end()}, std::move(responder)});
  }

  void run_slice(Caller& caller) {
    if (caller.calls.empty()) return;
    WaitingCall& call = caller.calls.front();
    if (caller.is_running) {
      // Without this, a dead caller's loop would spend its whole budget.
      caller.has_failed = std::ranges::binary_search(node_.failed_ranks(), call.responder.caller());
    } else {
      caller.instance.begin(call.arguments);
    }
    caller.is_running = !caller.instance.advance(kSlice);
    if (caller.is_running) return;
    answer(caller.instance, call.responder);
    caller.calls.pop_front();
  }

  void answer(const Instance& instance, Responder<Message>& responder) {
    instance.add_to(counts_);
    published_.local().store(counts_);
    const std::optional<CallError>& error = instance.error();
    const std::span<const std::byte> bytes =
        error ? detail::bytes_of(error->what()) : std::span(instance.reply());
    answer_.assign(bytes.begin(), bytes.end());
    answer_.push_back(static_cast<std::byte>(error ? static_cast<int>(error->kind()) + 1 : 0));
    responder.send(answer_);
  }

  Node& node_;
  BoundProgram bound_;
  std::uint64_t step_budget_;
  Counts counts_;
  Buffer<Counts> published_;
  Calls calls_;
  std::map<std::size_t, Caller> callers_;  ///< By connection.
  Message answer_;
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
  /// One thread's latest calls. Call n is at n modulo `depth`.
  struct Posted {
    struct Slot {
      const Message& await_answer(Where where) {
        if (future) answer = future.get(where);
        return answer;
      }

      Future<Message> future;
      Message answer;
    };

    std::uint64_t count = 0;
    std::vector<Slot> slots;
  };

  State(const Object& service, ServiceOptions chosen)
      : options(std::move(chosen)), posted(service.node()) {}

  void connect(const Object& service, Where where) {
    calls = std::make_shared<Calls>(service.node(), service.part("calls"),
                                    rpc_options(service, options), where);
  }

  ServiceOptions options;
  std::shared_ptr<Executor> executor;  ///< On the server.
  std::shared_ptr<Calls> calls;
  PerThread<Posted> posted;
};

Service::Service(Node& node, std::string_view name, const ServiceOptions& options, Where where)
    : object_(node, name, service_kind(node, name, nullptr, {}, options), options.participants,
              where),
      state_(std::make_unique<State>(object_, options)) {
  state_->connect(object_, where);
}

Service::Service(Node& node, std::string_view name, const Program& program, const Grants& grants,
                 const ServiceOptions& options, Where where)
    : object_(node, name, service_kind(node, name, &program, grants, options), options.participants,
              where),
      state_(std::make_unique<State>(object_, options)) {
  if (node.rank() != options.server) {
    state_->connect(object_, where);
    return;
  }
  state_->executor =
      std::make_shared<Executor>(object_, BoundProgram(program, grants), options, where);
  state_->calls = {state_->executor, &state_->executor->calls()};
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
  State::Posted& posted = state_->posted.mine();
  posted.slots.resize(options.depth);
  State::Posted::Slot& slot = posted.slots[posted.count % options.depth];
  slot.await_answer(where);
  slot.future = state_->calls->post(options.server, arguments, where);
  Ticket ticket;
  ticket.caller_ = &posted;
  ticket.number_ = posted.count++;
  return ticket;
}

void Service::collect(Ticket ticket, Reply& reply, Where where) {
  const Call call(object_, "collect", where, {ticket.number_});
  State::Posted& posted = state_->posted.mine();
  if (ticket.caller_ != &posted || ticket.number_ >= posted.count) {
    refuse(object_.name(), "did not give that ticket to this thread");
  }
  if (posted.count - ticket.number_ > state_->options.depth) {
    refuse(object_.name(), fmt::format("no longer has that reply: its depth is {}; collect sooner",
                                       state_->options.depth));
  }
  const Message& answer = posted.slots[ticket.number_ % posted.slots.size()].await_answer(where);
  reply.assign(answer.begin(), answer.end() - 1);
  if (const int failure = std::to_integer<int>(answer.back())) {
    throw CallError(static_cast<CallError::Kind>(failure - 1),
                    fmt::format("a call to \"{}\" failed: {}", object_.name(),
                                detail::Message<std::string>::view(reply)));
  }
}

Counts Service::counts(Where where) const {
  const Call call(object_, "counts", where);
  detail::check_caller(object_, "server", state_->options.server);
  return state_->executor->counts();
}

}  // namespace farside::chain
