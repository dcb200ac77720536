#include "replay.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <stdexcept>

#include "explore/script_program.hpp"

namespace farside::litmus {
namespace {

using Assignment = std::pair<std::string, Word>;

void require(bool holds, const std::string& what) {
  if (!holds) throw std::runtime_error("cannot be true: " + what);
}

/// Cuts the quoted instruction out of a sentence, and returns it.
std::string take_instruction(std::string& sentence) {
  const std::size_t open = sentence.find('`');
  if (open == std::string::npos) return {};
  std::string instruction = sentence.substr(open, sentence.rfind('`') + 1 - open);
  sentence.erase(open, instruction.size());
  return instruction;
}

/// Each "x = 1" of a sentence.
std::vector<Assignment> assignments_in(const std::string& sentence) {
  std::vector<Assignment> all;
  for (std::size_t at = 0; (at = sentence.find(" = ", at)) != std::string::npos; at += 3) {
    const std::size_t name = sentence.rfind(' ', at - 1) + 1;
    all.emplace_back(sentence.substr(name, at - name), std::stoll(sentence.substr(at + 3)));
  }
  return all;
}

class Reader {
 public:
  explicit Reader(const Test& test) : test_(test), threads_(test.script.threads.size()) {
    for (std::size_t index = 0; index < test.location_names.size(); ++index) {
      memory_[test.location_names[index]] = test.script.variables[index].initial;
    }
  }

  void follow(const std::string& step) {
    std::string sentence = step;
    const std::string instruction = take_instruction(sentence);
    const auto says = [&](const char* words) { return sentence.find(words) != std::string::npos; };
    const std::vector<Assignment> values = assignments_in(sentence);
    Thread& thread = threads_.at(std::stoul(sentence.substr(sentence.find('P') + 1)));

    if (says(" posts ")) {
      thread.posted.insert(instruction);
    } else if (says("NIC") || says("ode ") || says("The ")) {
      require(thread.posted.contains(instruction), step);
    }
    if (says(" loads ")) {
      const auto newest = std::find_if(thread.buffer.rbegin(), thread.buffer.rend(),
                                       [&](const auto& it) { return it.first == values[0].first; });
      const bool is_buffered = newest != thread.buffer.rend();
      require(is_buffered == says("from its own store buffer"), step);
      require(values[0].second == (is_buffered ? newest->second : memory_[values[0].first]), step);
    }
    if (says(" reads ")) require(memory_.at(values[0].first) == values[0].second, step);
    if (says(" loads ") || says("it reads ") ||
        (says(" reads ") && instruction.starts_with("`await"))) {
      thread.seen.push_back(values[0].second);
    }
    if (says("at once") || says("is empty") || says("it reads "))
      require(thread.buffer.empty(), step);
    if (says("waits in its store buffer")) thread.buffer.push_back(values[0]);
    if (says(" leaves ")) {
      require(!thread.buffer.empty() && thread.buffer.front() == values[0], step);
      thread.buffer.pop_front();
    }
    if (says("not landed yet")) in_flight_.insert(values[0]);
    if (says(" lands: ")) require(!in_flight_.extract(values[0]).empty(), step);
    if (says("reaches memory")) memory_.at(values.back().first) = values.back().second;
  }

  /// Runs each thread on the values that it was said to see, for its registers.
  model::FinalState finish() {
    explore::ScriptProgram program(test_.script);
    program.restart();
    for (model::ThreadId id = 0; id < threads_.size(); ++id) {
      std::deque<Word>& seen = threads_[id].seen;
      for (Word value = 0;;) {
        const model::Instruction& next = program.step(id, {&value, 1});
        if (next.op == model::Op::kEnd) break;
        require(next.op != model::Op::kBlock, "a thread gets past an assumption");
        if (next.op != model::Op::kLoad && next.op != model::Op::kUpdate &&
            next.attempt != model::Attempt::kInside) {
          continue;
        }
        require(!seen.empty(), "every load is told");
        value = seen.front();
        seen.pop_front();
      }
      require(seen.empty() && threads_[id].buffer.empty() && in_flight_.empty(), "all is over");
    }
    model::FinalState state = program.final_state({});
    for (std::size_t index = 0; index < state.memory.size(); ++index) {
      state.memory[index] = memory_[test_.location_names[index]];
    }
    return state;
  }

 private:
  struct Thread {
    std::deque<Assignment> buffer;
    std::deque<Word> seen;
    std::set<std::string> posted;
  };

  const Test& test_;
  std::vector<Thread> threads_;
  std::map<std::string, Word> memory_;
  std::multiset<Assignment> in_flight_;
};

}  // namespace

model::FinalState replay(const Test& test, const std::vector<std::string>& steps) {
  Reader reader(test);
  for (const std::string& step : steps) reader.follow(step);
  return reader.finish();
}

}  // namespace farside::litmus
