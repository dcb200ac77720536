#include <algorithm>
#include <functional>
#include <numeric>
#include <span>

#include "chain/source/script.hpp"

namespace farside::chain::script {
namespace {

using Place = std::span<std::byte>;

struct OutOfRange {};
struct LeftOpen {};

class Interpreter {
 public:
  Interpreter(const Script& script, const Data& call, std::vector<Data>& grants, Coverage& coverage)
      : script_(script), grants_(grants), coverage_(coverage) {
    auto unread = call.begin();
    for (const Store& store : script.stores) {
      Data& bytes = private_.emplace_back(store.bytes);
      if (store.kind == Store::Kind::kWordArgument || store.kind == Store::Kind::kBytesArgument) {
        bytes.assign(unread, unread + store.size);
        unread += store.size;
      }
      if (!store.is_memory()) bytes.resize(store.size);
    }
  }

  Data call() {
    if (run(script_.body) == Flow::kNext) ++coverage_["end without a reply"];
    return reply_;
  }

 private:
  enum class Flow { kNext, kBreak, kReply };

  Place slice(std::size_t store, Word offset, Word length) {
    const Store& declared = script_.stores[store];
    Data& all = declared.is_memory() ? grants_[declared.grant] : private_[store];
    if (length == 0 && offset > all.size()) throw LeftOpen{};
    if (offset > all.size() || length > all.size() - offset) throw OutOfRange{};
    return Place(all).subspan(offset, length);
  }

  static bool has_place(const Term& term) {
    return term.kind == Term::Kind::kName || term.kind == Term::Kind::kWord ||
           term.kind == Term::Kind::kBytes ||
           (term.kind == Term::Kind::kField && has_place(term.of[0]));
  }

  /// A field of a word touches only its own bytes.
  Place place(const Term& term, Word skip, Word length) {
    if (term.kind == Term::Kind::kField) return place(term.of[0], skip + term.number, length);
    return slice(term.store, skip + (term.of.empty() ? 0 : value(term.of[0])), length);
  }

  Place place(const Term& term) {
    return place(term, 0, term.kind == Term::Kind::kBytes ? value(term.of[1]) : term.width);
  }

  Word value(const Term& term) {
    if (has_place(term)) {
      const Place bytes = place(term);
      return std::accumulate(bytes.rbegin(), bytes.rend(), Word{0}, [](Word high, std::byte low) {
        return high << 8 | static_cast<Word>(low);
      });
    }
    if (term.kind == Term::Kind::kNumber) return term.number;
    const Word first = value(term.of[0]);
    if (term.kind == Term::Kind::kMinus) return first - term.number;
    if (term.kind == Term::Kind::kSum) return sum(first, value(term.of[1]));
    return (first >> 8 * term.number) & (~Word{0} >> (64 - 8 * term.width));
  }

  Word sum(Word left, Word right) {
    const Word carries = left ^ right ^ (left + right);
    if ((carries >> 8 & 1) != 0) ++coverage_["carry past 255"];
    if ((carries >> 32 & 1) != 0) ++coverage_["carry past 2^32"];
    if (left + right < left) ++coverage_["wrap"];
    return left + right;
  }

  static void store(Place to, Word word) {
    for (std::size_t index = 0; index < to.size(); ++index) {
      to[index] = static_cast<std::byte>(word >> 8 * index);
    }
  }

  bool holds(const Step& step) {
    const Term& left = step.terms[0];
    const Term& right = step.terms[1];
    if (left.kind != Term::Kind::kBytes) return (value(left) == value(right)) == step.wants_equal;
    const Place one = place(left);
    const Place other = place(right);
    const int differences = std::inner_product(one.begin(), one.end(), other.begin(), 0,
                                               std::plus(), std::not_equal_to());
    if (one.size() > 8 && differences == 0) ++coverage_["equal wide keys"];
    if (one.size() > 8 && differences == 1) ++coverage_["nearly equal wide keys"];
    return (differences == 0) == step.wants_equal;
  }

  void copy(const Step& step) {
    const Place from = place(step.terms[1]);
    const Place to = place(step.terms[0], 0, from.size());
    const std::less before;
    if (before(to.data(), from.data() + from.size()) &&
        before(from.data(), to.data() + to.size())) {
      throw LeftOpen{};
    }
    if (step.terms[1].of[1].kind != Term::Kind::kNumber) ++coverage_["copy of a run-time length"];
    std::ranges::copy(from, to.begin());
  }

  void reply(const Step& step) {
    for (const Term& part : step.terms) {
      if (has_place(part)) {
        std::ranges::copy(place(part), std::back_inserter(reply_));
      } else {
        reply_.resize(reply_.size() + part.width);
        store(Place(reply_).last(part.width), value(part));
      }
    }
    if (reply_.size() > kLongestReply) throw OutOfRange{};
    if (loops_ > 0) ++coverage_["reply in a loop"];
  }

  Flow laps(const Step& step) {
    for (std::size_t lap = 0; step.unrolled == 0 || lap < step.unrolled; ++lap) {
      if (!step.terms.empty() && !holds(step)) return Flow::kNext;
      if (lap > 0) ++coverage_[step.unrolled == 0 ? "recycled lap" : "unrolled lap"];
      if (loops_ > 1) ++coverage_["nested lap"];
      const Flow flow = run(step.body);
      if (flow == Flow::kReply) return flow;
      if (flow == Flow::kBreak) {
        ++coverage_[step.unrolled == 0 ? "recycled break" : "unrolled break"];
        break;
      }
    }
    return Flow::kNext;
  }

  Flow run(const Step& step) {
    switch (step.kind) {
      case Step::Kind::kSet:
      case Step::Kind::kLet:
        store(place(step.terms[0]), value(step.terms[1]));
        break;
      case Step::Kind::kAdd:
        store(place(step.terms[0]), sum(value(step.terms[0]), value(step.terms[1])));
        break;
      case Step::Kind::kCopy:
        copy(step);
        break;
      case Step::Kind::kIf: {
        const bool is_taken = holds(step);
        ++coverage_[is_taken ? "then" : "else"];
        return run(is_taken ? step.body : step.otherwise);
      }
      case Step::Kind::kLoop: {
        ++loops_;
        const Flow flow = laps(step);
        --loops_;
        return flow;
      }
      case Step::Kind::kBreak:
        return Flow::kBreak;
      case Step::Kind::kReply:
        reply(step);
        return Flow::kReply;
    }
    return Flow::kNext;
  }

  Flow run(const std::vector<Step>& block) {
    for (const Step& step : block) {
      if (const Flow flow = run(step); flow != Flow::kNext) return flow;
    }
    return Flow::kNext;
  }

  const Script& script_;
  std::vector<Data>& grants_;
  Coverage& coverage_;
  std::vector<Data> private_;
  Data reply_;
  int loops_ = 0;
};

}  // namespace

Result interpret(const Script& script, const Data& call, std::vector<Data>& grants,
                 Coverage& coverage) {
  try {
    return {Interpreter(script, call, grants, coverage).call()};
  } catch (const OutOfRange&) {
    ++coverage["fault"];
    return {};
  } catch (const LeftOpen&) {
    return {std::nullopt, false};
  }
}

}  // namespace farside::chain::script
