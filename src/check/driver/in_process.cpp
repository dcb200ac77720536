// Checks a function in the process that asks for the check, whose own memory each node starts from.

#include <link.h>
#include <unistd.h>

#include <mutex>

#include "check/check_program.hpp"
#include "check/guest/backend.hpp"
#include "farside/error.hpp"

namespace farside::checker {
namespace {

struct Entry {
  const std::function<void(Node&)>& body;
  int max_threads;
  Abstraction abstraction;
};

/// Where each node starts, in the guest.
[[noreturn]] void run_node(const Entry& entry, Word thread_plus_one) {
  guest::start(thread_plus_one - 1);
  guest::Backend(entry.max_threads, entry.abstraction).run(entry.body);
  guest::exit(0);
}

/// Decoding is a large part of a small check, so its result is kept while no library is unloaded.
std::shared_ptr<x86::Code> own_code() {
  static std::shared_ptr<x86::Code> code;
  static Word unloaded = 0;
  const auto count_unloaded = [](dl_phdr_info* info, std::size_t /*size*/, void* /*unused*/) {
    if (std::exchange(unloaded, info->dlpi_subs) != info->dlpi_subs) code.reset();
    return 1;
  };
  dl_iterate_phdr(count_unloaded, nullptr);
  if (!code) code = std::make_shared<x86::Code>();
  return code;
}

}  // namespace

CheckReport check_inspecting(const CheckOptions& options, const std::function<void(Node&)>& body,
                             const InternalOptions& internal) {
  if (!body) throw UsageError("this check has no body; pass a function");
  if (guest::is_running()) guest::cannot_model("a check inside a check");
  validate(options);
  static std::mutex one_check;
  const std::scoped_lock lock(one_check);

  const Entry entry = {body, options.max_threads,
                       internal.abstraction.value_or(Abstraction{options.abstract})};
  x86::Registers start;
  start.rip = guest::to_word(&run_node);
  start[x86::kRdi] = guest::to_word(&entry);
  const Process process(getpid(), guest::prepare(), start, own_code());
  const StandardInput input;
  return check_program({std::vector(options.nodes, &process), &input}, options, internal).report;
}

void record(Word key, std::string_view bytes) { guest::note(NoteKind::kRecord, key, bytes); }

Moment Moment::now() {
  const Word ordinal = guest::Lane::current().request(Label::kMoment, Service::kMoment);
  return {static_cast<model::ThreadId>(guest::self->number), static_cast<std::uint32_t>(ordinal)};
}

model::Point Moment::point_in(const model::Graph& graph) const {
  return graph.event(graph.operation(graph.threads()[thread].operations[ordinal]).first).issue;
}

}  // namespace farside::checker
