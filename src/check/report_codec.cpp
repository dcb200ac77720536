#include "check/report_codec.hpp"

#include "base/wire.hpp"
#include "farside/error.hpp"

namespace farside::checker {
namespace {

using base::Reader;
using base::Writer;

template <class Enum>
Enum read_enum(Reader& in, Enum last) {
  const std::uint64_t value = in.number();
  if (value > static_cast<std::uint64_t>(last)) throw Error("a check's report is damaged");
  return static_cast<Enum>(value);
}

std::string read_text(Reader& in) { return std::string(in.text()); }

void write(Writer& out, const Outcome& outcome) {
  out.number(outcome.size());
  for (const auto& [name, value] : outcome) out.text(name).number(value);
}

Outcome read_outcome(Reader& in) {
  Outcome outcome;
  for (std::uint64_t left = in.number(); left > 0; --left) {
    std::string name = read_text(in);
    outcome.emplace(std::move(name), in.number());
  }
  return outcome;
}

void write(Writer& out, const Warning& warning) {
  out.number(static_cast<std::uint64_t>(warning.kind));
  out.text(warning.first_line).text(warning.second_line).text(warning.message);
}

Warning read_warning(Reader& in) {
  return {.kind = read_enum(in, Warning::Kind::kPutRacesAtomic),
          .first_line = read_text(in),
          .second_line = read_text(in),
          .message = read_text(in)};
}

void write(Writer& out, const Violation& violation) {
  out.number(static_cast<std::uint64_t>(violation.kind)).text(violation.message);
  out.text(violation.reordering).text(violation.picture).text(violation.replay);
  out.number(violation.steps.size());
  for (const std::string& step : violation.steps) out.text(step);
}

Violation read_violation(Reader& in) {
  Violation violation = {.kind = read_enum(in, Violation::Kind::kNotRobust),
                         .message = read_text(in),
                         .reordering = read_text(in),
                         .picture = read_text(in),
                         .replay = read_text(in)};
  for (std::uint64_t left = in.number(); left > 0; --left) violation.steps.push_back(read_text(in));
  return violation;
}

}  // namespace

std::string encode_report(const CheckReport& report) {
  Writer out;
  out.number(static_cast<std::uint64_t>(report.verdict));
  out.number(report.executions).text(report.cut_short);
  out.number(report.outcomes.size());
  for (const Outcome& outcome : report.outcomes) write(out, outcome);
  out.number(report.warnings.size());
  for (const Warning& warning : report.warnings) write(out, warning);
  out.number(report.violation ? 1 : 0);
  if (report.violation) write(out, *report.violation);
  return out.take();
}

CheckReport decode_report(std::string_view bytes) {
  Reader in(bytes);
  CheckReport report = {.verdict = read_enum(in, Verdict::kIncomplete),
                        .executions = in.number(),
                        .cut_short = read_text(in)};
  for (std::uint64_t left = in.number(); left > 0; --left) report.outcomes.insert(read_outcome(in));
  for (std::uint64_t left = in.number(); left > 0; --left) report.warnings.insert(read_warning(in));
  if (in.number() != 0) report.violation = read_violation(in);
  return report;
}

void merge(CheckReport& whole, CheckReport part) {
  whole.executions += part.executions;
  whole.outcomes.merge(part.outcomes);
  whole.warnings.merge(part.warnings);
  const bool outranks = part.verdict == Verdict::kViolation ? whole.verdict != Verdict::kViolation
                                                            : whole.verdict == Verdict::kVerified;
  if (!outranks) return;
  whole.verdict = part.verdict;
  whole.violation = std::move(part.violation);
  whole.cut_short = std::move(part.cut_short);
}

}  // namespace farside::checker
