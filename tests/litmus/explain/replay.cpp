#include "replay.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <sstream>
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

struct Change {
  Assignment old;
  Word to;
};

/// The "changes x from 0 to 1" of a sentence.
Change change_in(const std::string& sentence) {
  std::istringstream words(sentence.substr(sentence.find(" changes ")));
  std::string name;
  std::string skipped;
  std::int64_t from = 0;
  std::int64_t to = 0;
  words >> skipped >> name >> skipped >> from >> skipped >> to;
  return {{name, from}, static_cast<Word>(to)};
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

    if (says(" posts ") || says(" puts ")) {
      thread.posted.insert(instruction);
    } else if (says("NIC") || says("node ") || says(" arrives ")) {
      require(thread.posted.contains(instruction), step);
    }
    if (says(" loads ") || says(" sees ")) {
      load(thread, values[0], says("from its own store buffer"), step);
    } else if (says(" changes ") || says(" fails on ")) {
      update(thread, says(" changes ") ? change_in(sentence) : Change{values[0], values[0].second},
             step);
    } else if (says(" reads ")) {
      require(memory_.at(values[0].first) == values[0].second, step);
      if (instruction.starts_with("`await")) thread.seen.push_back(values[0].second);
    }
    if (says("at once") || says("passes a memory_fence")) require(thread.buffer.empty(), step);
    if (says("waits in the store buffer")) thread.buffer.push_back(values[0]);
    if (says(" leaves ")) {
      require(!thread.buffer.empty() && thread.buffer.front() == values[0], step);
      thread.buffer.pop_front();
    }
    const auto write = [&] { return std::pair(&thread, instruction + values[0].first); };
    if (says("is on its way")) in_flight_.insert(write());
    if (says(" lands ") || says(" arrives ")) in_flight_.extract(write());
    if (says("at once") || says(" leaves ") || says(" lands ") || says(" arrives ")) {
      memory_.at(values[0].first) = values[0].second;
    }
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

  void load(Thread& thread, const Assignment& read, bool is_forwarded, const std::string& step) {
    const auto newest = std::find_if(thread.buffer.rbegin(), thread.buffer.rend(),
                                     [&](const auto& it) { return it.first == read.first; });
    require((newest != thread.buffer.rend()) == is_forwarded, step);
    require(read.second == (is_forwarded ? newest->second : memory_.at(read.first)), step);
    thread.seen.push_back(read.second);
  }

  void update(Thread& thread, const Change& change, const std::string& step) {
    require(thread.buffer.empty(), step);
    load(thread, change.old, false, step);
    memory_.at(change.old.first) = change.to;
  }

  const Test& test_;
  std::vector<Thread> threads_;
  std::map<std::string, Word> memory_;
  std::multiset<std::pair<Thread*, std::string>> in_flight_;
};

}  // namespace

model::FinalState replay(const Test& test, const std::vector<std::string>& steps) {
  Reader reader(test);
  for (const std::string& step : steps) reader.follow(step);
  return reader.finish();
}

}  // namespace farside::litmus
