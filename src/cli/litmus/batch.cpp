#include "cli/litmus/batch.hpp"

#include <fmt/core.h>

#include "cli/litmus/output.hpp"
#include "litmus/json.hpp"
#include "litmus/parse/parse.hpp"

namespace farside::cli {
namespace {

/// What to print for one input.
struct Entry {
  std::string text;
  ExitStatus status = ExitStatus::kDone;
  bool answered = true;
};

/// A violation outranks bad input, which outranks a limit.
ExitStatus graver(ExitStatus a, ExitStatus b) {
  return a == ExitStatus::kDone || b == ExitStatus::kDone ? std::max(a, b) : std::min(a, b);
}

/// "out.svg" becomes "out-3.svg" for the third of several inputs.
std::string picture_file(const std::string& name, std::size_t index, std::size_t count) {
  if (name.empty() || count == 1) return name;
  const std::size_t dot = name.rfind('.');
  return fmt::format("{}-{}{}", name.substr(0, dot), index + 1, name.substr(dot));
}

Entry fail(const Batch& batch, const std::string& file, const litmus::Failure& failure,
           ExitStatus status) {
  complain(failure.line == 0 ? file : fmt::format("{}:{}:{}", file, failure.line, failure.column),
           failure.cause);
  return {batch.json ? litmus::failure_json(file, failure) : "", status, false};
}

Entry give_up(const Batch& batch, const std::string& file, std::string_view reason) {
  const std::string cause = fmt::format("no answer: {}", reason);
  return fail(batch, file, {.cause = cause, .limit_reached = true}, ExitStatus::kIncomplete);
}

Entry answer(const Batch& batch, const litmus::Input& input, std::string picture) {
  base::Budget budget(batch.limits);
  const litmus::Test test = litmus::parse(litmus::read_input(input));
  const std::optional<litmus::Findings> findings = litmus::inquire(test, batch.inquiry, budget);
  if (!findings) return {};
  if (findings->histogram && findings->histogram->tested_nothing() &&
      !findings->shows_violation()) {
    return give_up(batch, input.path,
                   "every iteration was discarded by an await, an assume or the filter; "
                   "relax them, or raise --iterations");
  }

  if (!picture.empty() && findings->picture.empty()) {
    complain(input.path, fmt::format("there is no execution to draw; {} is not written", picture));
    picture.clear();
  } else if (!picture.empty()) {
    save_picture_within(budget, picture, findings->picture);
    if (picture != batch.witness) complain(input.path, "drawn in " + picture);
  }
  return {batch.json ? litmus::findings_json(input.path, test, *findings, picture)
                     : litmus::findings_text(test, *findings),
          findings->shows_violation() ? ExitStatus::kFailed : ExitStatus::kDone};
}

Entry try_to_answer(const Batch& batch, const litmus::Input& input, const std::string& picture) {
  try {
    return answer(batch, input, picture);
  } catch (const litmus::ParseError& error) {
    return fail(batch, input.path, {error.what(), error.line, error.column}, ExitStatus::kBadUsage);
  } catch (const base::LimitReached& limit) {
    return give_up(batch, input.path, limit.what());
  } catch (const std::bad_alloc&) {
    return give_up(batch, input.path, "the system has no more memory");
  } catch (const PeerError& error) {
    return fail(batch, input.path, {error.what()}, ExitStatus::kFailed);
  } catch (const Error& error) {
    return fail(batch, input.path, {error.what()}, ExitStatus::kBadUsage);
  }
}

}  // namespace

ExitStatus answer_all(const Batch& batch, std::span<const litmus::Input> inputs) {
  ExitStatus status = ExitStatus::kDone;
  bool printed = false;
  bool complete = true;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Entry entry =
        try_to_answer(batch, inputs[i], picture_file(batch.witness, i, inputs.size()));
    status = graver(status, entry.status);
    complete = complete && entry.answered;
    if (entry.text.empty()) continue;
    if (batch.json) print_now(printed ? ",\n" : "{\"tests\":[\n");
    print_now(entry.text);
    printed = true;
  }
  if (batch.json && printed) print_now(fmt::format("\n],\"complete\":{}}}\n", complete));
  return status;
}

}  // namespace farside::cli
