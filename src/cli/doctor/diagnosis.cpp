#include "cli/doctor/diagnosis.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "farside/job.hpp"

namespace farside::cli::doctor {
namespace {

using enum Finding::Level;

constexpr std::size_t kLabelWidth = 21;
constexpr std::size_t kTextWidth = 100 - kLabelWidth;

std::string_view name_of(Finding::Level level) {
  constexpr std::array kNames = {"ok", "note", "problem", "failure"};
  return kNames.at(static_cast<std::size_t>(level));
}

std::string paragraph(std::string_view label, const std::string& text) {
  std::string lines;
  for (const std::string& line : base::wrap(base::printable(text), kTextWidth)) {
    lines += fmt::format("{:<{}}{}\n", std::exchange(label, {}), kLabelWidth, line);
  }
  return lines;
}

std::string matrix_of(const Diagnosis& diagnosis) {
  std::size_t width = 0;
  for (const std::string& host : diagnosis.hosts) width = std::max(width, host.size());
  std::string text = "Microseconds for a word's read, by each row's node from each column's:\n";
  text += std::string(width + 4, ' ');
  for (std::size_t to = 0; to < diagnosis.nodes.size(); ++to) text += fmt::format("{:>9}", to);
  for (std::size_t from = 0; from < diagnosis.nodes.size(); ++from) {
    text += fmt::format("\n{:>3} {:<{}}", from, base::printable(diagnosis.hosts[from]), width);
    for (const PairResult& result : diagnosis.nodes[from].results) {
      const std::chrono::duration<double, std::micro> time = result.read;
      text += result.error.empty() ? fmt::format(" {:>8.2f}", time.count()) : "   FAILED";
    }
  }
  return text + "\n\n";
}

std::string node_name(const Diagnosis& diagnosis, std::size_t rank) {
  return fmt::format("rank {} ({})", rank, diagnosis.hosts[rank]);
}

/// Adds one finding for each cause, since one cause often fails all of a node's pairs.
void add_failures(Diagnosis& diagnosis, std::size_t from) {
  std::map<std::string, Ranks> targets;
  const std::vector<PairResult>& results = diagnosis.nodes[from].results;
  for (Rank to = 0; to < std::ssize(results); ++to) {
    if (!results[to].error.empty()) targets[results[to].error].push_back(to);
  }
  for (const auto& [error, ranks] : targets) {
    const std::string to =
        ranks.size() == 1 ? node_name(diagnosis, ranks[0]) : base::format_ranks(ranks);
    diagnosis.findings.push_back(
        {kFailure, "pairs", fmt::format("{} to {}: {}", node_name(diagnosis, from), to, error),
         remedy_for_fabric(diagnosis.fabric)});
  }
}

using Json = nlohmann::ordered_json;

Json pairs_of(const Diagnosis& diagnosis) {
  Json pairs = Json::array();
  for (std::size_t from = 0; from < diagnosis.nodes.size(); ++from) {
    for (std::size_t to = 0; to < diagnosis.nodes.size(); ++to) {
      const PairResult& result = diagnosis.nodes[from].results[to];
      Json& pair = pairs.emplace_back(Json{{"from", from}, {"to", to}});
      if (result.error.empty()) {
        pair["read_ns"] = result.read.count();
      } else {
        pair["error"] = result.error;
      }
    }
  }
  return pairs;
}

}  // namespace

bool Diagnosis::has_failure() const {
  return std::ranges::count(findings, kFailure, &Finding::level) != 0;
}

void add_pair_findings(Diagnosis& diagnosis) {
  for (std::size_t rank = 0; rank < diagnosis.nodes.size(); ++rank) {
    for (Finding problem : diagnosis.nodes[rank].problems) {
      problem.text = node_name(diagnosis, rank) + ": " + problem.text;
      diagnosis.findings.push_back(problem);
    }
    add_failures(diagnosis, rank);
  }
  if (diagnosis.has_failure()) return;
  diagnosis.findings.push_back(
      {kOk, "pairs", "every node's puts, gets, atomics and bulk transfers reach every node"});
}

std::string remedy_for_fabric(std::string_view fabric) {
  if (fabric == "shm") return "run all nodes as one user, with /proc mounted and memory to spare";
  if (fabric == "verbs") {
    return "check memlock, that both ports' GIDs are on one network, and their MTUs; "
           "FARSIDE_VERBS_GID_INDEX and FARSIDE_VERBS_MTU override the choice";
  }
  return "let the hosts reach each other on every TCP port; FARSIDE_ADDRESS chooses the interface";
}

std::string to_text(const Diagnosis& diagnosis) {
  std::string text = diagnosis.nodes.empty() ? "" : matrix_of(diagnosis);
  const Findings& all = diagnosis.findings;
  for (auto one = all.begin(); one != all.end(); ++one) {
    text += paragraph(fmt::format("{:<9}{}", name_of(one->level), one->topic), one->text);
    const bool repeated_next = one + 1 != all.end() && one[1].remedy == one->remedy;
    if (!one->remedy.empty() && !repeated_next) text += paragraph("", "Remedy: " + one->remedy);
  }
  return text;
}

std::string to_json(const Diagnosis& diagnosis) {
  Json all = {
      {"version", version()}, {"ok", !diagnosis.has_failure()}, {"findings", Json::array()}};
  for (const Finding& one : diagnosis.findings) {
    Json& entry = all["findings"].emplace_back(
        Json{{"level", name_of(one.level)}, {"topic", one.topic}, {"text", one.text}});
    if (!one.remedy.empty()) entry["remedy"] = one.remedy;
  }
  if (!diagnosis.nodes.empty()) {
    all["fabric"] = diagnosis.fabric;
    all["hosts"] = diagnosis.hosts;
    all["pairs"] = pairs_of(diagnosis);
  }
  return all.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string first_failure_in(const std::string& json) {
  const Json all = Json::parse(json, nullptr, false);
  if (!all.contains("findings")) return {};  // a driver may have printed something too
  for (const Json& one : all.at("findings")) {
    if (one.at("level") == name_of(Finding::Level::kFailure)) return one.at("text");
  }
  return {};
}

}  // namespace farside::cli::doctor
