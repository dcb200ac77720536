#include "base/wire.hpp"
#include "cli/doctor/pairs.hpp"

namespace farside::cli::doctor {

std::string encode(const NodeReport& report) {
  base::Writer out;
  for (const Trial& trial : report.trials) {
    out.number(static_cast<std::uint64_t>(trial.read.count())).text(trial.error);
  }
  out.number(report.problems.size());
  for (const Finding& one : report.problems) out.text(one.topic).text(one.text).text(one.remedy);
  return out.take();
}

NodeReport decode_report(std::string_view bytes, Rank size) {
  base::Reader in(bytes);
  const auto text = [&] { return std::string(in.text()); };
  NodeReport report;
  for (Rank target = 0; target < size; ++target) {
    report.trials.push_back({std::chrono::nanoseconds(in.number()), text()});
  }
  for (std::uint64_t left = in.number(); left > 0; --left) {
    report.problems.push_back({Finding::Level::kProblem, text(), text(), text()});
  }
  return report;
}

}  // namespace farside::cli::doctor
