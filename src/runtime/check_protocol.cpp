#include "runtime/check_protocol.hpp"

#include <fmt/core.h>

#include <bit>

#include "base/wire.hpp"
#include "farside/error.hpp"

namespace farside::runtime {
namespace {

/// Raise the protocol's number with any change to a request, a notice or a report.
constexpr std::string_view kDialect = FARSIDE_VERSION " (check protocol 2)";

void write_optional(base::Writer& out, std::optional<std::uint64_t> value) {
  out.number(value ? 1 : 0).number(value.value_or(0));
}

std::optional<std::uint64_t> read_optional(base::Reader& in) {
  const bool is_set = in.number() != 0;
  const std::uint64_t value = in.number();
  return is_set ? std::optional(value) : std::nullopt;
}

}  // namespace

std::string encode_request(const CheckRequest& request) {
  const CheckOptions& options = request.options;
  base::Writer out;
  out.text(kDialect).number(request.replayed_run).text(options.replay);
  out.number(static_cast<std::uint64_t>(options.nodes));
  out.number(static_cast<std::uint64_t>(options.jobs));
  out.number(options.robust ? 1 : 0).number(options.samples).number(options.seed);
  out.number(options.max_steps).number(options.abstract ? 1 : 0);
  write_optional(out, options.max_memory);
  write_optional(out, options.max_executions);
  out.number(std::bit_cast<std::uint64_t>(options.timeout ? options.timeout->count() : 0.0));
  return out.take();
}

CheckRequest decode_request(std::string_view bytes) {
  base::Reader in(bytes);
  if (const std::string_view dialect = in.text(); dialect != kDialect) {
    throw UsageError(fmt::format(
        "the program was built with Farside {} and the command is {}; rebuild the program, or use "
        "the command that came with its library",
        kDialect, dialect));
  }
  CheckRequest request;
  CheckOptions& options = request.options;
  request.replayed_run = in.number();
  options.replay = in.text();
  options.nodes = static_cast<Rank>(in.number());
  options.jobs = static_cast<int>(in.number());
  options.robust = in.number() != 0;
  options.samples = in.number();
  options.seed = in.number();
  options.max_steps = static_cast<std::uint32_t>(in.number());
  options.abstract = in.number() != 0;
  options.max_memory = read_optional(in);
  options.max_executions = read_optional(in);
  if (const auto seconds = std::bit_cast<double>(in.number()); seconds > 0) {
    options.timeout = std::chrono::duration<double>(seconds);
  }
  return request;
}

std::string encode_notice(const Notice& notice) {
  return base::Writer().number(static_cast<std::uint64_t>(notice.kind)).text(notice.body).take();
}

std::optional<Notice> take_notice(std::string& stream) {
  constexpr std::size_t kHeaderBytes = 2 * sizeof(std::uint64_t);
  if (stream.size() < kHeaderBytes) return std::nullopt;
  base::Reader in(stream);
  const std::uint64_t kind = in.number();
  const std::uint64_t size = in.number();
  if (kind > static_cast<std::uint64_t>(Notice::Kind::kSkipped)) {
    throw Error("the program wrote to the checker's pipe; it must leave inherited files alone");
  }
  if (stream.size() - kHeaderBytes < size) return std::nullopt;
  Notice notice = {static_cast<Notice::Kind>(kind), stream.substr(kHeaderBytes, size)};
  stream.erase(0, kHeaderBytes + size);
  return notice;
}

std::string encode_progress(const CheckProgress& progress) {
  return base::Writer().number(progress.executions).number(progress.estimated_total).take();
}

CheckProgress decode_progress(std::string_view bytes) {
  base::Reader in(bytes);
  return {.executions = in.number(), .estimated_total = in.number()};
}

}  // namespace farside::runtime
