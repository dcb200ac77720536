#include "cli/doctor/diagnosis.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/printable.hpp"
#include "base/ranks.hpp"
#include "base/wrap.hpp"

namespace farside::cli::doctor {
namespace {

using enum Finding::Level;

constexpr std::size_t kLabelWidth = 21;
constexpr std::size_t kTextWidth = 100 - kLabelWidth;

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
    for (const Trial& trial : diagnosis.nodes[from].trials) {
      const std::chrono::duration<double, std::micro> time = trial.read;
      text += trial.error.empty() ? fmt::format(" {:>8.2f}", time.count()) : "   FAILED";
    }
  }
  return text + "\n\n";
}

std::string node_name(const Diagnosis& diagnosis, std::size_t rank) {
  return fmt::format("rank {} ({})", rank, diagnosis.hosts[rank]);
}

/// A finding for each node and cause, as one cause often fails a whole row.
void add_failures(Diagnosis& diagnosis, std::size_t from) {
  std::map<std::string, Ranks> targets;
  const std::vector<Trial>& trials = diagnosis.nodes[from].trials;
  for (Rank to = 0; to < std::ssize(trials); ++to) {
    if (!trials[to].error.empty()) targets[trials[to].error].push_back(to);
  }
  for (const auto& [error, ranks] : targets) {
    const std::string to =
        ranks.size() == 1 ? node_name(diagnosis, ranks[0]) : base::format_ranks(ranks);
    diagnosis.findings.push_back(
        {kFailure, "pairs", fmt::format("{} to {}: {}", node_name(diagnosis, from), to, error),
         remedy_for_fabric(diagnosis.fabric)});
  }
}

}  // namespace

bool Diagnosis::has_failure() const {
  return std::ranges::count(findings, kFailure, &Finding::level) != 0;
}

void conclude(Diagnosis& diagnosis) {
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

std::string_view name_of(Finding::Level level) {
  constexpr std::array kNames = {"ok", "note", "problem", "failure"};
  return kNames.at(static_cast<std::size_t>(level));
}

std::string to_text(const Diagnosis& diagnosis) {
  std::string text = diagnosis.nodes.empty() ? "" : matrix_of(diagnosis);
  const Findings& all = diagnosis.findings;
  for (auto one = all.begin(); one != all.end(); ++one) {
    text += paragraph(fmt::format("{:<9}{}", name_of(one->level), one->topic), one->text);
    const bool said_next = one + 1 != all.end() && one[1].remedy == one->remedy;
    if (!one->remedy.empty() && !said_next) text += paragraph("", "Remedy: " + one->remedy);
  }
  return text;
}

}  // namespace farside::cli::doctor
